// Sessions and runners. Choosing a session narrows the timeline, the services and the grants to it.

import { byId, el, markCurrent, oneLine, setText, sync } from "./dom.js";
import { clock } from "./format.js";
import { showGrants } from "./grants.js";
import { showOrigins } from "./origins.js";
import { go, onMove, place } from "./place.js";
import { sectionItem, showSection } from "./sections.js";
import { showServices } from "./services.js";
import { sessions } from "./sessions.js";

const MAX_SESSIONS = 100;
const MAX_ENDED = 30;

let latest;

/** @param {boolean} isOpen Only a narrow screen folds the sidebar away. */
export function setMenu(isOpen) {
  byId("menu").ariaExpanded = String(isOpen);
}

/** @param {{id: string, name: string, note: string, busy: number}} item */
function sessionItem({ id, name, note, busy }) {
  const onclick = () => {
    go({ session: id, cursors: [], entry: "", tab: "", changes: "" });
    if (!byId("menu").checkVisibility()) return;
    setMenu(false);
    byId("scope").focus();
  };
  const count = busy > 0 && el("span.count", {}, String(busy), el("span.unsaid", {}, " active"));
  const parts = [el("span.name", {}, oneLine(name)), count, note && el("span.note", {}, oneLine(note))];
  return el("li", {}, el("button.session", { value: id, title: `${note}\n${id}`.trim(), onclick }, ...parts));
}

/** @param {{name: string, online: boolean, platform: string, job_concurrency: {running: number}}} runner */
function runnerItem({ name, online, platform, job_concurrency }) {
  const title = el(`span.name.${online ? "good" : "idle"}`, {}, el("span.dot"), oneLine(name));
  return sectionItem(title, [platform, online ? `${job_concurrency.running} running` : "offline"]);
}

/** @param {any} session */
function describe(session) {
  const { session_id, title, project, workspace, image, snapshot, labels = {}, runner, tenant, ended_at_ms } = session;
  const note = [
    ended_at_ms && clock(ended_at_ms),
    runner && `on ${runner}`,
    !["default", "owner"].includes(tenant) && tenant,
    ...Object.entries(labels).map((label) => label.join("=")),
    project ? workspace : !snapshot && !image && "scratch",
    snapshot ? `from ${snapshot}` : image,
  ];
  const busy = ended_at_ms ? 0 : session.running_jobs + session.queued_jobs;
  return { id: session_id, name: title, note: note.filter(Boolean).join(" · "), busy };
}

/**
 * Newest first. Where not all fit, the chosen one and the busy ones stay.
 * @param {ReturnType<typeof describe>[]} items
 * @param {number} limit
 */
function fitting(items, limit) {
  const rank = (item) => (item.id === place.session ? 2 : Math.sign(item.busy));
  const all = items.toReversed();
  const kept = new Set(all.toSorted((a, b) => rank(b) - rank(a)).slice(0, limit));
  return all.filter((item) => kept.has(item));
}

/** @param {any} overview */
export function showSidebar(overview) {
  latest = overview;
  const live = overview.sessions.map(({ session_id }) => sessions.get(session_id));
  const ended = [...sessions.values()].filter((session) => session.ended_at_ms);
  const items = live.map(describe);
  const everything = { id: "", name: "All sessions", note: "", busy: items.reduce((sum, item) => sum + item.busy, 0) };
  sync(byId("sessions"), [everything, ...fitting(items, MAX_SESSIONS)], (item) => item.id, sessionItem);
  sync(byId("ended"), fitting(ended.map(describe), MAX_ENDED), (item) => item.id, sessionItem);
  for (const list of ["sessions", "ended"]) markCurrent(byId(list), place.session);
  byId("ended").parentElement.hidden = !ended.length;
  byId("ended").parentElement.open ||= Boolean(sessions.get(place.session)?.ended_at_ms);
  setText(byId("more-sessions"), live.length > MAX_SESSIONS ? `and ${live.length - MAX_SESSIONS} more` : "");
  showSection("runners", overview.runners, runnerItem);
  showServices(
    overview,
    live.filter((session) => !place.session || session.session_id === place.session),
  );
  showGrants(overview.grants, sessions.get(place.session));
  showOrigins(overview);
}

export function startSidebar() {
  byId("menu").addEventListener("click", () => setMenu(byId("menu").ariaExpanded !== "true"));
  onMove(["session"], () => latest && showSidebar(latest));
  onMove(["entry"], () => setMenu(false));
}
