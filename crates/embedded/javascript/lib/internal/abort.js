// `AbortController`, and the flat `EventTarget` under it.

const { lack, refuse } = require("internal/errors");

class Event {
  defaultPrevented = false;

  constructor(type, { cancelable = false } = {}) {
    Object.assign(this, { type, cancelable });
  }

  preventDefault() {
    this.defaultPrevented = this.cancelable;
  }
}

lack(Event.prototype, "Event", "composedPath stopImmediatePropagation stopPropagation");

class EventTarget {
  #listeners = [];

  addEventListener(type, listener, options) {
    if (this.#listeners.some((it) => it.type === type && it.listener === listener)) return;
    this.#listeners.push({ type, listener, once: options?.once, signal: options?.signal });
  }

  removeEventListener(type, listener) {
    this.#listeners = this.#listeners.filter((it) => it.type !== type || it.listener !== listener);
  }

  dispatchEvent(event) {
    event.target = this;
    for (const entry of this.#listeners.filter((it) => it.type === event.type)) {
      const { type, listener, once, signal } = entry;
      if (signal?.aborted || !this.#listeners.includes(entry)) continue;
      if (once) this.removeEventListener(type, listener);
      if (listener.handleEvent) listener.handleEvent(event);
      else listener.call(this, event);
    }
    return !event.defaultPrevented;
  }
}

function abort(signal, reason = new DOMException("This operation was aborted", "AbortError")) {
  if (signal.aborted) return signal;
  Object.assign(signal, { aborted: true, reason });
  const event = new Event("abort");
  signal.onabort?.(event);
  signal.dispatchEvent(event);
  return signal;
}

class AbortSignal extends EventTarget {
  aborted = false;

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  static abort = (reason) => abort(new AbortSignal(), reason);

  static any = () => refuse("AbortSignal.any");

  static timeout(delay) {
    const signal = new AbortSignal();
    const expire = () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    require("timers").setTimeout(expire, delay).unref();
    return signal;
  }
}

class AbortController {
  signal = new AbortSignal();

  abort(reason) {
    abort(this.signal, reason);
  }
}

module.exports = { AbortController, AbortSignal, Event, EventTarget };
