// Streams over descriptors: the standard three, and those of `fs`. Writes are synchronous, so nothing is ever queued.

const EventEmitter = require("events");
const { coded, lack, systemError, wrongType } = require("internal/errors");
const loop = require("internal/loop");

const later = (task) => loop.completions.push(task);

class Stream extends EventEmitter {
  destroyed = false;

  // An error in opening is an event, as any other.
  openWith(open) {
    try {
      this.fd = open();
      later(() => ["open", "ready"].forEach((name) => this.emit(name, this.fd)));
    } catch (error) {
      this.destroy(error);
    }
    return this;
  }

  destroy(error) {
    if (this.destroyed) return this;
    this.destroyed = true;
    this.pause?.();
    if (this.fd !== undefined && this.autoClose !== false) host.close(this.fd);
    if (error) later(() => this.emit("error", error));
    later(() => this.emit("close"));
    return this;
  }
}

class ReadStream extends Stream {
  readable = true;
  bytesRead = 0;
  #isFlowing = null;
  #isScheduled = false;
  #decoder = null;
  #held = [];
  #range;

  constructor({ start, end = Infinity, highWaterMark = 65536, encoding, autoClose } = {}) {
    super();
    this.autoClose = autoClose;
    this.#range = { start, end, highWaterMark };
    if (encoding) this.setEncoding(encoding);
  }

  setEncoding(encoding) {
    this.#decoder = new (require("internal/text").StringDecoder)(encoding);
    return this;
  }

  on(name, listener) {
    super.on(name, listener);
    return (name === "data" && this.#isFlowing === null) || name === "readable" ? this.resume() : this;
  }

  addListener(name, listener) {
    return this.on(name, listener);
  }

  isPaused() {
    return this.#isFlowing === false;
  }

  pause() {
    this.#isFlowing = false;
    if (this.fd === 0) loop.onStdin = null;
    return this;
  }

  resume() {
    if (this.destroyed) return this;
    this.#isFlowing = true;
    if (this.fd === 0) loop.onStdin = () => this.#pump();
    else if (!this.#isScheduled) {
      this.#isScheduled = true;
      later(() => {
        this.#isScheduled = false;
        if (this.#isFlowing) this.#pump();
        if (this.#isFlowing) this.resume();
      });
    }
    return this;
  }

  #pump() {
    const { start, end, highWaterMark } = this.#range;
    const position = (start ?? 0) + this.bytesRead;
    let bytes;
    try {
      bytes = host.read(this.fd, Math.min(highWaterMark, end + 1 - position), start === undefined ? null : position);
    } catch (errno) {
      return this.destroy(typeof errno === "number" ? systemError(errno, "read") : errno);
    }
    this.bytesRead += bytes.length;
    const chunk = this.#decoder?.[bytes.length ? "write" : "end"](bytes) ?? Buffer.from(bytes.buffer);
    if (this.listenerCount("readable")) {
      if (chunk.length) this.#held.push(chunk);
      this.emit("readable");
    } else if (chunk.length) this.emit("data", chunk);
    if (bytes.length) return;
    this.readable = false;
    this.destroy().emit("end");
  }

  read(size) {
    if (size !== undefined) throw require("internal/errors").lacking("read(size) on streams");
    const chunk = this.#held.shift() ?? null;
    if (chunk) this.emit("data", chunk);
    return chunk;
  }

  pipe(target, { end = true } = {}) {
    if (end && target.fd !== 1 && target.fd !== 2) this.once("end", () => target.end());
    this.on("data", (chunk) => target.write(chunk)).resume();
    return target;
  }

  async *[Symbol.asyncIterator]() {
    if (!this.readable) return;
    const chunks = EventEmitter.on(this, "data", { close: ["close"] });
    try {
      this.resume();
      for await (const [chunk] of chunks) {
        this.pause();
        yield chunk;
        this.resume();
      }
    } finally {
      this.destroy();
    }
  }

  close() {
    this.destroy();
  }
}
lack(ReadStream.prototype, "stream", "setRawMode unpipe unshift");

class WriteStream extends Stream {
  writable = true;
  bytesWritten = 0;

  write(chunk, ...rest) {
    const callback = rest.find((it) => typeof it === "function");
    const encoding = rest.find((it) => typeof it === "string") ?? this.encoding;
    if (typeof chunk !== "string" && !(chunk instanceof Uint8Array)) {
      throw wrongType("chunk", "of type string or an instance of Buffer, TypedArray, or DataView", chunk);
    }
    const data = encoding && typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk;
    try {
      if (!this.writable) throw coded(Error, "ERR_STREAM_WRITE_AFTER_END", "write after end");
      if (this.destroyed) return false;
      this.bytesWritten += host.write(this.fd, data, null);
    } catch (thrown) {
      const error = typeof thrown === "number" ? systemError(thrown, "write") : thrown;
      if (callback) loop.ticks.push(() => callback(error));
      this.destroy(error);
      return false;
    }
    if (callback) loop.ticks.push(callback);
    return true;
  }

  end(...args) {
    if (typeof args.at(-1) === "function") this.once("finish", args.pop());
    if (args[0] !== undefined && args[0] !== null) this.write(...args);
    if (this.writable) later(() => this.destroyed || this.destroy().emit("finish"));
    this.writable = false;
    return this;
  }

  close(callback) {
    if (callback) this.once("close", callback);
    this.end();
  }

  cork() {}

  uncork() {}
}

function standard(fd) {
  const stream = Object.assign(fd === 0 ? new ReadStream() : new WriteStream(), { fd });
  const size = host.terminalSize(fd);
  return size ? Object.assign(stream, { isTTY: true, columns: size[0], rows: size[1] }) : stream;
}

module.exports = { ReadStream, WriteStream, standard };
