// Building the page. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

const UNSEEN = /(?:(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+/gu;
/** Past this many in one text they are still spelled out, but get no element of their own. */
const MAX_MARKS = 200;
const MAX_TEXT_LENGTH = 64_000;

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} name A tag and its classes, such as `p.note`.
 * @param {Record<string, unknown>} [properties]
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

/** @param {string} characters */
export function spelledOut(characters) {
  const code = (one) => one.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return [...characters].map((one) => `‹U+${code(one)}›`).join("");
}

/**
 * Somebody else's text, with the characters that hide or reorder others spelled out.
 * @param {string} text
 */
export function visible(text) {
  const fragment = new DocumentFragment();
  let done = 0;
  for (const match of [...text.matchAll(UNSEEN)].slice(0, MAX_MARKS)) {
    fragment.append(text.slice(done, match.index), el("span.unseen", {}, spelledOut(match[0])));
    done = match.index + match[0].length;
  }
  fragment.append(text.slice(done).replace(UNSEEN, spelledOut));
  return fragment;
}

/** @param {string} text */
export const oneLine = (text) => visible(text.replaceAll("\n", " ↵ "));

/** @param {string} text */
export function bounded(text) {
  const rest = text.length - MAX_TEXT_LENGTH;
  return visible(rest > 0 ? `${text.slice(0, MAX_TEXT_LENGTH)}\n[${rest} more characters are not shown]` : text);
}

/** @param {...(string | false | null | undefined)} all */
export const facts = (...all) => all.filter(Boolean).map((fact) => el("span", {}, oneLine(fact)));

/** @param {string} text */
export const message = (text) => el("p.message", {}, bounded(text));

/**
 * Shows `text`, or hides the element if there is none. A reader's selection outlasts a call that changes nothing.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  const wanted = visible(text);
  if (element.textContent !== wanted.textContent) element.replaceChildren(wanted);
  element.hidden = !text;
}

/** @param {unknown} error */
export function report(error) {
  if (error.name === "AbortError" || !byId("problem")) return;
  const dismiss = el("button", { onclick: () => byId("problem").replaceChildren() }, "Dismiss");
  byId("problem").replaceChildren(el("span", {}, visible(error.message)), dismiss);
}

/**
 * A button that does one thing at a time, and reports a failure.
 * @param {string} name
 * @param {string} label
 * @param {() => unknown} act
 */
export function action(name, label, act) {
  const button = el(name, { type: "button" }, label);
  button.addEventListener("click", async (event) => {
    // The second half of a double click could land on whatever has moved here since the first.
    if (button.ariaBusy || event.detail > 1) return;
    // A key press has no count of clicks, and goes to the button that has the focus wherever that is.
    if (button.ariaDisabled && event.detail) return;
    button.ariaBusy = "true";
    await Promise.resolve().then(act).catch(report);
    button.ariaBusy = null;
  });
  return button;
}

/** @type {WeakMap<Element, {key: string, content: string}>} */
const shown = new WeakMap();

/**
 * Makes a list show `items`. What has not changed is left alone, so focus and selection outlast an update.
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => HTMLElement} build
 */
export function sync(list, items, keyOf, build) {
  const old = new Map([...list.children].map((child) => [shown.get(child).key, child]));
  let successor;
  const wanted = items.map((item) => {
    const [key, content] = [keyOf(item), JSON.stringify(item)];
    const before = old.get(key);
    if (before && shown.get(before).content === content) return before;
    const child = build(item);
    shown.set(child, { key, content });
    if (before?.contains(document.activeElement)) successor = child;
    return child;
  });
  for (const child of old.values()) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, index) => {
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
  });
  successor?.querySelector("button, a, summary")?.focus({ preventScroll: true });
}

/**
 * Marks one row of a list as the current one, and makes it the list's one stop for Tab.
 * @param {HTMLElement} list
 * @param {string | undefined} value
 */
export function markCurrent(list, value) {
  const rows = [...list.querySelectorAll("button")];
  const current = rows.find((row) => row.value === value);
  const stop = rows.find((row) => row === document.activeElement) ?? current ?? rows[0];
  for (const row of rows) {
    row.ariaCurrent = row === current ? "true" : null;
    row.tabIndex = row === stop ? 0 : -1;
  }
}
