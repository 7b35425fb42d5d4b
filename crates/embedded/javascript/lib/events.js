const { aborted, coded, expect, lack, refuseOptions } = require("internal/errors");

// A plain function, because older packages call it on objects of their own.
function EventEmitter(options) {
  for (const it of [options, EventEmitter]) refuseOptions("EventEmitter", it, ["captureRejections"]);
  table(this);
}
module.exports = EventEmitter;

function table(emitter) {
  if (!Object.hasOwn(emitter, "_events")) emitter._events = Object.create(null);
  return emitter._events;
}

// Lists are replaced and never changed, so an `emit` in progress is not disturbed.
function add(emitter, name, listener, atFront) {
  expect("function", "listener", listener);
  const events = table(emitter);
  if (events.newListener) emitter.emit("newListener", name, listener.listener ?? listener);
  events[name] = atFront ? [listener, ...(events[name] ?? [])] : [...(events[name] ?? []), listener];
  return emitter;
}

function oneShot(emitter, name, listener) {
  let hasFired = false;
  function wrapper(...args) {
    if (hasFired) return;
    hasFired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  }
  wrapper.listener = expect("function", "listener", listener);
  return wrapper;
}

const methods = Object.assign(EventEmitter.prototype, {
  on(name, listener) {
    return add(this, name, listener, false);
  },
  prependListener(name, listener) {
    return add(this, name, listener, true);
  },
  once(name, listener) {
    return this.on(name, oneShot(this, name, listener));
  },
  prependOnceListener(name, listener) {
    return this.prependListener(name, oneShot(this, name, listener));
  },
  removeListener(name, listener) {
    const events = table(this);
    const index = events[name]?.findLastIndex((it) => it === listener || it.listener === listener) ?? -1;
    if (index < 0) return this;
    events[name] = events[name].toSpliced(index, 1);
    if (!events[name].length) delete events[name];
    if (events.removeListener) this.emit("removeListener", name, listener.listener ?? listener);
    return this;
  },
  removeAllListeners(...names) {
    for (const name of names.length ? names : this.eventNames()) {
      for (const listener of this.rawListeners(name).reverse()) this.removeListener(name, listener);
    }
    return this;
  },
  emit(name, ...args) {
    const listeners = table(this)[name];
    if (!listeners && name === "error") {
      if (args[0] instanceof Error) throw args[0];
      throw coded(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${require("internal/inspect").inspect(args[0])})`);
    }
    for (const listener of listeners ?? []) listener.apply(this, args);
    return !!listeners;
  },
  rawListeners(name) {
    return [...(table(this)[name] ?? [])];
  },
  listeners(name) {
    return this.rawListeners(name).map((it) => it.listener ?? it);
  },
  listenerCount(name, listener) {
    return this.listeners(name).filter((it) => !listener || it === listener).length;
  },
  eventNames() {
    return Reflect.ownKeys(table(this));
  },
  setMaxListeners(count) {
    this._maxListeners = count;
    return this;
  },
  getMaxListeners() {
    return this._maxListeners ?? EventEmitter.defaultMaxListeners;
  },
});
methods.addListener = methods.on;
methods.off = methods.removeListener;

// Calls back on the event, or with an error. Returns the function that stops listening.
function subscribe(emitter, name, signal, onEvent, onError) {
  if (signal?.aborted) throw aborted(signal);
  const abort = () => onError(aborted(signal));
  const [on, off] = emitter.on ? ["on", "off"] : ["addEventListener", "removeEventListener"];
  const pairs = Object.entries({ error: onError }).filter(() => name !== "error" && emitter.on);
  pairs.push([name, onEvent]);
  for (const pair of pairs) emitter[on](...pair);
  signal?.addEventListener("abort", abort);
  return () => {
    for (const pair of pairs) emitter[off](...pair);
    signal?.removeEventListener("abort", abort);
  };
}

function once(emitter, name, { signal } = {}) {
  return new Promise((resolve, reject) => {
    const ending = (settle) => (value) => {
      stop();
      settle(value);
    };
    const stop = subscribe(emitter, name, signal, (...args) => ending(resolve)(args), ending(reject));
  });
}

function on(emitter, name, { signal, close = [] } = {}) {
  let [waiting, ending, wake] = [[], null, null];
  const end = (how) => {
    ending ??= how;
    wake?.();
  };
  const receive = (...args) => {
    waiting.push(args);
    wake?.();
  };
  const stop = subscribe(emitter, name, signal, receive, (error) => end({ error }));
  for (const it of close) emitter.once(it, () => end({}));
  return (async function* () {
    try {
      while (waiting.length || !ending) {
        if (!waiting.length) await new Promise((resolve) => (wake = resolve));
        yield* waiting.splice(0);
      }
      if ("error" in ending) throw ending.error;
    } finally {
      stop();
    }
  })();
}

Object.assign(EventEmitter, { EventEmitter, once, on, defaultMaxListeners: 10, setMaxListeners() {} });
EventEmitter.captureRejectionSymbol = Symbol.for("nodejs.rejection");
EventEmitter.listenerCount = (emitter, name) => emitter.listenerCount(name);
lack(EventEmitter, "events", "EventEmitterAsyncResource addAbortListener errorMonitor. getEventListeners");
lack(EventEmitter, "events", "getMaxListeners init");
