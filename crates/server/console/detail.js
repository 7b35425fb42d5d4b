// The pane beside the timeline, which shows one entry or all of a session's changes.

import { actionBody } from "./action.js";
import { call, Refusal } from "./api.js";
import { changesView } from "./changes.js";
import { action, byId, el, facts, markCurrent, message, report, setText, visible } from "./dom.js";
import { actionName, isOver, outcome } from "./entries.js";
import { clock, duration } from "./format.js";
import { jobView } from "./job.js";
import { onMove, openEntry, place } from "./place.js";
import { requestFacts, requestParts } from "./request.js";
import { sessionName, sessions, tracksChanges } from "./sessions.js";
import { previewUndo } from "./undo.js";

const WRITES = ["write_file", "edit_file", "put_file", "delete_file", "put_directory", "undo"];

let showing = new AbortController();
/** @type {(() => Promise<void>) | undefined} Brings what is shown up to date. */
let refresh;

/**
 * @param {string} title
 * @param {...HTMLElement} parts
 */
const header = (title, ...parts) =>
  el("header", {}, el("h2", {}, title), ...parts, el("button.quiet.close", { onclick: () => openEntry("") }, "Close"));

function showNothing() {
  const hint = el("p", {}, "Choose a job to watch its output, and to see or undo what it changed.");
  const key = (name, meaning) => el("span", {}, el("kbd", {}, name), meaning);
  const keys = el("p.keys", {}, key("↑ ↓", "move"), key("Enter", "open"), key("/", "search"), key("Esc", "close"));
  byId("detail").replaceChildren(el("div.empty.welcome", {}, hint, keys));
  return async () => {};
}

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
function showSession(sessionId, signal) {
  const changes = changesView(sessionId, {}, signal);
  const about = el("p.facts", {}, ...facts(sessionName(sessionId), sessions.get(sessionId)?.workspace, sessionId));
  byId("detail").replaceChildren(header("All that this session changed"), about, el("div.body", {}, changes.element));
  return changes.refresh;
}

/**
 * @param {import("./entries.js").Entry} first
 * @param {AbortSignal} signal
 * @returns {(entry: import("./entries.js").Entry) => void} What takes its later states.
 */
function entryView(first, signal) {
  const { id, session_id, job_id } = first;
  const [badge, took, body] = [el("span", { role: "status" }), el("span"), el("div.body")];
  const request = el("div.request", { tabIndex: 0, role: "group", ariaLabel: "Request", hidden: !first.summary });
  request.append(el("pre.command", {}, visible(first.summary)));
  const about = el(
    "p.facts",
    {},
    ...facts(first.by_user && "By you", sessionName(session_id), clock(first.created_at_ms)),
    took,
  );
  const record = () => call(`records/${encodeURIComponent(id)}`, undefined, signal);
  const job = first.execution_state && jobView(first, body, record, signal);
  const undo = action("button", "Undo", () => previewUndo(first, { id }));
  const back = action("button", "Back to here", () => previewUndo(first, { since: id }));
  const toJob = job_id && el("button", { onclick: () => openEntry(job_id) }, "Show the job");
  const tools = el("div.tools", {}, job?.stopButton, undo, back, toJob);
  byId("detail").replaceChildren(header(actionName(first.action), badge, tools), request, about, body);

  const showRecord = (found) => {
    const parts = requestParts(found);
    if (parts.length) request.replaceChildren(...parts);
    about.append(...facts(...requestFacts(found), id));
    if (!job) body.append(...actionBody(first, found, signal));
  };
  record().then(showRecord, (error) => body.prepend(message(`Its record cannot be read: ${error.message}`)));
  return (entry) => {
    const [label, tone] = outcome(entry);
    badge.className = `badge ${tone}`;
    setText(badge, label);
    setText(took, job && isOver(entry) ? duration(entry.duration_ms) : "");
    const isWrite = WRITES.includes(entry.action);
    back.hidden = !tracksChanges(session_id) || Boolean(entry.refusal) || !(job ? isOver(entry) : isWrite);
    undo.hidden = back.hidden || !(isWrite || entry.changes_total);
    job?.update(entry);
  };
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
function showEntry(id, signal) {
  let [update, latest] = [undefined, 0];
  byId("detail").replaceChildren();
  return async () => {
    const turn = ++latest;
    const [entry] = (await call("console/timeline", { id }, signal)).entries;
    if (turn !== latest || signal.aborted) return;
    if (entry) (update ??= entryView(entry, signal))(entry);
    else if (!update)
      byId("detail").replaceChildren(header("Not found"), message("Its record has expired, or its runner is away."));
  };
}

export async function refreshDetail() {
  const { entry, changes } = place;
  refresh ??= entry ? showEntry(entry, showing.signal) : changes ? showSession(changes, showing.signal) : showNothing();
  // A lost connection is shown at the top of the page.
  await refresh().catch((error) => error instanceof Refusal && report(error));
}

/** @param {AbortSignal} signal */
export function startDetail(signal) {
  const setView = () => (byId("app").dataset.view = place.entry || place.changes ? "detail" : "timeline");
  onMove(["entry", "changes"], () => {
    const hadFocus = byId("detail").contains(document.activeElement) || document.activeElement === document.body;
    showing.abort();
    [showing, refresh] = [new AbortController(), undefined];
    if (setView() === "timeline" && hadFocus)
      (byId("timeline").querySelector("[aria-current]") ?? byId("scope")).focus();
    // On a narrow screen the details take the timeline's place.
    if (!byId("timeline").checkVisibility()) byId("detail").focus();
    markCurrent(byId("timeline"), place.entry);
    refreshDetail();
  });
  signal.addEventListener("abort", () => showing.abort());
  setView();
}
