// Builds random streams from seeds, and prints every event of each in order, one seed to a line.

import { PassThrough, Readable, Transform, Writable, finished, pipeline, promises } from "node:stream";

const SEEDS = 2000;
let state, events;

const below = (limit) => ((state = (Math.imul(state, 1103515245) + 12345) >>> 0) >>> 12) % limit;
const pick = (...choices) => choices[below(choices.length)];
const log = (...parts) => events.push(parts.map((it) => it?.code ?? String(it)).join(" "));
const logger = (name) => log.bind(null, name);
const now = (task) => task();
const someTime = () => pick(now, now, process.nextTick, queueMicrotask, setImmediate);

// Gives a function that now and then returns an error, at one of its first calls.
function someFailure(name) {
  let left = below(8) ? Infinity : below(3);
  return () => (left-- === 0 ? new Error(name) : null);
}

function watch(name, stream) {
  const names = ["end", "finish", "close", "drain", "pause", "resume", "pipe", "unpipe", "prefinish"];
  for (const event of names) stream.on(event, () => log(name, event));
  return stream.on("error", logger(`${name} error`));
}

function someOptions(objectMode) {
  const construct = below(8) ? undefined : someTime();
  return { objectMode, highWaterMark: pick(undefined, 1, 2, 4), autoDestroy: below(10) > 0, construct };
}

function source(objectMode) {
  const [later, failure, chunks] = [someTime(), someFailure("source"), ["a", "bb", "ccc", "d"].slice(below(5))];
  async function* generate() {
    for (const chunk of chunks) yield chunk;
  }
  if (!below(5)) return watch("source", Readable.from(pick(chunks, generate(), "whole")));
  function read() {
    log("read");
    later(() => {
      const error = failure();
      if (error) this.destroy(error);
      else log("push", this.push(chunks.shift() ?? null));
    });
  }
  return watch("source", new Readable({ ...someOptions(objectMode), read }));
}

function sink(objectMode) {
  const [later, failure] = [someTime(), someFailure("sink")];
  function step(name, done) {
    log(name);
    later(() => done(failure()));
  }
  const write = (chunk, encoding, done) => step(`write ${chunk}`, done);
  const writev = below(4) ? undefined : (all, done) => step(`writev ${all.length}`, done);
  const final = below(3) ? undefined : (done) => step("final", done);
  return watch("sink", new Writable({ ...someOptions(objectMode), write, writev, final }));
}

function middle(objectMode) {
  const [later, failure, options] = [someTime(), someFailure("middle"), someOptions(objectMode)];
  const transform = (chunk, encoding, done) => later(() => done(failure(), `<${chunk}>`));
  const flush = below(2) ? undefined : (done) => later(() => done(null, "!"));
  return watch("middle", below(3) ? new Transform({ ...options, transform, flush }) : new PassThrough(options));
}

function consume(stream) {
  const [later, size] = [someTime(), pick(undefined, 1, 2)];
  function readAll() {
    for (let chunk; (chunk = stream.read(size)) !== null;) log("got", chunk);
  }
  function takeSlowly(chunk) {
    log("data", chunk);
    stream.pause();
    later(() => stream.resume());
  }
  async function iterate(left) {
    for await (const chunk of stream) {
      log("next", chunk);
      if (!left--) break;
    }
  }
  pick(
    () => stream.on("data", logger("data")),
    () => stream.on("data", takeSlowly),
    () => stream.on("readable", readAll),
    () => iterate(below(5)).then(logger("iterated"), logger("thrown")),
  )();
  return stream;
}

function produce(stream) {
  const write = () => log("room", stream.write("ab", pick(undefined, logger("written"))));
  const steps = Array.from({ length: below(6) }, () => pick(write, write, write, "cork", "uncork"));
  steps.push(pick("end", "end", "destroy", () => stream.end("z", logger("ended"))));
  const later = someTime();
  (function next() {
    const step = steps.shift();
    if (typeof step === "string") stream[step]();
    else step?.();
    if (step) later(next);
  })();
  return stream;
}

async function* double(chunks) {
  for await (const chunk of chunks) yield `${chunk}${chunk}`;
}

const SCENES = [
  (mode) => finished(consume(source(mode)), logger("finished")),
  (mode) => finished(produce(sink(mode)), logger("finished")),
  (mode) => finished(produce(consume(middle(mode))), logger("finished")),
  (mode) => source(mode).pipe(middle(mode)).pipe(sink(mode)),
  (mode, from = source(mode)) => [sink(mode), sink(mode)].forEach((it) => from.pipe(it)),
  (mode) => pipeline(source(mode), middle(mode), sink(mode), logger("piped")),
  (mode) => promises.pipeline(source(mode), double, sink(mode)).then(logger("piped"), logger("thrown")),
];

for (let seed = 1; seed <= SEEDS; seed++) {
  [state, events] = [seed * 7919, []];
  setImmediate(() => pick(...SCENES)(pick(true, false)));
  for (let quiet = 0; quiet < 4;) {
    const before = events.length;
    await new Promise(setImmediate);
    quiet = events.length === before ? quiet + 1 : 0;
  }
  console.log(`${seed}: ${events.join(", ")}`);
}
