// The keyboard. No shortcut answers an approval or stops a job.

import { byId } from "./dom.js";
import { openEntry } from "./place.js";
import { setMenu } from "./sidebar.js";

/** @type {Record<string, (index: number, count: number) => number>} */
const MOVES = { ArrowDown: (at) => at + 1, ArrowUp: (at) => at - 1, Home: () => 0, End: (_, count) => count - 1 };

const focusTimeline = () => (byId("timeline").querySelector('[tabindex="0"]') ?? byId("scope")).focus();

/**
 * @param {string} key
 * @param {HTMLElement} target
 * @returns {boolean} Whether the key was one of ours.
 */
function press(key, target) {
  const list = target.closest("[data-arrows]");
  const isTyping = target.matches('input[type="search"]');
  if (list && key in MOVES) {
    const rows = [...list.querySelectorAll("button")];
    const next = rows[MOVES[key](rows.indexOf(target), rows.length)] ?? target;
    for (const row of rows) row.tabIndex = row === next ? 0 : -1;
    next.focus();
  } else if (key === "ArrowDown" && target.matches("body, #search, #scope")) {
    focusTimeline();
  } else if (key === "/" && !isTyping) {
    byId("search").focus();
  } else if (key === "Escape" && byId("menu").ariaExpanded === "true") {
    setMenu(false);
    byId("menu").focus();
  } else if (key === "Escape" && !isTyping && byId("app").dataset.view === "detail") {
    openEntry("");
  } else {
    return false;
  }
  return true;
}

export function startKeys() {
  byId("skip").addEventListener("click", focusTimeline);
  document.addEventListener("keydown", (event) => {
    const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (isPlain && byId("preview")?.open === false && press(event.key, event.target)) event.preventDefault();
  });
}
