// One page of the timeline. The server does the searching, so the page never holds more.

import { call, Refusal } from "./api.js";
import { byId, el, facts, markCurrent, oneLine, report, setText, sync } from "./dom.js";
import { actionName, isOver, outcome, verb } from "./entries.js";
import { clock, count, duration } from "./format.js";
import { go, onMove, openEntry, place } from "./place.js";
import { sessionName, tracksChanges } from "./sessions.js";

const TYPING_PAUSE_MS = 150;

/** @type {string | undefined} */
let nextCursor;
let loading = new AbortController();

/** @param {import("./entries.js").Entry & {who: string}} entry */
function row(entry) {
  const [[label, tone], opening] = [outcome(entry), verb(entry)];
  const took = entry.execution_state && entry.duration_ms > 0 && duration(entry.duration_ms);
  const changed = entry.changes_total > 0 && el("span.changed", {}, `${count(entry.changes_total, "file")} changed`);
  const blocked = entry.was_blocked && el("span.blocked", {}, "blocked");
  const summary = oneLine(entry.summary || (opening ? "" : actionName(entry.action)));
  const button = el(
    `button.row.${tone}`,
    { value: entry.id, onclick: () => openEntry(entry.id) },
    el("span.dot"),
    el("span.summary", {}, opening && el("span.verb", {}, `${opening} `), summary),
    el(label === "Done" ? "span.unsaid" : "span.state", {}, label),
    el("span.facts", {}, blocked, changed, ...facts(entry.who, !opening && actionName(entry.action), took)),
    el("time", {}, clock(entry.created_at_ms)),
  );
  return el("li", {}, button);
}

/** @param {{entries: import("./entries.js").Entry[], next_cursor?: string}} page */
function showPage(page) {
  const { session, search, kind, cursors } = place;
  const entries = page.entries.map((entry) => ({
    ...entry,
    who: session ? "" : sessionName(entry.session_id),
    duration_ms: isOver(entry) ? entry.duration_ms : 0,
  }));
  setText(byId("scope"), session ? sessionName(session) : "Timeline");
  byId("review").hidden = !tracksChanges(session);
  sync(byId("timeline"), entries, (entry) => entry.id, row);
  markCurrent(byId("timeline"), place.entry);
  const isFiltered = Boolean(search || kind !== "all" || cursors.length);
  const nothing = isFiltered
    ? "Nothing matches."
    : "Nothing has run yet. Commands and edits appear here as they happen.";
  byId("no-entries").textContent = entries.length ? "" : nothing;
  byId("first-steps").hidden = Boolean(entries.length || isFiltered || session);
  nextCursor = page.next_cursor;
  byId("pages").hidden = !nextCursor && !cursors.length;
  byId("page").textContent = `Page ${cursors.length + 1}`;
  byId("newer").ariaDisabled = String(!cursors.length);
  byId("older").ariaDisabled = String(!nextCursor);
}

export async function refreshTimeline() {
  loading.abort();
  loading = new AbortController();
  const { session, kind, search, cursors } = place;
  const request = { session_id: session || undefined, kind, search, cursor: cursors.at(-1) };
  // A lost connection is shown at the top of the page.
  await call("console/timeline", request, loading.signal).then(
    showPage,
    (error) => error instanceof Refusal && report(error),
  );
}

function showFilter() {
  if (byId("search").value.trim() !== place.search) byId("search").value = place.search;
  for (const choice of byId("kinds").elements) choice.checked = choice.value === place.kind;
}

/** @param {AbortSignal} signal */
export function startTimeline(signal) {
  let typing;
  byId("search").addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    const search = () => go({ search: target.value.trim(), cursors: [] }, place.search ? "replaceState" : "pushState");
    typing = setTimeout(search, TYPING_PAUSE_MS);
  });
  byId("kinds").addEventListener("change", ({ target }) => go({ kind: target.value, cursors: [] }));
  byId("older").addEventListener("click", () => nextCursor && go({ cursors: [...place.cursors, nextCursor] }));
  byId("newer").addEventListener("click", () => go({ cursors: place.cursors.slice(0, -1) }));
  byId("review").addEventListener("click", () => go({ changes: place.session, entry: "", tab: "" }));
  onMove(["session", "kind", "search", "cursors"], async () => {
    nextCursor = undefined;
    showFilter();
    await refreshTimeline();
    byId("rows")?.scrollTo(0, 0);
  });
  signal.addEventListener("abort", () => loading.abort());
  showFilter();
}
