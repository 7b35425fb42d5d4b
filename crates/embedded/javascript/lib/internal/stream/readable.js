// The reading side. `reading` means that `_read` has yet to push, and `sync` that it has yet to return.

const { aborted, coded, lack, nullChunk, wrongChunk } = require("internal/errors");
const { Stream, attempt, fail, tick, ...base } = require("internal/stream/base");

function Readable(options) {
  if (!(this instanceof Readable)) return new Readable(options);
  const state = base.openSide(this, "readable", options, ["read"], () => state.needReadable && readAhead(this, state));
  this._readableState = Object.assign(state, { flowing: null, endEmitted: false, encoding: null, pipes: new Map() });
  state.blockedBy = new Set();
  if (options?.encoding) this.setEncoding(options.encoding);
  base.addAbortSignal(options?.signal, this);
}
module.exports = Readable;

const isWanting = (state) => !state.ended && (state.length < state.highWaterMark || !state.length);

function flow(stream, state) {
  while (state.flowing && stream.read() !== null);
}

function announce(stream, state) {
  if (!state.destroyed && !state.errored && (state.length || state.ended)) {
    stream.emit("readable");
    state.emittedReadable = false;
  }
  state.needReadable ||= !state.flowing && !state.ended && state.length <= state.highWaterMark;
  flow(stream, state);
}

function announceSoon(stream, state) {
  if (!state.emittedReadable) tick(announce, stream, state);
  Object.assign(state, { needReadable: false, emittedReadable: true });
}

function readAhead(stream, state) {
  if (state.readingMore || state.reading || !state.constructed) return;
  state.readingMore = true;
  tick(() => {
    for (let before; before !== state.length && !state.ended && !state.reading; stream.read(0)) {
      if (state.length >= state.highWaterMark && !(state.flowing && !state.length)) break;
      before = state.length;
    }
    state.readingMore = false;
  });
}

function endSoon(stream, state) {
  if (state.endEmitted) return;
  tick(() => {
    if (state.errored || state.closeEmitted || state.endEmitted || state.length) return;
    state.endEmitted = true;
    stream.emit("end");
    const other = stream._writableState;
    if (stream.writable && stream.allowHalfOpen === false) tick(() => stream.writable && stream.end());
    else if (state.autoDestroy && (!other || other.finished)) stream.destroy();
  });
}

function enqueue(state, chunk, where = "push") {
  state.queue[where](chunk);
  state.length += state.objectMode ? 1 : chunk.length;
}

function receiveEnd(stream, state) {
  state.reading = false;
  if (state.ended) return;
  const rest = state.decoder?.end();
  if (rest) enqueue(state, rest);
  state.ended = true;
  if (state.sync) announceSoon(stream, state);
  else announce(stream, Object.assign(state, { needReadable: false, emittedReadable: true }));
}

// `where` is "push" or "unshift".
function receive(stream, where, chunk, encoding) {
  const [state, isNew] = [stream._readableState, where === "push"];
  if (chunk === null) return (receiveEnd(stream, state), false);
  if (!state.objectMode && chunk !== undefined) {
    if (ArrayBuffer.isView(chunk)) chunk = base.asBuffer(chunk);
    else if (typeof chunk !== "string") return (fail(stream, wrongChunk(chunk)), false);
    else if ((encoding ||= state.defaultEncoding) !== state.encoding) chunk = Buffer.from(chunk, encoding);
  }
  const isEmpty = () => !state.objectMode && !chunk?.length;
  if (!isEmpty()) {
    if (isNew && state.ended) fail(stream, coded(Error, "ERR_STREAM_PUSH_AFTER_EOF", "stream.push() after EOF"));
    else if (state.endEmitted)
      fail(stream, coded(Error, "ERR_STREAM_UNSHIFT_AFTER_END_EVENT", "stream.unshift() after end event"));
    if (state.destroyed || state.errored) return false;
    if (state.decoder && Buffer.isBuffer(chunk))
      chunk = isNew ? state.decoder.write(chunk) : chunk.toString(state.encoding);
  }
  if (isNew) state.reading = false;
  if (!isEmpty() && state.flowing && !state.sync && !state.length && stream._events.data) deliver(stream, state, chunk);
  else if (!isEmpty()) {
    enqueue(state, chunk, where);
    if (state.needReadable) announceSoon(stream, state);
  }
  readAhead(stream, state);
  return isWanting(state);
}

function deliver(stream, state, chunk) {
  state.blockedBy.clear();
  state.dataEmitted = true;
  stream.emit("data", chunk);
}

