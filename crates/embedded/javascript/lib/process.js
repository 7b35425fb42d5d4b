const EventEmitter = require("events");
const { expect, lack, systemError, wrongType } = require("internal/errors");
const loop = require("internal/loop");

const process = (module.exports = loop.process = new EventEmitter());
const nanoseconds = () => Math.round(performance.now() * 1e6);
const start = performance.now();
let exitCode;
let isExiting = false;

function hrtime([seconds, rest] = [0, 0]) {
  const elapsed = nanoseconds() - seconds * 1e9 - rest;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(nanoseconds());

function exit(...given) {
  if (given.length) process.exitCode = given[0];
  if (!isExiting) {
    isExiting = true;
    process.emit("exit", exitCode ?? 0);
  }
  loop.exit((exitCode ?? 0) & 0xff);
}
// Tests replace `process.exit`, which must not change how a program ends by itself.
loop.exitProcess = exit;

Object.assign(process, {
  argv: ["node", ...(host.entry === undefined ? [] : [host.entry]), ...host.args],
  argv0: "node",
  execArgv: [],
  execPath: "node",
  env: new Proxy(host.env, { set: (env, name, value) => Reflect.set(env, name, `${value}`) }),
  pid: host.pid,
  platform: "linux",
  arch: { x86_64: "x64", aarch64: "arm64" }[host.arch] ?? host.arch,
  title: "node",
  // The release whose behaviour is followed. Packages choose their code by it.
  version: "v22.12.0",
  versions: { node: "22.12.0", v8: "12.4.254.21-node.21" },
  release: { name: "node" },
  features: { inspector: false, require_module: true, typescript: false },
  hrtime,
  uptime: () => (performance.now() - start) / 1000,
  cwd: () => host.cwd,
  chdir(directory) {
    const { statSync, realpathSync } = require("fs");
    if (!statSync(directory).isDirectory()) throw systemError(20, "chdir", host.cwd, directory);
    host.cwd = realpathSync(directory);
  },
  nextTick(callback, ...args) {
    expect("function", "callback", callback);
    loop.ticks.push(() => callback(...args));
  },
  exit,
  emitWarning(warning, type) {
    const name = (typeof type === "string" ? type : type?.type) ?? "Warning";
    const error = warning instanceof Error ? warning : Object.assign(new Error(warning), { name });
    process.nextTick(() => {
      process.stderr.write(`(node:${host.pid}) ${error}\n`);
      process.emit("warning", error);
    });
  },
  getBuiltinModule(name) {
    const builtins = require("internal/builtins");
    return builtins.isBuiltin(name) ? builtins.load(name) : undefined;
  },
});
const MISSING = `abort allowedNodeEnvironmentFlags. availableMemory binding config. constrainedMemory cpuUsage dlopen
  execve getActiveResourcesInfo getegid geteuid getgid getgroups getuid hasUncaughtExceptionCaptureCallback kill
  loadEnvFile memoryUsage openStdin ppid. reallyExit report. resourceUsage setSourceMapsEnabled
  setUncaughtExceptionCaptureCallback setegid seteuid setgid setgroups setuid umask`;
lack(process, "process", MISSING);
lack(process.memoryUsage, "process.memoryUsage", "rss");
host.lazy(process, "mainModule", () => require("internal/commonjs").Module.main);

const expose = (name, get, set) =>
  Object.defineProperty(process, name, { get, set, enumerable: true, configurable: true });
host.hide(process, Symbol.toStringTag, "process");

expose(
  "exitCode",
  () => exitCode,
  (code) => {
    if (typeof code === "boolean" || !Number.isInteger(Number(code ?? 0))) throw wrongType("code", "of type number", code);
    exitCode = code === undefined || code === null ? undefined : Number(code);
  },
);

host.streams = [];
host.hasFailed = [];
["stdin", "stdout", "stderr"].forEach((name, fd) =>
  expose(name, () => (host.streams[fd] ??= require("internal/stream/standard")(fd))),
);
