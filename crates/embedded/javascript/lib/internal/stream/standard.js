// Makes `process.stdin`, `stdout` or `stderr`.

const { lack, systemError } = require("internal/errors");
const loop = require("internal/loop");
const { LIFE, UNHARMED } = require("internal/stream/base");

// Gives `done` the error, if there is one.
function transfer(syscall, act, done) {
  let result;
  try {
    result = act();
  } catch (thrown) {
    return done(typeof thrown === "number" ? systemError(thrown, syscall) : thrown);
  }
  done(null, result);
}

function input() {
  const take = (error, bytes) => (error ? stream.destroy(error) : stream.push(bytes.length ? bytes : null));
  function receive() {
    loop.onStdin = null;
    transfer("read", () => host.read(0, 65536, null), take);
  }
  // While it is paused, it does not keep the program alive.
  function watch() {
    const state = stream._readableState;
    state.reading &&= !state.paused || !!state.readableListening;
    loop.onStdin = state.reading ? receive : null;
  }
  const stream = new (require("internal/stream/readable"))({ read: watch });
  return stream.on("pause", watch).on("close", () => (loop.onStdin = null));
}

function output(fd) {
  const dataOf = (chunk, encoding) => (encoding === "utf8" ? chunk : Buffer.from(chunk, encoding));
  // Of the writes that fail in one turn, only the first is an error.
  let hasJustFailed = false;
  function write(chunk, encoding, done) {
    if (hasJustFailed) return done();
    transfer("write", () => host.write(fd, dataOf(chunk, encoding), null), (error) => {
      if (error) {
        hasJustFailed = host.hasFailed[fd] = true;
        process.nextTick(() => (hasJustFailed = false));
      }
      done(error);
    });
  }
  // It can be written again after it has ended.
  function destroy(error, done) {
    done(error);
    Object.assign(this[LIFE], UNHARMED);
    Object.assign(this._writableState, { ending: false, ended: false, finished: false, finalCalled: false });
  }
  const stream = new (require("internal/stream/writable"))({ write, destroy, decodeStrings: false });
  const [state, writeInTurn] = [stream._writableState, stream.write.bind(stream)];
  // Plain text needs none of the bookkeeping, which costs more than the write.
  host.hide(stream, "write", (text, ...rest) => {
    const isBusy = state.corked || state.ending || state.destroyed || state.length || stream._write !== write;
    if (isBusy || rest.length || typeof text !== "string" || state.defaultEncoding !== "utf8")
      return writeInTurn(text, ...rest) && !hasJustFailed;
    write(text, "utf8", (error) => error && stream.destroy(error));
    return !hasJustFailed;
  });
  return stream;
}

module.exports = (fd) => {
  const [stream, size] = [Object.assign(fd ? output(fd) : input(), { fd }), host.terminalSize(fd)];
  if (size) lack(stream, "tty", "clearLine clearScreenDown cursorTo getColorDepth hasColors moveCursor setRawMode");
  if (!fd) lack(stream, "process.stdin", "ref unref");
  return size ? Object.assign(stream, { isTTY: true, columns: size[0], rows: size[1] }) : stream;
};
