// What `fs` says about a file.

const FIELDS = "dev mode nlink uid gid rdev blksize ino size blocks atimeMs mtimeMs ctimeMs birthtimeMs".split(" ");
const TYPES = { FIFO: 1, CharacterDevice: 2, Directory: 4, BlockDevice: 6, File: 8, SymbolicLink: 10, Socket: 12 };

class Stats {
  constructor(numbers) {
    FIELDS.forEach((field, index) => (this[field] = numbers[index]));
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) this[name] = new Date(Math.round(this[`${name}Ms`]));
  }
}

class Dirent {
  constructor(name, mode, parentPath) {
    Object.assign(this, { name, parentPath, path: parentPath });
    host.hide(this, "mode", mode);
  }
}

for (const [type, bits] of Object.entries(TYPES)) {
  Stats.prototype[`is${type}`] = Dirent.prototype[`is${type}`] = function () {
    return this.mode >> 12 === bits;
  };
}

module.exports = { Dirent, Stats };
