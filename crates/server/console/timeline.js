// One page of the timeline. The server does the searching, so the page never holds more.

import { call, Refusal } from "./api.js";
import { showEntry, showNothing } from "./detail.js";
import { byId, el, markCurrent, oneLine, report, sync } from "./dom.js";
import { actionName, clock, duration, outcome, sessionName } from "./format.js";

const TYPING_PAUSE_MS = 150;

/** @type {{session_id?: string, kind: string, search: string}} */
const filter = { kind: "all", search: "" };
/** @type {string[]} The cursor of each page after the first, up to the one shown. */
let cursors = [];
/** @type {string | undefined} */
let nextCursor;
/** @type {string | undefined} */
let openId;
let loading = new AbortController();

/** @param {import("./format.js").Entry} entry */
export function openEntry(entry) {
  openId = entry.id;
  byId("app").dataset.view = "detail";
  markCurrent(byId("timeline"), openId);
  showEntry(entry, closeEntry);
  // On a narrow screen the details take the timeline's place.
  if (!byId("timeline").checkVisibility()) byId("detail").focus();
}

export function closeEntry() {
  byId("app").dataset.view = "timeline";
  (byId("timeline").querySelector("[aria-current]") ?? byId("scope")).focus();
  openId = undefined;
  markCurrent(byId("timeline"), openId);
  showNothing();
}

/** @param {import("./format.js").Entry & {place: string}} entry */
function row(entry) {
  const [label, tone] = outcome(entry);
  const isPlain = label === "Done";
  const took = entry.execution_state && entry.duration_ms > 0 && duration(entry.duration_ms);
  const facts = [actionName(entry.action), entry.place, took].filter(Boolean);
  const button = el(
    `button.row.${tone}`,
    { value: entry.id, onclick: () => openEntry(entry) },
    el("span.dot"),
    el("span.summary", {}, oneLine(entry.summary || actionName(entry.action))),
    el(isPlain ? "span.unsaid" : "span.state", {}, label),
    el("span.facts", {}, ...facts.map((fact) => el("span", {}, oneLine(fact)))),
    el("time", {}, clock(entry.created_at_ms)),
  );
  return el("li", {}, button);
}

export async function refreshTimeline() {
  loading.abort();
  loading = new AbortController();
  let page;
  try {
    page = await call("console/timeline", { ...filter, cursor: cursors.at(-1) }, loading.signal);
  } catch (error) {
    // A lost connection is shown at the top of the page.
    return error instanceof Refusal ? report(error) : undefined;
  }
  const entries = page.entries.map((entry) => ({
    ...entry,
    place: filter.session_id ? "" : sessionName(entry.session_id),
    duration_ms: entry.execution_state === "running" ? 0 : entry.duration_ms,
  }));
  sync(byId("timeline"), entries, (entry) => entry.id, row);
  markCurrent(byId("timeline"), openId);
  const isFiltered = filter.search || filter.kind !== "all";
  const nothing = isFiltered ? "Nothing matches." : "Nothing has run yet. Commands and edits appear here as they happen.";
  byId("no-entries").textContent = entries.length ? "" : nothing;
  nextCursor = page.next_cursor;
  byId("pages").hidden = !nextCursor && !cursors.length;
  byId("page").textContent = `Page ${cursors.length + 1}`;
  byId("newer").ariaDisabled = String(!cursors.length);
  byId("older").ariaDisabled = String(!nextCursor);
}

/** @param {string[]} path */
async function turnTo(path) {
  [cursors, nextCursor] = [path, undefined];
  await refreshTimeline();
  byId("rows").scrollTop = 0;
}

/** @param {Partial<typeof filter>} change */
export function filterTimeline(change) {
  Object.assign(filter, change);
  turnTo([]);
}

export function startTimeline() {
  let typing;
  byId("search").addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => filterTimeline({ search: target.value.trim() }), TYPING_PAUSE_MS);
  });
  byId("kinds").addEventListener("change", ({ target }) => filterTimeline({ kind: target.value }));
  byId("older").addEventListener("click", () => nextCursor && turnTo([...cursors, nextCursor]));
  byId("newer").addEventListener("click", () => cursors.length && turnTo(cursors.slice(0, -1)));
  showNothing();
}
