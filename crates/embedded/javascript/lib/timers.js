const { expect } = require("internal/errors");
const Heap = require("internal/heap");
const loop = require("internal/loop");

const clock = performance.now.bind(performance);
const MAX_DELAY = 2 ** 31 - 1;
// Timers set within this many milliseconds are ordered by their delays alone, as they would be by a faster engine.
const SAME_MOMENT = 10;

const timeouts = new Heap();
const immediates = new Set();
const byId = new Map();
let [lastId, holding, turnStart] = [0, 0, undefined];

class Handle {
  #referenced = true;
  #queue = null;

  constructor(callback, args) {
    host.hide(this, "run", expect("function", "callback", callback).bind(this, ...args));
  }

  moveTo(queue) {
    holding += this.#referenced * (!!queue - !!this.#queue);
    this.#queue?.delete(this);
    this.#queue = queue?.add(this);
    return this;
  }

  #reference(referenced) {
    if (this.#queue) holding += referenced - this.#referenced;
    this.#referenced = referenced;
    return this;
  }

  ref() {
    return this.#reference(true);
  }

  unref() {
    return this.#reference(false);
  }

  hasRef() {
    return this.#referenced;
  }
}

class Immediate extends Handle {}

class Timeout extends Handle {
  constructor(callback, delay, args, repeats) {
    super(callback, args);
    Object.assign(this, { delay: delay >= 1 && delay <= MAX_DELAY ? Math.trunc(delay) : 1, repeats, id: ++lastId });
    this.refresh();
  }

  refresh() {
    if (this.closed) return this;
    const now = clock();
    if (turnStart === undefined || now - turnStart > SAME_MOMENT) turnStart = now;
    this.rank = turnStart + this.delay;
    this.due = now + this.delay;
    return this.moveTo(timeouts);
  }

  close() {
    this.closed = true;
    byId.delete(this.id);
    return this.moveTo(null);
  }

  [Symbol.toPrimitive]() {
    byId.set(this.id, this);
    return this.id;
  }
}

loop.timers = {
  isAlive: () => holding > 0,
  delay() {
    turnStart = undefined;
    const next = timeouts.first;
    return immediates.size ? 0 : next && Math.max(next.due - clock(), 0);
  },
  runDue(settle) {
    // Starting up takes Node longer than the shortest timer, which therefore precedes the first immediates.
    const now = clock() + (this.hasRun ? 0 : 1);
    this.hasRun = true;
    const last = lastId;
    for (let timer; (timer = timeouts.first) && timer.due <= now && timer.id <= last; settle()) {
      turnStart = undefined;
      if (timer.repeats) timer.refresh();
      else timer.moveTo(null);
      timer.run();
    }
  },
  runImmediates(settle) {
    for (const immediate of [...immediates]) {
      if (!immediates.has(immediate)) continue;
      immediate.moveTo(null).run();
      settle();
    }
    turnStart = undefined;
  },
};

exports.setTimeout = (callback, delay, ...args) => new Timeout(callback, +delay, args, false);
exports.setInterval = (callback, delay, ...args) => new Timeout(callback, +delay, args, true);
exports.setImmediate = (callback, ...args) => new Immediate(callback, args).moveTo(immediates);
exports.clearTimeout = (timer) => void (timer instanceof Timeout ? timer : byId.get(+timer))?.close();
exports.clearInterval = exports.clearTimeout;
exports.clearImmediate = (immediate) => void immediate?.moveTo?.(null);

for (const name of ["setTimeout", "setImmediate"]) {
  host.lazy(exports[name], Symbol.for("nodejs.util.promisify.custom"), () => require("timers/promises")[name]);
}
host.lazy(exports, "promises", () => require("timers/promises"));