// How much `read(size)` can give now.
function available(state, size) {
  if (size <= 0 || (state.ended && !state.length)) return 0;
  if (state.objectMode) return 1;
  if (Number.isNaN(size)) return state.flowing && state.length ? state.queue.peek().length : state.length;
  return size <= state.length || state.ended ? Math.min(size, state.length) : 0;
}

function take(state, size) {
  if (!size || !state.length) return null;
  state.length -= size;
  if (state.objectMode) return state.queue.shift();
  const parts = [];
  for (let wanted = size; wanted > 0; wanted -= parts.at(-1).length) {
    const chunk = state.queue.shift();
    if (chunk.length > wanted) state.queue.unshift(chunk.slice(wanted));
    parts.push(chunk.length > wanted ? chunk.slice(0, wanted) : chunk);
  }
  return parts.length === 1 ? parts[0] : state.decoder ? parts.join("") : Buffer.concat(parts);
}

function read(given) {
  const [state, size] = [this._readableState, Number.parseInt(given)];
  if (size > state.highWaterMark) state.highWaterMark = 2 ** Math.ceil(Math.log2(size));
  if (size !== 0) state.emittedReadable = false;
  if (size === 0 && state.needReadable && !isWanting(state)) {
    return ((state.length ? announceSoon : endSoon)(this, state), null);
  }
  let count = available(state, size);
  if (!count && state.ended) return (state.length || endSoon(this, state), null);
  const isIdle = state.constructed && !(state.reading || state.ended || state.destroyed || state.errored);
  if (isIdle && (state.needReadable || !state.length || state.length - count < state.highWaterMark)) {
    state.reading = state.sync = true;
    state.needReadable ||= !state.length;
    attempt(() => this._read(state.highWaterMark), fail.bind(null, this));
    state.sync = false;
    if (!state.reading) count = available(state, size);
  }
  const chunk = take(state, count);
  state.needReadable ||= (chunk === null && state.length <= state.highWaterMark) || (!state.length && !state.ended);
  if (!state.length && state.ended && size !== (chunk === null ? 0 : count)) endSoon(this, state);
  if (chunk !== null && !state.errorEmitted && !state.closeEmitted) deliver(this, state, chunk);
  return chunk;
}

// After the last listener for "readable" has gone, the stream flows as the other listeners want.
function reviewListeners(stream, state) {
  state.readableListening = !!stream._events.readable;
  if (state.resumeScheduled && !state.paused) state.flowing = true;
  else if (stream._events.data) stream.resume();
  else if (!state.readableListening) state.flowing = null;
}

function on(name, listener) {
  const state = Stream.prototype.on.call(this, name, listener)._readableState;
  if (name === "data" && state.flowing !== false) this.resume();
  if (name === "readable" && !state.endEmitted && !state.readableListening) {
    Object.assign(state, { readableListening: true, needReadable: true, flowing: false, emittedReadable: false });
    if (state.length) announceSoon(this, state);
    else if (!state.reading) tick(() => this.read(0));
  }
  return this;
}

function off(name, listener) {
  if (name === "readable") tick(reviewListeners, this, this._readableState);
  return Stream.prototype.removeListener.call(this, name, listener);
}

function pipe(target, options) {
  const state = this._readableState;
  const isStandard = host.streams?.includes(target);
  const leave = () => this.unpipe(target);
  const finish = options?.end === false || isStandard ? leave : () => target.end();
  const wait = () => state.pipes.has(target) && state.blockedBy.add(target) && this.pause();
  const abort = (error) => target.destroy(error);
  const forward = (chunk) => attempt(() => target.write(chunk) === false && wait(), abort);
  const drain = () => (state.blockedBy.delete(target), !state.blockedBy.size && this._events.data && this.resume());
  const error = (reason) => (leave(), target.listenerCount("error") || target.emit("error", reason));
  const listeners = Object.entries({ close: leave, finish: leave, drain, error });
  state.pipes.set(target, () => {
    for (const pair of listeners) target.removeListener(...pair);
    this.removeListener("end", finish).removeListener("data", forward);
    if (state.blockedBy.has(target) && target._writableState?.needDrain !== false) drain();
  });
  if (state.endEmitted) tick(finish);
  else this.once("end", finish);
  this.on("data", forward);
  for (const pair of listeners) target[pair[0] === "error" ? "prependListener" : "on"](...pair);
  target.emit("pipe", this);
  if (target.writableNeedDrain) wait();
  else this.resume();
  return target;
}

