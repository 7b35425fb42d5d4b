let indent = "";
const counts = new Map();
const starts = new Map();

// Most calls print only strings and numbers, and need not load the formatter.
function format(args) {
  const isPlain = (it) =>
    typeof it === "string" || typeof it === "boolean" || (typeof it === "number" && !Object.is(it, -0));
  const hasPlaceholders = args.length > 1 && typeof args[0] === "string" && args[0].includes("%");
  return !hasPlaceholders && args.every(isPlain) ? args.join(" ") : require("internal/format")({}, args);
}

function writeDirectly(fd, line) {
  try {
    host.write(fd, line, null);
    return true;
  } catch {
    return false;
  }
}

// Node's console passes over a stream's first error, so a program whose reader has gone can finish its work.
function writeToStream(fd, line) {
  const stream = fd === 1 ? process.stdout : process.stderr;
  const hadFailed = host.hasFailed[fd];
  stream.write(line);
  if (!hadFailed && host.hasFailed[fd]) stream.once("error", () => {});
}

function printer(fd) {
  return (...args) => {
    const text = format(args);
    const line = `${indent ? indent + text.replaceAll("\n", `\n${indent}`) : text}\n`;
    // Programs replace `process.stdout.write` to capture what is logged.
    if (host.streams?.[fd] || !writeDirectly(fd, line)) writeToStream(fd, line);
  };
}
const [log, error] = [printer(1), printer(2)];

function timeLog(label = "default", ...rest) {
  if (!starts.has(label)) return process.emitWarning(`No such label '${label}'`);
  const elapsed = performance.now() - starts.get(label);
  log("%s: %s", label, elapsed < 1000 ? `${+elapsed.toFixed(3)}ms` : `${(elapsed / 1000).toFixed(3)}s`, ...rest);
}

function group(...label) {
  if (label.length) log(...label);
  indent += "  ";
}

module.exports = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  dir: (value, options) => log(require("internal/inspect").inspect(value, { customInspect: false, ...options })),
  table: (rows, columns) => log(Object(rows) === rows ? require("internal/table")(rows, columns) : rows),
  trace: (...args) => error(Object.assign(new Error(format(args)), { name: "Trace" }).stack),
  assert(holds, ...args) {
    if (!holds) error(args.length ? `Assertion failed: ${format(args)}` : "Assertion failed");
  },
  count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void starts.set(label, performance.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    starts.delete(label);
  },
  clear() {},
};
for (const name of ["Console", "dirxml", "profile", "profileEnd", "timeStamp"]) {
  module.exports[name] = function () {
    require("internal/errors").refuse(`console.${name}`);
  };
}
