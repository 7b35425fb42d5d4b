// What `fs` says about a file.

const { lack } = require("internal/errors");

const FIELDS = "dev mode nlink uid gid rdev blksize ino size blocks atimeMs mtimeMs ctimeMs birthtimeMs".split(" ");
const TYPES = { FIFO: 1, CharacterDevice: 2, Directory: 4, BlockDevice: 6, File: 8, SymbolicLink: 10, Socket: 12 };

class Stats {
  constructor(numbers, bigint) {
    FIELDS.forEach((field, index) => (this[field] = numbers[index]));
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) this[name] = new Date(Math.round(this[`${name}Ms`]));
    if (!bigint) return;
    for (const field of FIELDS) this[field] = BigInt(Math.floor(this[field]));
    lack(this, "stats", "atimeNs. birthtimeNs. ctimeNs. mtimeNs.");
  }
}

class Dirent {
  constructor(name, mode, parentPath) {
    Object.assign(this, { name, parentPath, path: parentPath });
    host.hide(this, "mode", mode);
  }
}

// An open directory, which was listed when it was opened.
class Dir {
  constructor(path, entries, rest = entries.values()) {
    const readSync = () => rest.next().value ?? null;
    const later = (act) => (callback) => (callback ? process.nextTick(callback, null, act()) : Promise.resolve(act()));
    Object.assign(this, { path, readSync, read: later(readSync), closeSync() {}, close: later(() => {}) });
  }

  async *[Symbol.asyncIterator]() {
    for (let entry; (entry = await this.read());) yield entry;
  }
}

for (const [type, bits] of Object.entries(TYPES)) {
  Stats.prototype[`is${type}`] = Dirent.prototype[`is${type}`] = function () {
    return Number(this.mode) >> 12 === bits;
  };
}

module.exports = { Dir, Dirent, Stats };
