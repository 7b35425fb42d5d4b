// The operations of `fs` on single files and descriptors, each synchronous and under its plain name.

const { bytesOf, named } = require("internal/encodings");
const { coded, expect, systemError, wrongType } = require("internal/errors");
const { Stats } = require("internal/stats");

const FLAGS = { r: 0, "r+": 2, w: 0o1101, "w+": 0o1102, a: 0o2101, "a+": 0o2102 };
const [EXCLUSIVE, DIRECTORY, EACCES, EISDIR, EINVAL, EROFS] = [0o200, 0o200000, 13, 21, 22, 30];

function nameOf(path) {
  if (path instanceof Uint8Array) path = host.decode(path);
  else if (path?.href) path = require("url").fileURLToPath(path);
  if (typeof path !== "string") throw wrongType("path", "of type string or an instance of Buffer or URL", path);
  if (path.includes("\0"))
    throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "The argument 'path' must be without null bytes");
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
    throw typeof thrown === "number" ? systemError(thrown, syscall, ...names) : thrown;
  }
}

const descriptor = (fd) => expect("number", "fd", fd?.fd ?? fd);
const onFile = (syscall, fd, ...args) => call(syscall, [], () => host[syscall](descriptor(fd), ...args));
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const modeOf = (mode) => (typeof mode === "string" ? parseInt(mode, 8) : mode);
const positionOf = (position) =>
  position === null || position === undefined || position < 0 ? null : Number(position);
const secondsOf = (time) => (time instanceof Date ? time / 1000 : Number(time));

function flagsOf(flags) {
  if (typeof flags === "number") return flags;
  const bits = FLAGS[flags.replace(/[xs]/, "")];
  if (bits === undefined)
    throw coded(TypeError, "ERR_INVALID_ARG_VALUE", `The argument 'flags' is invalid. Received '${flags}'`);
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
  readlink: (path) => call("readlink", [path]),
  realpath: (path) => call("realpath", [path]),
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
    const [offset, length, position] =
      Object(rest[0]) === rest[0] ? [rest[0].offset, rest[0].length, rest[0].position] : rest;
    const target = bytesOf(buffer).subarray(offset ?? 0);
    const bytes = onFile("read", fd, length ?? target.length, positionOf(position));
    target.set(bytes);
    return bytes.length;
  },

  write(fd, data, ...rest) {
    if (typeof data === "string") return onFile("write", fd, dataOf(data, rest[1]), positionOf(rest[0]));
    const [offset, length, position] =
      Object(rest[0]) === rest[0] ? [rest[0].offset, rest[0].length, rest[0].position] : rest;
    const bytes = dataOf(data).subarray(offset ?? 0);
    return onFile("write", fd, bytes.subarray(0, length ?? bytes.length), positionOf(position));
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

module.exports = { call, modeOf, nameOf, operations, optionsOf };
