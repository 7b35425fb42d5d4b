// The parts that the sidebar's lists are made of.

import { byId, el, oneLine, sync } from "./dom.js";

const MAX_SHOWN = 50;

/**
 * A section of the sidebar, which is hidden while it is empty.
 * @template T
 * @param {string} id
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} build
 */
export function showSection(id, items, build) {
  byId(id).parentElement.hidden = !items.length;
  const shown = items.length > MAX_SHOWN ? [...items.slice(0, MAX_SHOWN), items.length - MAX_SHOWN] : items;
  const orRest = (item) => (typeof item === "number" ? el("li.note", {}, `and ${item} more`) : build(item));
  sync(byId(id), shown, (item) => JSON.stringify(item), orRest);
}

/**
 * @param {Node | string} title
 * @param {(string | false | undefined)[]} notes
 * @param {...(HTMLElement | false | undefined)} buttons
 */
export function sectionItem(title, notes, ...buttons) {
  const name = typeof title === "string" ? el("span.name", { title }, oneLine(title)) : title;
  const note = el("span.note", {}, oneLine(notes.filter(Boolean).join(" · ")));
  return el("li.service", {}, name, note, buttons.some(Boolean) && el("div.tools", {}, ...buttons));
}
