// Streams with both sides.

const { lack, refuse } = require("internal/errors");
const { derive, unimplemented } = require("internal/stream/base");
const Readable = require("internal/stream/readable");
const Writable = require("internal/stream/writable");

function Duplex(options) {
  if (!(this instanceof Duplex)) return new Duplex(options);
  if (options?.readable === false || options?.writable === false) refuse("a Duplex with only one side");
  Readable.call(this, { ...options, signal: null });
  Writable.call(this, options);
  this.allowHalfOpen = options?.allowHalfOpen !== false;
}
derive(Duplex, Readable);
Object.defineProperties(Duplex.prototype, { ...Object.getOwnPropertyDescriptors(Writable.prototype), constructor: {} });
lack(Duplex, "Duplex", "from");

function Transform(options) {
  if (!(this instanceof Transform)) return new Transform(options);
  Duplex.call(this, options);
  this._readableState.sync = false;
  for (const name of ["transform", "flush"]) if (options?.[name]) this[`_${name}`] = options[name];
  this.on("prefinish", () => this._final !== flush && flush.call(this));
}

function flush(done = (error) => error && this.destroy(error)) {
  const end = (error, last) => {
    if (!error && last !== null && last !== undefined) this.push(last);
    if (!error) this.push(null);
    done(error);
  };
  if (this._flush && !this.destroyed) this._flush(end);
  else end();
}

derive(Transform, Duplex, {
  _final: flush,
  _transform() {
    throw unimplemented("_transform");
  },
  // A write stays unfinished while the reading side is full.
  _write(chunk, encoding, done) {
    const [output, before] = [this._readableState, this._readableState.length];
    this._transform(chunk, encoding, (error, result) => {
      if (error) return done(error);
      if (result !== null && result !== undefined) this.push(result);
      if (output.ended) process.nextTick(done);
      else if (this._writableState.ended || output.length === before || output.length < output.highWaterMark) done();
      else output.onRoom = done;
    });
  },
  _read() {
    const { onRoom } = this._readableState;
    this._readableState.onRoom = null;
    onRoom?.();
  },
});

function PassThrough(options) {
  if (!(this instanceof PassThrough)) return new PassThrough(options);
  Transform.call(this, options);
}
derive(PassThrough, Transform, { _transform: (chunk, encoding, done) => done(null, chunk) });

module.exports = { Duplex, PassThrough, Transform };
