// Errors with Node's codes.

exports.ERRNOS = {
  1: ["EPERM", "operation not permitted"],
  2: ["ENOENT", "no such file or directory"],
  5: ["EIO", "i/o error"],
  6: ["ENXIO", "no such device or address"],
  9: ["EBADF", "bad file descriptor"],
  12: ["ENOMEM", "not enough memory"],
  13: ["EACCES", "permission denied"],
  16: ["EBUSY", "resource busy or locked"],
  17: ["EEXIST", "file already exists"],
  18: ["EXDEV", "cross-device link not permitted"],
  20: ["ENOTDIR", "not a directory"],
  21: ["EISDIR", "illegal operation on a directory"],
  22: ["EINVAL", "invalid argument"],
  24: ["EMFILE", "too many open files"],
  27: ["EFBIG", "file too large"],
  28: ["ENOSPC", "no space left on device"],
  29: ["ESPIPE", "invalid seek"],
  30: ["EROFS", "read-only file system"],
  32: ["EPIPE", "broken pipe"],
  36: ["ENAMETOOLONG", "name too long"],
  39: ["ENOTEMPTY", "directory not empty"],
  40: ["ELOOP", "too many symbolic links encountered"],
  95: ["ENOTSUP", "operation not supported"],
};

exports.systemError = (errno, syscall, path, dest) => {
  const [code, text] = exports.ERRNOS[errno] ?? ["UNKNOWN", "unknown error"];
  const paths = [path, dest].filter((it) => it !== undefined).map((it) => ` '${it}'`);
  const error = new Error(`${code}: ${text}, ${syscall}${paths.join(" ->")}`);
  Object.assign(error, { errno: -errno, code, syscall });
  if (path !== undefined) error.path = path;
  if (dest !== undefined) error.dest = dest;
  return error;
};

const coded = (exports.coded = (Type, code, message) => Object.assign(new Type(message), { code }));

function describe(value) {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") return `an instance of ${value.constructor?.name ?? "Object"}`;
  return `type ${typeof value} (${require("internal/inspect").inspect(value)})`;
}

exports.wrongType = (name, wanted, value) =>
  coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${wanted}. Received ${describe(value)}`);

exports.expect = (type, name, value) => {
  if (typeof value !== type) throw exports.wrongType(name, `of type ${type}`, value);
  return value;
};

exports.expectInteger = (name, value, min, max) => {
  if (Number.isInteger(exports.expect("number", name, value)) && value >= min && value <= max) return value;
  throw exports.outOfRange(name, `>= ${min} and <= ${max}`, value);
};

exports.outOfRange = (name, wanted, value) =>
  coded(
    RangeError,
    "ERR_OUT_OF_RANGE",
    `The value of "${name}" is out of range. It must be ${wanted}. Received ${value}`,
  );

exports.aborted = (signal) =>
  Object.assign(new Error("The operation was aborted", { cause: signal.reason }), {
    code: "ABORT_ERR",
    name: "AbortError",
  });

exports.wrongChunk = (chunk) =>
  exports.wrongType("chunk", "of type string or an instance of Buffer, TypedArray, or DataView", chunk);
exports.nullChunk = () => coded(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream");

// Ends the program. An error could be caught, and taken for an ordinary failure.
const refuse = (exports.refuse = (what) => {
  host.refuse(what);
  for (;;); // Until the engine next looks for an interrupt.
});

exports.refuseOptions = (what, options, names) => {
  for (const name of names) if (options?.[name]) refuse(`the option ${name} of ${what}`);
};

// Gives `object` functions that refuse when called. A name that ends in a dot is a value, which refuses when looked into.
exports.lack = (object, prefix, names) => {
  for (const [, name, isValue] of names.matchAll(/(\w+)(\.)?/g)) {
    const use = function () {
      refuse(`${prefix}.${name}`);
    };
    object[name] = isValue ? new Proxy({}, { get: use, has: use, set: use, ownKeys: use }) : use;
  }
  return object;
};
