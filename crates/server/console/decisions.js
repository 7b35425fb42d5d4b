// Buttons that decide something. One that has just appeared or moved ignores a click, which was meant for whatever
// was there before.

import { NoAnswer } from "./api.js";
import { isAnswering } from "./connection.js";
import { action } from "./dom.js";

const ARMING_MS = 700;

/** @type {WeakMap<Element, {position: string, timer?: number}>} */
const known = new WeakMap();

/**
 * @param {string} name
 * @param {string} label
 * @param {() => unknown} act
 */
export function decision(name, label, act) {
  // A server that hangs would carry it out at some unknown time.
  const button = action(`${name}.decision`, label, () => (isAnswering ? act() : Promise.reject(new NoAnswer())));
  known.set(button, { position: "" });
  return button;
}

/** @param {boolean} byReader Whether a move is the reader's own doing. */
function measure(byReader) {
  for (const button of document.querySelectorAll(".decision")) {
    const [{ x, y }, state] = [button.getBoundingClientRect(), known.get(button)];
    const before = state.position;
    state.position = `${Math.round(x)} ${Math.round(y)}`;
    if (byReader || state.position === before) continue;
    button.ariaDisabled = "true";
    clearTimeout(state.timer);
    state.timer = setTimeout(() => (button.ariaDisabled = null), ARMING_MS);
  }
}

export function watchDecisions() {
  const attributeFilter = ["hidden", "open", "aria-expanded", "data-view"];
  new MutationObserver(() => measure(false)).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter,
  });
  for (const type of ["scroll", "resize"]) addEventListener(type, () => measure(true), { capture: true });
}
