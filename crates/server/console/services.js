// Sessions' servers and background processes, their published ports and their blocked hosts.

import { call } from "./api.js";
import { decision } from "./decisions.js";
import { el, oneLine } from "./dom.js";
import { revokeButton } from "./grants.js";
import { openEntry } from "./place.js";
import { sectionItem, showSection } from "./sections.js";
import { sessionName, sessions } from "./sessions.js";

/** @type {(sessionId: string, verb: string, body: object) => Promise<unknown>} */
const change = (sessionId, verb, body) => call(`sessions/${encodeURIComponent(sessionId)}/${verb}`, body);

/**
 * @param {any} job
 * @returns {{label: string, ports?: number[]}[]}
 */
function processesOf({ action, command, background, ports }) {
  // Its ports are for its own protocol.
  if (action === "ipython_kernel") return [{ label: `Notebook kernel (${command})` }];
  return background ?? [{ label: command, ports }];
}

/** @param {{job_id: string, session_id: string, label: string, ports: number[], closedPorts: number[]}} item */
function processItem({ job_id, session_id, label, ports, closedPorts }) {
  const publish = (port) => decision("button", `Publish ${port}`, () => change(session_id, "publish", { port }));
  return sectionItem(
    el("button.name", { onclick: () => openEntry(job_id), title: label }, oneLine(label.replace(/^\/\S*\//, ""))),
    [sessionName(session_id), ...ports.map((port) => `port ${port}`)],
    ...closedPorts.map(publish),
  );
}

/** @param {{session_id: string, runner?: string, port: number, host_port: number, isIdle: boolean, grant?: any}} item */
function portItem({ session_id, runner, port, host_port, isIdle, grant }) {
  const address = `127.0.0.1:${host_port}`;
  const title = runner
    ? `${address} on ${runner}`
    : el("a.name", { href: `http://${address}/`, target: "_blank", rel: "noopener noreferrer" }, address);
  const notes = [sessionName(session_id), `port ${port}`, isIdle && "nothing listens"];
  return sectionItem(title, notes, grant && revokeButton(grant, "Close"));
}

/** @param {{session_id: string, host: string}} item */
function hostItem({ session_id, host }) {
  const allow = decision("button", "Allow", () => change(session_id, "allow", { host }));
  allow.ariaLabel = `Allow ${host}`;
  return sectionItem(host, [sessionName(session_id)], allow);
}

/**
 * @param {{background: any[], grants: any[], sandbox: string, runners: any[]}} overview
 * @param {any[]} chosen The live sessions that the sidebar is about.
 */
export function showServices({ background, grants, sandbox, runners }, chosen) {
  const processes = background.flatMap((job) => {
    const [{ job_id, session_id }, session] = [job, sessions.get(job.session_id)];
    if (!chosen.includes(session)) return [];
    // At any other level a session's ports are the machine's already.
    const hasOwnPorts = (runners.find(({ name }) => name === session.runner)?.sandbox ?? sandbox) === "full";
    const isClosed = (port) => hasOwnPorts && !session.published.some((open) => open.port === port);
    const describe = ({ pid, label, ports = [] }) => ({
      job_id,
      session_id,
      pid,
      label,
      ports,
      closedPorts: ports.filter(isClosed),
    });
    return processesOf(job).map(describe);
  });
  const ports = chosen.flatMap(({ session_id, runner, published, ports }) =>
    published.map(({ port, host_port }) => {
      const grant = grants.find(
        (it) => it.kind === "port" && it.session_id === session_id && it.value === String(port),
      );
      return { session_id, runner, port, host_port, grant, isIdle: !ports.includes(port) };
    }),
  );
  const hosts = chosen.flatMap(({ session_id, blocked_hosts }) => blocked_hosts.map((host) => ({ session_id, host })));
  showSection("background", processes, processItem);
  showSection("published", ports, portItem);
  showSection("blocked", hosts, hostItem);
}
