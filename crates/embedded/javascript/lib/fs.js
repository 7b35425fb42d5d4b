// Each operation in its synchronous and its callback form.

const { aborted, expect, lack } = require("internal/errors");
const { operations } = require("internal/files");
const loop = require("internal/loop");

const fs = Object.assign(exports, require("internal/stats"));

for (const [name, operation] of Object.entries({ ...operations, ...require("internal/directories") })) {
  fs[`${name}Sync`] = operation;
  fs[name] = (...args) => {
    const callback = name === "close" && args.length < 2 ? () => {} : expect("function", "cb", args.pop());
    let outcome;
    try {
      const signal = args.at(-1)?.signal;
      if (signal?.aborted) throw aborted(signal);
      const result = operation(...args);
      outcome = result === undefined ? [null] : [null, result];
      if (name === "read" || name === "write") outcome.push(args[1]);
    } catch (error) {
      if (error?.code?.startsWith?.("ERR_INVALID_ARG")) throw error;
      outcome = [error];
    }
    loop.completions.push(() => callback(...outcome));
  };
}
fs.realpathSync.native = fs.realpathSync;
fs.realpath.native = fs.realpath;

fs.existsSync = (path) => {
  try {
    operations.access(path);
    return true;
  } catch {
    return false;
  }
};
fs.exists = (path, callback) => fs.access(path, (error) => callback(!error));

const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
fs.exists[PROMISIFIED] = (path) => new Promise((resolve) => fs.exists(path, resolve));
const handleOf = (fd) => new (require("fs/promises").FileHandle)(fd);
for (const name of ["read", "write"]) fs[name][PROMISIFIED] = (fd, ...args) => handleOf(fd)[name](...args);

for (const name of ["ReadStream", "WriteStream"]) {
  host.lazy(fs, name, () => require("internal/stream/files")[name]);
  Object.defineProperty(fs, name, { enumerable: true });
  fs[`create${name}`] = (path, options) => new (require("internal/stream/files")[name])(path, options);
}

const ACCESS = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4 };
fs.constants = {
  ...ACCESS,
  ...{ O_RDONLY: 0, O_WRONLY: 1, O_RDWR: 2, O_CREAT: 0o100, O_EXCL: 0o200, O_TRUNC: 0o1000, O_APPEND: 0o2000 },
  ...{ O_NOFOLLOW: 0o400000, S_IFMT: 0o170000, S_IFREG: 0o100000, S_IFDIR: 0o40000, S_IFLNK: 0o120000 },
  ...{ S_IRUSR: 0o400, S_IWUSR: 0o200, S_IXUSR: 0o100, S_IRGRP: 0o40, S_IWGRP: 0o20, S_IXGRP: 0o10 },
  ...{ S_IROTH: 4, S_IWOTH: 2, S_IXOTH: 1, COPYFILE_EXCL: 1, COPYFILE_FICLONE: 2, COPYFILE_FICLONE_FORCE: 4 },
  ...{
    S_IFCHR: 0o20000,
    S_IFBLK: 0o60000,
    S_IFIFO: 0o10000,
    S_IFSOCK: 0o140000,
    S_IRWXU: 0o700,
    S_IRWXG: 0o70,
    S_IRWXO: 7,
  },
  ...{ O_NOCTTY: 0o400, O_NONBLOCK: 0o4000, O_DSYNC: 0o10000, O_DIRECTORY: 0o200000, O_SYNC: 0o4010000 },
};
Object.assign(fs, ACCESS);
Object.defineProperty(fs, "promises", { get: () => require("fs/promises"), enumerable: true, configurable: true });

const MISSING = "chown fchmod fchown futimes glob lchown lutimes readv statfs writev";
lack(fs, "fs", `${MISSING} ${MISSING.replace(/\w+/g, "$&Sync")} openAsBlob unwatchFile watch watchFile`);
