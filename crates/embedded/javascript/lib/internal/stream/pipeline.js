// `finished` and `pipeline`.

const { aborted, coded, expect, refuse } = require("internal/errors");
const { tick } = require("internal/stream/base");

const PREMATURE = "ERR_STREAM_PREMATURE_CLOSE";
const premature = () => coded(Error, PREMATURE, "Premature close");
const canRead = (it) => !!(it?.pipe && it.on && (!it._writableState || it._readableState));
const canWrite = (it) => !!(it?.write && it.on);
const isOnlyEffect = (error) => error.code === PREMATURE || error.name === "AbortError";

// Returns the function that removes its listeners.
function finished(stream, ...rest) {
  let callback = expect("function", "callback", rest.pop());
  const { readable = canRead(stream), writable = canWrite(stream), signal, error: hearsErrors } = rest[0] ?? {};
  const [input, output] = [stream._readableState, stream._writableState];
  const state = output ?? input ?? refuse("waiting for a stream that is not one of Node's");
  const isSpent = (side) => !!side?.ended && !side.length && !side.errored;
  let [hasEnded, hasFinished] = [isSpent(input), isSpent(output) || output?.finished];
  const isWhole = readable === canRead(stream) && writable === canWrite(stream);
  const willClose = isWhole && state.autoDestroy && state.emitClose && state.closed === false;
  const done = (...outcome) => {
    const first = callback;
    callback = null;
    first?.apply(stream, outcome);
  };
  const settle = () => (state.errored ? done(state.errored) : done());
  const isAllOver = () => (hasEnded || !readable) && (hasFinished || !writable);
  function progress(name) {
    if (name === "end") hasEnded = true;
    else hasFinished = true;
    if (isAllOver() && (!willClose || stream.destroyed)) done();
  }
  function close() {
    hasEnded ||= !input || isSpent(input);
    hasFinished ||= isSpent(output);
    return state.errored || isAllOver() ? settle() : done(premature());
  }
  const listeners = Object.entries({ end: () => progress("end"), finish: () => progress("finish"), close });
  if (hearsErrors !== false) listeners.push(["error", done]);
  for (const pair of listeners) stream.on(...pair);
  const isOver = readable
    ? !writable && (hasEnded || !stream.readable)
    : (hasFinished || !stream.writable) && !output?.pendingcb;
  if (state.closed) tick(close);
  else if (!willClose && (state.errorEmitted || isOver)) tick(settle);
  if (signal?.aborted) tick(done, aborted(signal));
  signal?.addEventListener("abort", () => done(aborted(signal)));
  return () => void ((callback = null), listeners.forEach((pair) => stream.removeListener(...pair)));
}

// Writes what `source` yields.
async function pump(source, target, ends) {
  let failure, wake;
  function alert(error) {
    failure ??= error;
    wake?.();
  }
  const nextAlert = (resolve, reject) => (wake = () => (failure ? reject(failure) : resolve()));
  const wait = () => (failure ? Promise.reject(failure) : new Promise(nextAlert));
  target.on("drain", alert);
  const stop = finished(target, { readable: false }, alert);
  try {
    if (target.writableNeedDrain) await wait();
    for await (const chunk of source) if (!target.write(chunk)) await wait();
    if (ends) target.end();
    if (ends) await wait();
  } finally {
    target.off("drain", alert);
    stop();
  }
}

function connect(stages, callback, { signal, end = true } = {}) {
  if (stages.length < 2) throw coded(TypeError, "ERR_MISSING_ARGS", 'The "streams" argument must be specified');
  const [controller, unfinished] = [new AbortController(), new Set()];
  let [owed, failure, value, source] = [0];
  function settle(error, isLast) {
    if (error && (!failure || isOnlyEffect(failure))) failure = error;
    if (!failure && !isLast) return;
    const cause = failure ?? coded(Error, "ERR_STREAM_DESTROYED", "Cannot call pipe after a stream was destroyed");
    for (const stream of unfinished) (unfinished.delete(stream), stream.destroy(cause));
    controller.abort();
    if (isLast) tick(callback, failure, value);
  }
  // Each call gives a callback that the pipeline waits for.
  const owe = () => (owed++, (error) => settle(error, --owed === 0));
  const awaiting = (promise, paid = owe()) => promise.then(() => paid(), paid);
  stages.forEach((stage, index) => {
    const isLast = index === stages.length - 1;
    const ends = !isLast || end;
    if (typeof stage === "function") {
      const input = canRead(source) ? source[Symbol.asyncIterator]() : source;
      source = stage(...(index ? [input] : []), { signal: controller.signal });
      if (isLast && !source?.then) refuse("a pipeline that ends in a generator");
      if (isLast) awaiting(source.then((result) => (value = result)));
      return;
    }
    if (stage.on && ends) {
      unfinished.add(stage);
      stage.on("close", () => unfinished.delete(stage));
      finished(stage, { readable: !isLast, writable: index > 0 }, (error) => error || unfinished.delete(stage));
    }
    stage.on?.("error", (error) => isOnlyEffect(error) || settle(error));
    if (index && (stage.closed || stage.destroyed))
      throw coded(Error, "ERR_STREAM_UNABLE_TO_PIPE", "Cannot pipe to a closed or destroyed stream");
    if (index && !canRead(source)) awaiting(pump(source, stage, ends));
    else if (index) {
      let hasEnded = false;
      const close = () => ((hasEnded = true), stage.end());
      stage.on("close", () => hasEnded || settle(premature()));
      source.pipe(stage, { end: false });
      if (ends && source.readableEnded) tick(close);
      else if (ends) source.once("end", close);
      finished(source, { readable: true, writable: false }, owe());
      if (ends) finished(stage, { readable: false, writable: true }, owe());
    }
    source = stage;
  });
  if (signal?.aborted) tick(settle, aborted(signal));
  signal?.addEventListener("abort", () => settle(aborted(signal)));
  return stages.at(-1);
}

const stagesIn = (args) => (args.length === 1 && Array.isArray(args[0]) ? args[0] : args);
const promised = (start) =>
  new Promise((resolve, reject) => start((error, value) => (error ? reject(error) : resolve(value))));
const isOptions = (it) => typeof it === "object" && !it.on && !it[Symbol.iterator] && !it[Symbol.asyncIterator];

exports.finished = finished;
exports.pipeline = (...args) => connect(stagesIn(args.slice(0, -1)), expect("function", "callback", args.at(-1)));
exports.promises = {
  finished: (stream, options) => promised((done) => finished(stream, options, done)),
  pipeline(...args) {
    const options = isOptions(args.at(-1)) ? args.pop() : {};
    return promised((done) => connect(stagesIn(args), done, options));
  },
};
for (const name in exports.promises) exports[name][Symbol.for("nodejs.util.promisify.custom")] = exports.promises[name];
