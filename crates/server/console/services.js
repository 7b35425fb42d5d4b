// Sessions' background processes, published ports and blocked hosts.

import { call } from "./api.js";
import { action, byId, el, oneLine, sync } from "./dom.js";
import { sessionName, sessions } from "./format.js";
import { openEntry } from "./timeline.js";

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
 * @param {Node} title
 * @param {string} note
 * @param {...HTMLElement} buttons
 */
export const service = (title, note, ...buttons) =>
  el("li.service", {}, title, el("span.note", {}, oneLine(note)), ...buttons);

/** @type {(sessionId: string, verb: string, body: object) => Promise<unknown>} */
const change = (sessionId, verb, body) => call(`sessions/${encodeURIComponent(sessionId)}/${verb}`, body);

/** @param {{job: any, process: {pid: number, label: string, ports?: number[]}, closedPorts: number[]}} item */
function backgroundItem({ job, process, closedPorts }) {
  const onclick = () => openEntry({ ...job, id: job.job_id, summary: job.command, has_background: true });
  const ports = process.ports?.map((port) => `port ${port}`) ?? [];
  const publish = (port) => action("button", `Publish ${port}`, () => change(job.session_id, "publish", { port }));
  return service(
    el("button.name", { onclick, title: process.label }, oneLine(process.label.replace(/^\/\S*\//, ""))),
    [sessionName(job.session_id), `pid ${process.pid}`, ...ports].join(" · "),
    ...closedPorts.map(publish),
  );
}

/** @param {{session_id: string, runner?: string, port: number, host_port: number}} item */
function portItem({ session_id, runner, port, host_port }) {
  const address = `127.0.0.1:${host_port}`;
  const title = runner
    ? el("span.name", {}, oneLine(`${address} on ${runner}`))
    : el("a.name", { href: `http://${address}/`, target: "_blank", rel: "noopener noreferrer" }, address);
  return service(title, `${sessionName(session_id)} · port ${port}`);
}

/** @param {{session_id: string, host: string}} item */
function hostItem({ session_id, host }) {
  const allow = action("button", "Allow", () => change(session_id, "allow", { host }));
  allow.ariaLabel = `Allow ${host}`;
  return service(el("span.name", {}, oneLine(host)), sessionName(session_id), allow);
}

/**
 * @param {{background: any[], sandbox: string, runners: any[]}} overview
 * @param {import("./format.js").Session[]} chosen
 */
export function showServices({ background, sandbox, runners }, chosen) {
  const processes = background.flatMap((job) => {
    const session = sessions.get(job.session_id);
    if (!chosen.includes(session)) return [];
    // At any other level a session's ports are the machine's already.
    const hasOwnPorts = (runners.find(({ name }) => name === session.runner)?.sandbox ?? sandbox) === "full";
    const isClosed = (port) => hasOwnPorts && !session.published.some((open) => open.port === port);
    return job.background.map((process) => ({ job, process, closedPorts: process.ports?.filter(isClosed) ?? [] }));
  });
  const ports = chosen.flatMap(({ session_id, runner, published }) =>
    published.map((port) => ({ session_id, runner, ...port })),
  );
  const hosts = chosen.flatMap(({ session_id, blocked_hosts }) => blocked_hosts.map((host) => ({ session_id, host })));
  showSection("background", processes, backgroundItem);
  showSection("published", ports, portItem);
  showSection("blocked", hosts, hostItem);
}
