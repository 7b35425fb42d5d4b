// What the two sides of a stream share: setting up, failing and closing.
// Streams are plain functions, because older packages call them on objects of their own.

const EventEmitter = require("events");
const { aborted, coded, expectInteger, lack } = require("internal/errors");
const { ticks } = require("internal/loop");

const tick = (task, ...args) => void ticks.push(() => task(...args));
const unimplemented = (name) => coded(Error, "ERR_METHOD_NOT_IMPLEMENTED", `The ${name}() method is not implemented`);
const calledTwice = () => coded(Error, "ERR_MULTIPLE_CALLBACK", "Callback called multiple times");
const asBuffer = (view) => (Buffer.isBuffer(view) ? view : Buffer.from(view.buffer, view.byteOffset, view.byteLength));
const [LIFE, CONSTRUCTED] = [Symbol("life"), Symbol("constructed")];
const UNHARMED = { destroyed: false, closed: false, errored: null, errorEmitted: false, closeEmitted: false };

// An array's `shift` takes time in proportion to its length.
class Queue {
  items = new Map();
  first = 0;
  push = (item) => this.items.set(this.first + this.items.size, item);
  unshift = (item) => this.items.set(--this.first, item);
  peek = () => this.items.get(this.first);
  shift = (item = this.peek()) => (this.items.delete(this.first++), item);
  takeAll = () => Array.from({ length: this.items.size }, () => this.shift());
}

function Stream(options) {
  EventEmitter.call(this, options);
}

function derive(Type, Parent, own) {
  Object.setPrototypeOf(Type, Parent);
  Object.setPrototypeOf(Type.prototype, Parent.prototype);
  Object.assign(Type.prototype, own);
}

// Each getter is given the stream's `key`. Older packages assign to these names, which then hides the getter.
function expose(Type, key, getters) {
  for (const [name, read] of Object.entries(getters)) {
    const get = function () {
      return this[key] && read(this[key]);
    };
    const set = function (value) {
      if (name !== "destroyed") host.hide(this, name, value);
      else if (this[key]) this[key].destroyed = value;
    };
    Object.defineProperty(Type.prototype, name, { get, set, configurable: true });
  }
}

// Returns the state of one `side`. It inherits what both share, since packages look for that on either.
function openSide(stream, side, given, methods, onConstructed) {
  const options = given ?? {};
  for (const name of [...methods, "construct", "destroy"]) if (options[name]?.call) stream[`_${name}`] = options[name];
  if (!Object.hasOwn(stream, LIFE)) {
    Stream.call(stream, options);
    const choices = { autoDestroy: options.autoDestroy !== false, emitClose: options.emitClose !== false };
    host.hide(stream, LIFE, { ...UNHARMED, ...choices, constructed: !stream._construct });
    if (stream._construct) tick(attempt, (done) => stream._construct(done), tick.bind(null, constructed, stream));
  }
  if (stream._construct) stream.once(CONSTRUCTED, onConstructed);
  const objectMode = !!(options.objectMode || options[`${side}ObjectMode`]);
  const mark = options.highWaterMark ?? options[`${side}HighWaterMark`] ?? (objectMode ? 16 : 65536);
  const highWaterMark = mark === Infinity ? mark : expectInteger("highWaterMark", mark, 0, 2 ** 53);
  const state = { __proto__: stream[LIFE], objectMode, highWaterMark, queue: new Queue(), length: 0, sync: true };
  return Object.assign(state, { ended: false, defaultEncoding: options.defaultEncoding ?? "utf8" });
}

// Calls `act` with a callback, which also hears of what it throws.
function attempt(act, done) {
  try {
    act(done);
  } catch (error) {
    done(error);
  }
}

function constructed(stream, error) {
  const life = stream[LIFE];
  if (life.constructed) return fail(stream, error ?? calledTwice());
  life.constructed = true;
  if (life.destroyed) life.destroyLater(error);
  else if (error) fail(stream, error, true);
  else stream.emit(CONSTRUCTED);
}

function emitError(stream, error) {
  if (stream[LIFE].errorEmitted) return;
  stream[LIFE].errorEmitted = true;
  stream.emit("error", error);
}

function fail(stream, error, isLater) {
  const life = stream[LIFE];
  if (life.destroyed) return;
  if (life.autoDestroy) return void stream.destroy(error);
  life.errored ??= error;
  if (isLater) tick(emitError, stream, error);
  else emitError(stream, error);
}

function destroy(reason, callback) {
  const life = this[LIFE];
  if (life.destroyed) return (callback?.(), this);
  Object.assign(life, { destroyed: true, errored: life.errored ?? (reason || null) });
  const close = (error) => {
    if (life.closed) return;
    Object.assign(life, { closed: true, errored: life.errored ?? (error || null) });
    callback?.(error);
    tick(() => {
      if (error) emitError(this, error);
      life.closeEmitted = true;
      if (life.emitClose) this.emit("close");
    });
  };
  life.destroyLater = (error) => attempt((done) => this._destroy(reason || error || null, done), close);
  if (life.constructed) life.destroyLater();
  return this;
}

// What `Readable` and `Writable` both have. Other packages derive streams with a state of their own from `Stream`.
function deriveSide(Type, own) {
  derive(Type, Stream, { destroy, _destroy: (error, done) => done(error), ...own });
  expose(Type, LIFE, { destroyed: (it) => it.destroyed, closed: (it) => it.closed, errored: (it) => it.errored });
  lack(Type, Type.name, "fromWeb toWeb wrap");
}

function addAbortSignal(signal, stream) {
  const abort = () => stream.destroy(aborted(signal));
  if (signal?.aborted) abort();
  else signal?.addEventListener("abort", abort);
  return stream;
}

derive(Stream, EventEmitter);
lack(Stream.prototype, "Stream", "pipe");

Object.assign(exports, { LIFE, Stream, UNHARMED, addAbortSignal, attempt, calledTwice, derive, deriveSide, destroy });
Object.assign(exports, { asBuffer, expose, fail, openSide, tick, unimplemented });
