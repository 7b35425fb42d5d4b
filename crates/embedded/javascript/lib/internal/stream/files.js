// The streams of `fs`.

const fs = require("fs");
const { refuseOptions } = require("internal/errors");
const { optionsOf } = require("internal/files");
const { LIFE, derive, expose } = require("internal/stream/base");
const Readable = require("internal/stream/readable");
const Writable = require("internal/stream/writable");

function setUp(stream, Parent, path, options, usualFlags) {
  refuseOptions("file streams", options, ["fs"]);
  const { fd = null, flags = usualFlags, mode = 0o666, start, autoClose = true } = options;
  const handle = fd?.close ? fd : null;
  Object.assign(stream, {
    fd: fd?.fd ?? fd,
    handle,
    path: path ?? undefined,
    flags,
    mode,
    start,
    pos: start,
    autoClose,
  });
  Parent.call(stream, { ...options, autoDestroy: autoClose, defaultEncoding: options.encoding });
}

const SHARED = {
  // A subclass may bring an `open` of its own, which emits "open" or destroys the stream.
  _construct(done) {
    if (this.fd !== null) return done();
    const emit = this.emit;
    this.emit = (name, ...args) => {
      if (name === "open" || name === "error") (delete this.emit, done(name === "error" ? args[0] : null));
      return name === "error" || emit.call(this, name, ...args);
    };
    this.open();
  },
  open() {
    fs.open(this.path, this.flags, this.mode, (error, fd) => {
      if (error) return this.emit("error", error);
      this.emit("open", (this.fd = fd));
      this.emit("ready");
    });
  },
  _destroy(error, done) {
    const { fd, handle } = this;
    this.fd = null;
    if (fd === null) done(error);
    else if (handle) handle.close().then(() => done(error), done);
    else fs.close(fd, (failure) => done(error ?? failure));
  },
  close(callback) {
    if (callback) require("internal/stream/pipeline").finished(this, callback);
    if (!this._writableState) return void this.destroy();
    this.once("finish", () => this.destroy()).end();
  },
};

function ReadStream(path, given) {
  if (!(this instanceof ReadStream)) return new ReadStream(path, given);
  setUp(Object.assign(this, { bytesRead: 0, end: given?.end ?? Infinity }), Readable, path, optionsOf(given), "r");
}
derive(ReadStream, Readable, SHARED);
ReadStream.prototype._read = function (size) {
  const buffer = Buffer.alloc(Math.max(Math.min(size, this.end + 1 - (this.pos ?? this.bytesRead)), 0));
  if (!buffer.length) return this.push(null);
  fs.read(this.fd, buffer, 0, buffer.length, this.pos, (error, count) => {
    if (error) return this.destroy(error);
    this.bytesRead += count;
    if (this.pos !== undefined) this.pos += count;
    this.push(count ? Buffer.from(buffer.subarray(0, count)) : null);
  });
};

function WriteStream(path, given) {
  if (!(this instanceof WriteStream)) return new WriteStream(path, given);
  setUp(Object.assign(this, { bytesWritten: 0 }), Writable, path, optionsOf(given), "w");
}
derive(WriteStream, Writable, SHARED);
WriteStream.prototype._writev = function (entries, done) {
  const data = Buffer.concat(entries.map((it) => it.chunk));
  const position = this.start === undefined ? null : this.start + this.bytesWritten;
  fs.write(this.fd, data, 0, data.length, position, (error, count = 0) => ((this.bytesWritten += count), done(error)));
};

for (const Type of [ReadStream, WriteStream]) expose(Type, LIFE, { pending: (life) => !life.constructed });
module.exports = { ReadStream, WriteStream };
