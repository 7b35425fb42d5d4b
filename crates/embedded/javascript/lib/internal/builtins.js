// Node's built-in modules. Those that we lack load too, and refuse when they are used.

const { coded, lack, refuse } = require("internal/errors");
const MISSING = require("internal/missing");

const FILES = `assert buffer console constants crypto events fs fs/promises os path process readline stream timers
  timers/promises url util`;
const isatty = (fd) => [0, 1, 2].includes(fd) && !!host.terminalSize(fd);
const OBSERVERS = "PerformanceEntry PerformanceObserver constants. createHistogram monitorEventLoopDelay";
const PRESENT = {
  __proto__: null,
  ...Object.fromEntries(FILES.split(/\s+/).map((name) => [name, () => require(name)])),
  "assert/strict": () => require("assert").strict,
  module: () => require("internal/commonjs").Module,
  "path/posix": () => require("path"),
  "path/win32": () => require("path").win32,
  perf_hooks: () => lack({ performance }, "perf_hooks", OBSERVERS),
  "readline/promises": () => require("readline").promises,
  "stream/promises": () => require("stream").promises,
  string_decoder: () => ({ StringDecoder: require("internal/text").StringDecoder }),
  sys: () => require("util"),
  tty: () => lack({ isatty }, "tty", "ReadStream WriteStream"),
  "util/types": () => require("util").types,
};
// Subscribing refuses, so there is never anyone to tell.
const unheard = (name, others) => lack({ name, hasSubscribers: false, publish() {} }, "channel", `subscribe ${others}`);
const TRACING = "asyncEnd. asyncStart. end. error. start. traceCallback tracePromise traceSync";
// What a missing module has all the same, since it follows from what is missing.
const FACTS = {
  cluster: { isMaster: true, isPrimary: true, isWorker: false },
  diagnostics_channel: {
    channel: (name) => unheard(name, "bindStore runStores"),
    tracingChannel: (name) => unheard(name, TRACING),
  },
  test: () => refuse("node:test"),
  worker_threads: { isMainThread: true, parentPort: null, threadId: 0, workerData: null },
};
const loaded = new Map();

exports.names = [...Object.keys(PRESENT), ...Object.keys(MISSING).filter((name) => !name.startsWith("node:"))];

exports.isBuiltin = (name) => name in MISSING || exports.names.includes(name.replace(/^node:/, ""));

exports.load = (specifier) => {
  const name = specifier.replace(/^node:/, "");
  const missing = MISSING[name] ?? MISSING[specifier];
  if (!PRESENT[name] && !missing)
    throw coded(Error, "ERR_UNKNOWN_BUILTIN_MODULE", `No such built-in module: ${specifier}`);
  if (!loaded.has(name)) loaded.set(name, missing ? lack(FACTS[name] ?? {}, name, missing) : PRESENT[name]());
  return loaded.get(name);
};
