// The writing side. `sync` means that `_write` has yet to return, and `pendingcb` counts the callbacks that are owed.

const { coded, nullChunk, wrongChunk } = require("internal/errors");
const { attempt, calledTwice, fail, tick, ...base } = require("internal/stream/base");

const ignore = () => {};
const tooLate = (state, method) =>
  state.errored ?? coded(Error, "ERR_STREAM_DESTROYED", `Cannot call ${method} after a stream was destroyed`);

function Writable(options) {
  if (!(this instanceof Writable) && !this?._readableState) return new Writable(options);
  const start = () => (writeQueued(this, state), finishIfDone(this, state));
  const state = (this._writableState = base.openSide(this, "writable", options, ["write", "writev", "final"], start));
  Object.assign(state, { ending: false, finished: false, needDrain: false, corked: 0, pendingcb: 0, onFinish: [] });
  state.decodeStrings = options?.decodeStrings !== false;
  base.addAbortSignal(options?.signal, this);
}
module.exports = Writable;

// Returns whether there is room for more, or an error.
function write(stream, state, chunk, encoding, callback = ignore) {
  if (chunk === null) throw nullChunk();
  if (!state.objectMode) {
    if (ArrayBuffer.isView(chunk)) chunk = base.asBuffer(chunk);
    else if (typeof chunk !== "string") throw wrongChunk(chunk);
    else if (state.decodeStrings) chunk = Buffer.from(chunk, encoding || state.defaultEncoding);
    encoding = chunk.buffer ? "buffer" : encoding || state.defaultEncoding;
  }
  if (state.ending || state.destroyed) {
    const error = state.ending ? coded(Error, "ERR_STREAM_WRITE_AFTER_END", "write after end") : tooLate({}, "write");
    tick(callback, error);
    fail(stream, error, true);
    return error;
  }
  const entry = { chunk, encoding, callback, size: state.objectMode ? 1 : chunk.length };
  state.pendingcb++;
  state.length += entry.size;
  if (state.writing || state.errored || state.corked || !state.constructed) state.queue.push(entry);
  else send(stream, state, [entry]);
  const hasRoom = state.length < state.highWaterMark || !state.length;
  state.needDrain ||= !hasRoom;
  return hasRoom && !state.destroyed && !state.errored;
}

function send(stream, state, entries) {
  let calls = 0;
  const done = (error) => (calls++ ? fail(stream, calledTwice()) : sent(stream, state, entries, error));
  state.writing = state.sync = true;
  if (entries.length > 1) stream._writev(entries, done);
  else stream._write(entries[0].chunk, entries[0].encoding, done);
  state.sync = false;
}

function sent(stream, state, entries, error) {
  const { sync } = state;
  state.writing = false;
  for (const { size } of entries) state.length -= size;
  if (error) stream[base.LIFE].errored ??= error;
  else writeQueued(stream, state);
  // Writes that end in one turn share a tick if they have the same callback. Node 22 spends none on silent bytes.
  const [{ callback }] = entries;
  const isSilent = entries.every((it) => it.callback === ignore);
  if (!sync) report(stream, state, entries, error);
  else if (!error && isSilent && (state.batch || !(state.objectMode || (state.needDrain && !state.length)))) {
    state.pendingcb -= entries.length;
    finishIfDone(stream, state, true);
  } else if (!error && entries.length === 1 && state.batch?.at(-1).callback === callback) state.batch.push(...entries);
  else tick(report, stream, state, (state.batch = entries), error);
}

function report(stream, state, entries, error) {
  state.batch = null;
  if (!error && state.needDrain && !state.ending && !state.destroyed && !state.length) {
    state.needDrain = false;
    stream.emit("drain");
  }
  for (const { callback } of entries) (state.pendingcb--, callback(error ?? null));
  if (error || state.destroyed) abandon(state);
  if (error) fail(stream, error);
  else finishIfDone(stream, state, true);
}

function writeQueued(stream, state) {
  if (state.isSending || state.writing || state.corked || state.destroyed || !state.constructed) return;
  state.isSending = true;
  while (state.queue.peek() && !state.writing && !state.destroyed) {
    send(stream, state, stream._writev ? state.queue.takeAll() : [state.queue.shift()]);
  }
  state.isSending = false;
}

