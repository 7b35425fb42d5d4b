// Where the reader is. It lives in the address, so a reload, Back and Forward all lead to the same view.

const DEFAULTS = { session: "", kind: "all", search: "", entry: "", tab: "", changes: "" };

/**
 * `changes` is the session whose changes are open. `cursors` lead to each page of the timeline after the first.
 * @type {typeof DEFAULTS & {cursors: string[]}}
 */
export const place = { ...DEFAULTS, cursors: [] };

/** @type {{fields: string[], react: () => void}[]} */
const watchers = [];

export function readAddress() {
  const [before, query] = [{ ...place }, new URLSearchParams(location.search)];
  for (const [field, usual] of Object.entries(DEFAULTS)) place[field] = query.get(field) ?? usual;
  place.cursors = history.state?.cursors ?? [];
  const hasChanged = (field) => String(place[field]) !== String(before[field]);
  for (const { fields, react } of watchers) if (fields.some(hasChanged)) react();
}

/**
 * @param {Partial<typeof place>} change
 * @param {"pushState" | "replaceState"} [how] A step too small to go back to, such as one more letter, replaces.
 */
export function go(change, how = "pushState") {
  if (Object.entries(change).every(([field, value]) => String(place[field]) === String(value))) return;
  const { cursors, ...fields } = { ...place, ...change };
  const query = String(
    new URLSearchParams(Object.entries(fields).filter(([field, value]) => value !== DEFAULTS[field])),
  );
  history[how]({ cursors }, "", location.pathname + (query && `?${query}`));
  readAddress();
}

/** @param {string} entry Its id, or empty to close the details. */
export const openEntry = (entry) => go({ entry, tab: "", changes: "" });

/**
 * @param {string[]} fields
 * @param {() => void} react
 */
export const onMove = (fields, react) => watchers.push({ fields, react });
