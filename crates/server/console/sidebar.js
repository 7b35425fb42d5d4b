// Sessions and runners. Choosing a session narrows the timeline and the services to it.

import { byId, el, markCurrent, oneLine, sync } from "./dom.js";
import { rememberSessions, sessionName } from "./format.js";
import { service, showSection, showServices } from "./services.js";
import { filterTimeline } from "./timeline.js";

const MAX_SESSIONS = 100;

/** Empty for all of them. */
let chosenId = "";
let latest;

/** @param {boolean} isOpen Only a narrow screen folds the sidebar away. */
export function setMenu(isOpen) {
  byId("menu").ariaExpanded = String(isOpen);
}

/** @param {{id: string, name: string, note: string, busy: number}} item */
function sessionItem({ id, name, note, busy }) {
  const onclick = () => {
    chosenId = id;
    filterTimeline({ session_id: id || undefined });
    showSidebar(latest);
    if (!byId("menu").checkVisibility()) return;
    setMenu(false);
    byId("app").dataset.view = "timeline";
    byId("scope").focus();
  };
  const count = busy > 0 && el("span.count", {}, String(busy), el("span.unsaid", {}, " active"));
  const parts = [el("span.name", {}, oneLine(name)), count, note && el("span.note", {}, oneLine(note))];
  return el("li", {}, el("button.session", { value: id, title: id, onclick }, ...parts));
}

/** @param {{name: string, online: boolean, platform: string, job_concurrency: {running: number}}} runner */
function runnerItem({ name, online, platform, job_concurrency }) {
  const title = el(`span.name.${online ? "good" : "idle"}`, {}, el("span.dot"), oneLine(name));
  return service(title, `${platform} · ${online ? `${job_concurrency.running} running` : "offline"}`);
}

/** @param {import("./format.js").Session} session */
function describe({ session_id, workspace, workspace_kind, runner, tenant, running_jobs, queued_jobs }) {
  const place = workspace_kind === "attached" ? workspace : "scratch";
  const note = [runner && `on ${runner}`, !["default", "owner"].includes(tenant) && tenant, place];
  const busy = running_jobs + queued_jobs;
  return { id: session_id, name: sessionName(session_id), note: note.filter(Boolean).join(" · "), busy };
}

/** @param {{sessions: import("./format.js").Session[], runners: any[], background: any[], sandbox: string}} overview */
export function showSidebar(overview) {
  latest = overview;
  rememberSessions(overview.sessions);
  const all = overview.sessions.map(describe).reverse();
  const rank = (item) => (item.id === chosenId ? 2 : Math.sign(item.busy));
  const kept = new Set(all.toSorted((a, b) => rank(b) - rank(a)).slice(0, MAX_SESSIONS));
  const everything = { id: "", name: "All sessions", note: "", busy: all.reduce((sum, item) => sum + item.busy, 0) };
  sync(byId("sessions"), [everything, ...all.filter((item) => kept.has(item))], (item) => item.id, sessionItem);
  markCurrent(byId("sessions"), chosenId);
  byId("more-sessions").textContent = all.length > kept.size ? `and ${all.length - kept.size} more` : "";
  byId("scope").replaceChildren(oneLine(chosenId ? sessionName(chosenId) : "Timeline"));
  showSection("runners", overview.runners, runnerItem);
  showServices(overview, overview.sessions.filter((session) => !chosenId || session.session_id === chosenId));
}