function unpipe(only) {
  const { pipes } = this._readableState;
  const leaving = [...pipes].filter(([target]) => !only || target === only);
  for (const [target] of leaving) pipes.delete(target);
  if (!only || (leaving.length && !pipes.size)) this.pause();
  for (const [target, detach] of leaving) (detach(), target.emit("unpipe", this));
  return this;
}

async function* iterator(options) {
  // `outcome` becomes an error, or null at a clean end.
  let outcome, wake;
  const alert = () => wake?.();
  this.on("readable", alert);
  const stop = require("internal/stream/pipeline").finished(this, { writable: false }, (error) => {
    outcome = error ?? null;
    alert();
  });
  try {
    for (;;) {
      const chunk = this.destroyed ? null : this.read();
      if (chunk !== null) yield chunk;
      else if (outcome) throw outcome;
      else if (outcome === null) return;
      else await new Promise((resolve) => (wake = resolve));
    }
  } finally {
    const isKept =
      (!outcome && options?.destroyOnReturn === false) || (outcome !== undefined && !this._readableState.autoDestroy);
    if (isKept) (this.off("readable", alert), stop());
    else this.destroy(outcome === null && !this.writable ? null : aborted({}));
  }
}

base.deriveSide(Readable, {
  ...{ read, on, addListener: on, off, removeListener: off, pipe, unpipe, iterator, [Symbol.asyncIterator]: iterator },
  _read() {
    throw base.unimplemented("_read");
  },
  push(chunk, encoding) {
    return receive(this, "push", chunk, encoding);
  },
  unshift(chunk, encoding) {
    return receive(this, "unshift", chunk, encoding);
  },
  setEncoding(encoding) {
    const state = this._readableState;
    state.decoder = new (require("internal/text").StringDecoder)(encoding);
    Object.assign(state, { encoding: state.decoder.encoding, length: 0 });
    const text = state.queue.takeAll().reduce((all, chunk) => all + state.decoder.write(chunk), "");
    if (text) enqueue(state, text);
    return this;
  },
  isPaused() {
    return !!this._readableState.paused || this._readableState.flowing === false;
  },
  pause() {
    const [state, was] = [this._readableState, this._readableState.flowing];
    Object.assign(state, { flowing: false, paused: true });
    if (was !== false) this.emit("pause");
    return this;
  },
  resume() {
    const state = Object.assign(this._readableState, { paused: false });
    if (state.flowing) return this;
    state.flowing = !state.readableListening;
    if (state.resumeScheduled) return this;
    state.resumeScheduled = true;
    tick(() => {
      if (!state.reading) this.read(0);
      state.resumeScheduled = false;
      this.emit("resume");
      flow(this, state);
      if (state.flowing && !state.reading) this.read(0);
    });
    return this;
  },
  toArray() {
    return Array.fromAsync(this);
  },
});
lack(Readable.prototype, "readable", "compose drop every filter find flatMap forEach map reduce some take wrap");
base.expose(Readable, "_readableState", {
  readable: (it) => !(it.destroyed || it.errorEmitted || it.endEmitted),
  readableAborted: (it) => !!(it.destroyed || it.errored) && !it.endEmitted,
  readableDidRead: (it) => !!it.dataEmitted,
  ...{ readableEncoding: (it) => it.encoding, readableEnded: (it) => it.endEmitted, readableLength: (it) => it.length },
  ...{ readableFlowing: (it) => it.flowing, readableObjectMode: (it) => it.objectMode },
  readableHighWaterMark: (it) => it.highWaterMark,
});

Readable.from = (iterable, options) => {
  const isWhole = typeof iterable === "string" || Buffer.isBuffer(iterable);
  const isAsync = !!iterable[Symbol.asyncIterator];
  const source = (isWhole ? [iterable] : iterable)[isAsync ? Symbol.asyncIterator : Symbol.iterator]();
  let isPulling = false;
  async function pull() {
    try {
      for (isPulling = true; isPulling;) {
        const { value, done } = isAsync ? await source.next() : source.next();
        const chunk = !done && value?.then ? await value : value;
        if (!done && chunk === null) throw nullChunk();
        isPulling = (stream.push(done ? null : chunk) || isWhole) && !done;
      }
    } catch (error) {
      stream.destroy(error);
    }
  }
  async function close(error) {
    if (error && source.throw && (await source.throw(error)).done) return await null;
    if (source.return) await (await source.return()).value;
  }
  const _read = () => isPulling || pull();
  const _destroy = (error, done) => close(error).then(() => tick(done, error), tick.bind(null, done));
  const stream = new Readable({ objectMode: true, highWaterMark: isWhole ? 16 : 1, ...options });
  return Object.assign(stream, { _read }, isWhole || { _destroy });
};
