// Sets up the globals and starts the program. Every run pays for this file, so whatever can wait is elsewhere.

const loaded = new Map();

function library(name) {
  if (!loaded.has(name)) {
    const module = { exports: {} };
    loaded.set(name, module);
    try {
      host.library(name)(library, module, module.exports, host);
    } catch (error) {
      loaded.delete(name);
      throw error;
    }
  }
  return loaded.get(name).exports;
}

function hide(object, name, value) {
  Object.defineProperty(object, name, { value, writable: true, configurable: true });
  return value;
}

function lazy(object, name, make) {
  const set = (value) => hide(object, name, value);
  Object.defineProperty(object, name, { get: () => set(make()), set, configurable: true });
}

const GLOBALS = {
  buffer: ["Buffer"],
  url: ["URL", "URLSearchParams"],
  timers: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "setImmediate", "clearImmediate"],
  "internal/text": ["TextEncoder", "TextDecoder"],
  "internal/clone": ["structuredClone"],
  "internal/abort": ["AbortController", "AbortSignal", "Event", "EventTarget"],
};
for (const file in GLOBALS) {
  for (const name of GLOBALS[file]) lazy(globalThis, name, () => library(file)[name]);
}
lazy(globalThis, "console", () => library("console"));
lazy(globalThis, "process", () => library("process"));
lazy(globalThis, "crypto", () => library("crypto").webcrypto);
const MISSING =
  "Blob BroadcastChannel CompressionStream CryptoKey CustomEvent DecompressionStream File FormData Headers Intl " +
  "MessageChannel MessageEvent MessagePort PerformanceObserver ReadableStream Request Response TextDecoderStream " +
  "TextEncoderStream TransformStream WebAssembly WebSocket WritableStream fetch navigator";
for (const name of MISSING.split(" ")) lazy(globalThis, name, () => library("internal/globals")(name));
// The engine's `timeOrigin` does not count from 1970.
hide(globalThis, "performance", { now: performance.now, timeOrigin: Date.now() - performance.now() });
const TIMINGS = "clearMarks clearMeasures eventLoopUtilization getEntries getEntriesByName getEntriesByType mark measure timerify";
for (const name of TIMINGS.split(" ")) {
  lazy(performance, name, () => library("internal/globals")(`performance.${name}`));
}
hide(globalThis, "global", globalThis);

// The engine does not remember the last match.
for (const name of "$1 $2 $3 $4 $5 $6 $7 $8 $9 $& lastMatch lastParen leftContext rightContext".split(" ")) {
  lazy(RegExp, name, () => library("internal/errors").refuse(`RegExp.${name}`));
}
// Programs sleep with this, and the engine would throw. There is no other thread to wake them.
Atomics.wait = (cells, at, value, timeout = null) =>
  Atomics.load(cells, at) === value ? (host.wait(timeout, false), "timed-out") : "not-equal";
for (const name of ["toString", "toTimeString"]) {
  const unnamed = Date.prototype[name];
  Date.prototype[name] = function () {
    return unnamed.call(this).replace("+0000", "$& (Coordinated Universal Time)");
  };
}

// The engine's own versions of these ignore the locale without saying so.
for (const [type, name] of [
  [String, "localeCompare"],
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
  [Date, "toLocaleString"],
  [Date, "toLocaleDateString"],
  [Date, "toLocaleTimeString"],
]) {
  hide(type.prototype, name, function (...args) {
    return library("internal/locale")[type.name][name](this, ...args);
  });
}

// The engine's stacks are bare frames, with no name and message above them.
const stack = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
const capture = Error.captureStackTrace;
Object.defineProperty(Error.prototype, "stack", {
  get() {
    return library("internal/stack").format(this, stack.get.call(this));
  },
  set(value) {
    hide(this, "stack", value);
  },
});
Error.captureStackTrace = function captureStackTrace(target, above) {
  capture(target, above ?? captureStackTrace);
  const frames = target.stack;
  lazy(target, "stack", () => library("internal/stack").format(target, frames));
};
Error.stackTraceLimit = 20;
const prepare = Object.getOwnPropertyDescriptor(Error, "prepareStackTrace");
let ownPrepare;
Object.defineProperty(Error, "prepareStackTrace", {
  get: () => ownPrepare,
  set(value) {
    ownPrepare = value;
    prepare.set.call(Error, typeof value === "function" ? library("internal/stack").defer : undefined);
  },
});

Object.assign(host, {
  hide,
  lazy,
  wrapperLengths: new Map(),
  esm: (step, ...args) => library("internal/esm")[step](...args),
  uncaught: (error) => library("internal/uncaught").handle(error),
  // The function that a script is the body of. The parameters share its first line, to keep the line numbers.
  wrap(name, source, parameters) {
    const head = `(function (${parameters}) {`;
    host.wrapperLengths.set(name, head.length);
    return host.script(name, `${head}${source.replace(/^#!/, "//")}\n})`);
  },
});
library("internal/loop");
if (host.env.NODE_OPTIONS || host.env.TZ) library("internal/settings");

if (host.source === undefined) {
  library("internal/commonjs").runEntry();
} else {
  const name = `${host.cwd.replace(/\/$/, "")}/[source]`;
  let own, body;
  const module = () => (own ??= new (library("internal/commonjs").Module)(name));
  lazy(globalThis, "module", module);
  lazy(globalThis, "exports", () => module().exports);
  lazy(globalThis, "require", () => (library("internal/commonjs").Module.main = module()).require);
  const modules = "assert child_process events fs http https net os path readline stream url util vm zlib";
  for (const it of modules.split(" ")) lazy(globalThis, it, () => library("internal/builtins").load(it));
  hide(globalThis, "__filename", name);
  hide(globalThis, "__dirname", host.cwd);
  try {
    body = host.wrap(name, host.source, "");
  } catch (error) {
    library("internal/esm").expectModule(host.source, error);
  }
  if (body) body.call(globalThis);
  else library("internal/esm").runMain(name, host.source);
}
