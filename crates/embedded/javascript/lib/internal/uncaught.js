// What happens to errors that nothing caught.

const { coded, refuse } = require("internal/errors");
const { inspect } = require("internal/inspect");
const loop = require("internal/loop");

function report(error) {
  const text = `${error instanceof Error ? "" : "Uncaught "}${inspect(error)}\n`;
  try {
    host.write(2, text, null);
  } catch {
    // Nothing reads stderr any more.
  }
}

let rejection;

exports.handle = (error) => {
  const missing = error instanceof ReferenceError && /^(Blob|WebAssembly) is not defined$/.exec(error.message);
  if (missing) refuse(missing[1]);
  if (error instanceof RangeError && /^too many arguments/.test(error.message)) refuse("over 65,535 arguments in one call");
  try {
    const origin = rejection && error === rejection ? "unhandledRejection" : "uncaughtException";
    loop.process?.emit("uncaughtExceptionMonitor", error, origin);
    if (loop.process?.emit("uncaughtException", error, origin)) return;
  } catch (second) {
    report(second);
    loop.exit(7);
  }
  report(error);
  loop.exitProcess?.(1);
  loop.exit(1);
};

exports.rejected = (reason, promise) => {
  if (loop.process?.emit("unhandledRejection", reason, promise)) return;
  const message = () => `A promise was rejected with ${inspect(reason)}, and nothing handled it`;
  throw (rejection = reason instanceof Error ? reason : coded(Error, "ERR_UNHANDLED_REJECTION", message()));
};
