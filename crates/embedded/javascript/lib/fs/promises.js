const fs = require("fs");
const { lack, refuse } = require("internal/errors");

const isIterable = (it) =>
  typeof it === "object" && !ArrayBuffer.isView(it) && (it?.[Symbol.asyncIterator] ?? it?.[Symbol.iterator]);

function promised(name) {
  const operation = fs[name];
  return (...args) =>
    new Promise((resolve, reject) => {
      if (name.endsWith("File") && isIterable(args[1])) refuse(`fs/promises.${name} from an iterable`);
      operation(...args, (error, result) => (error ? reject(error) : resolve(result)));
    });
}

const NAMES = `access appendFile chmod copyFile cp link lstat mkdir mkdtemp opendir readFile readdir readlink realpath
  rename rm rmdir stat symlink truncate unlink utimes writeFile`;
for (const name of NAMES.split(/\s+/)) exports[name] = promised(name);

class FileHandle {
  constructor(fd) {
    this.fd = fd;
  }

  async read(...args) {
    const options = ArrayBuffer.isView(args[0]) ? null : (args[0] ?? {});
    const [buffer, ...rest] = options ? [options.buffer ?? Buffer.alloc(16384), options] : args;
    return { bytesRead: await promised("read")(this.fd, buffer, ...rest), buffer };
  }

  async write(buffer, ...rest) {
    return { bytesWritten: await promised("write")(this.fd, buffer, ...rest), buffer };
  }

  async close() {
    const { fd } = this;
    this.fd = -1;
    if (fd >= 0) await promised("close")(fd);
  }

  createReadStream(options) {
    return fs.createReadStream(null, { ...options, fd: this });
  }

  createWriteStream(options) {
    return fs.createWriteStream(null, { ...options, fd: this });
  }

  readLines(options) {
    return require("readline").createInterface({ input: this.createReadStream(options) });
  }
}

const ON_DESCRIPTOR = { stat: "fstat", truncate: "ftruncate", sync: "fsync", datasync: "fsync" };
for (const name of ["readFile", "writeFile", "appendFile", ...Object.keys(ON_DESCRIPTOR)]) {
  FileHandle.prototype[name] = function (...args) {
    return promised(ON_DESCRIPTOR[name] ?? name)(this.fd, ...args);
  };
}
lack(FileHandle.prototype, "FileHandle", "chmod chown readableWebStream readv utimes writev");

exports.open = async (...args) => new FileHandle(await promised("open")(...args));
host.hide(exports, "FileHandle", FileHandle);
exports.constants = fs.constants;
lack(exports, "fs/promises", "chown glob lchmod lchown lutimes statfs watch");
