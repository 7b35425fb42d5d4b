// What happens to errors that nothing caught.

const { coded, noteLack } = require("internal/errors");
const { inspect } = require("internal/inspect");
const loop = require("internal/loop");

// These stay undefined, so that `typeof` tells a program the truth.
const MISSING_GLOBAL =
  /^(fetch|Intl|WebAssembly|WebSocket|Blob|File|FormData|Headers|Request|Response|\w+Stream|\w+Channel|navigator) is not defined$/;

function report(error) {
  const missing = error instanceof ReferenceError && MISSING_GLOBAL.exec(error.message);
  if (missing) noteLack(missing[1]);
  host.write(2, `${error instanceof Error ? "" : "Uncaught "}${inspect(error)}\n`, null);
}

exports.handle = (error) => {
  try {
    if (loop.process?.emit("uncaughtException", error, "uncaughtException")) return;
  } catch (second) {
    report(second);
    loop.exit(7);
  }
  report(error);
  if (loop.process) loop.process.exit(1);
  loop.exit(1);
};

exports.rejected = (reason, promise) => {
  if (loop.process?.emit("unhandledRejection", reason, promise)) return;
  if (reason instanceof Error) throw reason;
  throw coded(
    Error,
    "ERR_UNHANDLED_REJECTION",
    `A promise was rejected with ${inspect(reason)}, and nothing handled it`,
  );
};