function abandon(state) {
  if (state.writing) return;
  for (const { callback, size } of state.queue.takeAll()) ((state.length -= size), callback(tooLate(state, "write")));
  for (const callback of state.onFinish.splice(0)) callback(tooLate(state, "end"));
}

const isBusy = (state) => !state.constructed || state.writing || state.isSending || state.queue.peek();
const isDone = (state) => state.ending && !(isBusy(state) || state.finished || state.destroyed || state.errored);

function finishIfDone(stream, state, isLater) {
  if (!isDone(state)) return;
  if (!state.finalCalled) callFinal(stream, Object.assign(state, { finalCalled: true }));
  if (state.pendingcb) return;
  state.pendingcb++;
  const conclude = () => (isDone(state) ? finish(stream, state) : state.pendingcb--);
  if (isLater) tick(conclude);
  else conclude();
}

function callFinal(stream, state) {
  if (!stream._final) return stream.emit("prefinish");
  const done = (error) => {
    if (state.prefinished) return fail(stream, error ?? calledTwice());
    state.prefinished = true;
    if (error) for (const callback of state.onFinish.splice(0)) callback(error);
    if (error) fail(stream, error, state.sync);
    else if (isDone(state)) (stream.emit("prefinish"), tick(finish, stream, state));
  };
  state.pendingcb++;
  state.sync = true;
  attempt(() => stream._final(done), done);
  state.sync = false;
}

function finish(stream, state) {
  state.pendingcb--;
  state.finished = true;
  for (const callback of state.onFinish.splice(0)) callback(null);
  stream.emit("finish");
  if (state.autoDestroy && stream._readableState?.endEmitted !== false) stream.destroy();
}

const callbackIn = (args) => args.find((it) => typeof it === "function");

base.deriveSide(Writable, {
  write(chunk, ...rest) {
    return write(this, this._writableState, chunk, rest[0]?.call ? null : rest[0], callbackIn(rest)) === true;
  },
  end(...args) {
    const [state, callback] = [this._writableState, callbackIn(args)];
    const [chunk, encoding] = args.map((it) => (it === callback ? null : it));
    let error = chunk !== null && chunk !== undefined && write(this, state, chunk, encoding);
    while (state.corked) this.uncork();
    if (!(error instanceof Error)) {
      error =
        state.finished && coded(Error, "ERR_STREAM_ALREADY_FINISHED", "Cannot call end after a stream was finished");
      error ||= state.destroyed ? tooLate({}, "end") : state.errored;
    }
    if (!error && !state.ending) finishIfDone(this, Object.assign(state, { ending: true, ended: true }), true);
    if (callback && (error || state.errored)) tick(callback, error || state.errored);
    else if (callback) state.onFinish.push(callback);
    return this;
  },
  destroy(error, callback) {
    const state = this._writableState;
    if (!state.destroyed && (state.queue.peek() || state.onFinish.length)) tick(abandon, state);
    return base.destroy.call(this, error, callback);
  },
  cork() {
    this._writableState.corked++;
  },
  uncork() {
    if (this._writableState.corked && !--this._writableState.corked) writeQueued(this, this._writableState);
  },
  setDefaultEncoding(encoding) {
    this._writableState.defaultEncoding = require("internal/encodings").named(encoding).name;
    return this;
  },
  _write(chunk, encoding, done) {
    if (!this._writev) throw base.unimplemented("_write");
    this._writev([{ chunk, encoding }], done);
  },
});
base.expose(Writable, "_writableState", {
  writable: (it) => !(it.destroyed || it.errored || it.ending),
  writableAborted: (it) => !!(it.destroyed || it.errored) && !it.finished,
  writableNeedDrain: (it) => it.needDrain && !it.destroyed && !it.ending,
  ...{ writableEnded: (it) => it.ending, writableFinished: (it) => it.finished, writableLength: (it) => it.length },
  ...{ writableCorked: (it) => it.corked, writableObjectMode: (it) => it.objectMode },
  writableHighWaterMark: (it) => it.highWaterMark,
});
// A `Duplex` can have only one parent, which is `Readable`.
host.hide(Writable, Symbol.hasInstance, function (value) {
  const hasSide = this === Writable && value?.[base.LIFE] && value._writableState;
  return !!hasSide || Object.prototype.isPrototypeOf.call(this.prototype, value);
});
