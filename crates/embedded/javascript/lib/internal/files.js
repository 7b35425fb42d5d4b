// The operations of `fs` on single files and descriptors, each synchronous and under its plain name.

const { bytesOf, named } = require("internal/encodings");
const { coded, expect, expectInteger, refuse, systemError, wrongType } = require("internal/errors");
const { Stats } = require("internal/stats");

const FLAGS = { r: 0, "r+": 2, w: 0o1101, "w+": 0o1102, a: 0o2101, "a+": 0o2102 };
const [EXCLUSIVE, DIRECTORY, ENOENT, EACCES, EISDIR, EINVAL, EROFS] = [0o200, 0o200000, 2, 13, 21, 22, 30];
// Every Linux has these, so their absence is not the program's mistake.
const DEVICE = /^\/dev\/(fd\/\d+|null|std(in|out|err)|u?random|zero)$/;

const invalid = (name, wanted) => coded(TypeError, "ERR_INVALID_ARG_VALUE", `The argument '${name}' ${wanted}`);

function nameOf(path) {
  if (path instanceof Uint8Array) path = host.decode(path);
  else if (path?.href) path = require("url").fileURLToPath(path);
  if (typeof path !== "string") throw wrongType("path", "of type string or an instance of Buffer or URL", path);
  if (path.includes("\0")) throw invalid("path", "must be without null bytes");
  return path;
}

// Not normalised: after a link, `..` is for the file system to resolve.
const absolute = (name) => (!name || name.startsWith("/") ? name : `${host.cwd}/${name}`);

// Calls `act` with the absolute paths, and turns an errno into Node's error.
function call(syscall, paths, act = host[syscall]) {
  const names = paths.map(nameOf);
  try {
    return act(...names.map(absolute));
  } catch (thrown) {
    if (thrown === ENOENT && DEVICE.test(names[0])) refuse(`${syscall} of ${names[0]}`);
    throw typeof thrown === "number" ? systemError(thrown, syscall, ...names) : thrown;
  }
}

const descriptor = (fd) => expect("number", "fd", fd?.fd ?? fd);
const onFile = (syscall, fd, ...args) => call(syscall, [], () => host[syscall](descriptor(fd), ...args));
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const positionOf = (position) =>
  position === null || position === undefined || position < 0 ? null : Number(position);
const secondsOf = (time) => (time < 0 ? refuse("times before 1970") : time instanceof Date ? time / 1000 : +time);

function modeOf(mode) {
  if (typeof mode !== "string") return expect("number", "mode", mode);
  if (/^[0-7]+$/.test(mode)) return parseInt(mode, 8);
  throw invalid("mode", `must be an octal string. Received '${mode}'`);
}

// A name that `fs` returns, in the encoding that was asked for.
function encoded(name, options) {
  const { encoding } = optionsOf(options);
  return !encoding ? name : encoding === "buffer" ? Buffer.from(name) : Buffer.from(name).toString(encoding);
}

// The part of `buffer` that a read or a write names, and the position in the file.
function partOf(buffer, rest) {
  const [offset, length, position] =
    Object(rest[0]) === rest[0] ? [rest[0].offset, rest[0].length, rest[0].position] : rest;
  const tail = buffer.subarray(expectInteger("offset", offset ?? 0, 0, buffer.length));
  return [tail.subarray(0, expectInteger("length", length ?? tail.length, 0, tail.length)), positionOf(position)];
}

function flagsOf(flags) {
  if (typeof flags === "number") return flags;
  const bits = FLAGS[flags.replace(/[xs]/, "")];
  if (bits === undefined) throw invalid("flags", `is invalid. Received '${flags}'`);
  return bits | (flags.includes("x") ? EXCLUSIVE : 0);
}

