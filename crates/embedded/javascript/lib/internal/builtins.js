// Node's built-in modules: those that we have, and those that fail by name.

const { coded, lacking } = require("internal/errors");

const FILES =
  "assert buffer console crypto events fs fs/promises os path process readline timers timers/promises url util";
const PRESENT = {
  __proto__: null,
  ...Object.fromEntries(FILES.split(" ").map((name) => [name, () => require(name)])),
  "assert/strict": () => require("assert").strict,
  module: () => require("internal/commonjs").Module,
  "path/posix": () => require("path"),
  perf_hooks: () => ({ performance }),
  "readline/promises": () => require("readline").promises,
  string_decoder: () => ({ StringDecoder: require("internal/text").StringDecoder }),
  tty: () => ({ isatty: (fd) => [0, 1, 2].includes(fd) && !!host.terminalSize(fd) }),
  "util/types": () => require("util").types,
};
const MISSING =
  `async_hooks child_process cluster constants dgram diagnostics_channel dns dns/promises domain http http2
  https inspector net path/win32 punycode querystring repl stream stream/consumers stream/promises stream/web tls
  trace_events v8 vm wasi worker_threads zlib`.split(/\s+/);

exports.names = [...Object.keys(PRESENT), ...MISSING];

exports.isBuiltin = (name) => name.startsWith("node:") || exports.names.includes(name);

exports.load = (specifier) => {
  const name = specifier.replace(/^node:/, "");
  if (PRESENT[name]) return PRESENT[name]();
  throw coded(Error, "ERR_UNKNOWN_BUILTIN_MODULE", lacking(`the module node:${name}`).message);
};