function dataOf(data, encoding) {
  if (typeof data === "string") return named(encoding).name === "utf8" ? data : named(encoding).encode(data);
  if (ArrayBuffer.isView(data)) return bytesOf(data);
  throw wrongType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

function open(path, flags, mode) {
  const bits = flagsOf(flags ?? "r");
  return call("open", [path], (it) => host.open(bits & DIRECTORY ? `${it}/` : it, bits, modeOf(mode ?? 0o666)));
}

function withOpen(file, flags, mode, act) {
  if (typeof (file?.fd ?? file) === "number") return act(descriptor(file));
  const fd = open(file, flags, mode);
  try {
    return act(fd);
  } finally {
    host.close(fd);
  }
}

function statter(syscall) {
  return (path, options) => {
    try {
      return new Stats(syscall === "fstat" ? onFile(syscall, path) : call(syscall, [path]), options?.bigint);
    } catch (error) {
      if (options?.throwIfNoEntry !== false || !["ENOENT", "ENOTDIR"].includes(error.code)) throw error;
    }
  };
}

function writer(usualFlag) {
  return (file, data, options) => {
    const { encoding, flag = usualFlag, mode } = optionsOf(options);
    const content = dataOf(data, encoding);
    withOpen(file, flag, mode, (fd) => onFile("write", fd, content, null));
  };
}

const operations = {
  open,
  stat: statter("stat"),
  lstat: statter("lstat"),
  fstat: statter("fstat"),
  writeFile: writer("w"),
  appendFile: writer("a"),
  close: (fd) => onFile("close", fd),
  fsync: (fd) => onFile("fsync", fd),
  fdatasync: (fd) => onFile("fsync", fd),
  ftruncate: (fd, length = 0) => onFile("ftruncate", fd, length),
  truncate: (path, length) => withOpen(path, "r+", undefined, (fd) => operations.ftruncate(fd, length)),
  unlink: (path) => call("unlink", [path]),
  rename: (from, to) => call("rename", [from, to]),
  link: (from, to) => call("link", [from, to]),
  symlink: (target, path) => call("symlink", [target, path], (_, link) => host.symlink(nameOf(target), link)),
  readlink: (path, options) => encoded(call("readlink", [path]), options),
  realpath: (path, options) => encoded(call("realpath", [path === "" ? "." : path]), options),
  chmod: (path, mode) => call("chmod", [path], (it) => host.chmod(it, modeOf(mode))),
  utimes: (path, ...times) => call("utime", [path], (it) => host.utime(it, ...times.map(secondsOf))),

  access(path, wanted = 0) {
    call("access", [path], (it) => {
      const ownerMay = host.stat(it)[1] >> 6;
      if (wanted & 2 && host.isProtected(it)) throw EROFS;
      if (wanted & ~ownerMay) throw EACCES;
    });
  },

  readFile(file, options) {
    const { encoding, flag } = optionsOf(options);
    const isText = encoding && named(encoding).name === "utf8";
    const content = withOpen(file, flag, undefined, (fd) =>
      call("read", [], () => host[isText ? "readText" : "readBytes"](fd)),
    );
    if (isText) return content;
    return encoding ? named(encoding).decode(content) : Buffer.from(content.buffer);
  },

  read(fd, buffer, ...rest) {
    const [target, position] = partOf(bytesOf(buffer) ?? refuse("fs.read without a buffer"), rest);
    const bytes = onFile("read", fd, target.length, position);
    target.set(bytes);
    return bytes.length;
  },

  write(fd, data, ...rest) {
    if (typeof data === "string") return onFile("write", fd, dataOf(data, rest[1]), positionOf(rest[0]));
    return onFile("write", fd, ...partOf(dataOf(data), rest));
  },

  copyFile(from, to, mode = 0) {
    call("copyfile", [from, to], (source, target) => {
      const [original, existing] = [new Stats(host.stat(source)), operations.stat(target, { throwIfNoEntry: false })];
      if (original.isDirectory()) throw EISDIR;
      if (mode & 4) throw EINVAL;
      // Opening the target would empty the source.
      if (!(mode & 1) && existing?.ino === original.ino && existing.dev === original.dev) return;
      withOpen(from, "r", undefined, (input) =>
        withOpen(to, mode & 1 ? "wx" : "w", original.mode, (output) => {
          for (let chunk; (chunk = host.read(input, 1 << 20, null)).length;) host.write(output, chunk, null);
        }),
      );
      host.chmod(target, original.mode);
    });
  },
};

module.exports = { call, encoded, modeOf, nameOf, operations, optionsOf };
