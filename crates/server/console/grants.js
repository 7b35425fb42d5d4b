// What the owner has granted, and taking it back.

import { send } from "./api.js";
import { decision } from "./decisions.js";
import { sectionItem, showSection } from "./sections.js";
import { lastPart, sessionName } from "./sessions.js";

/** @typedef {{grant_id: string, kind: string, value: string, scope: string, session_id?: string, workspace?: string}} Grant */

const KINDS = {
  host: "Reach",
  read: "Read",
  write: "Write",
  command: "Run",
  ssh_agent: "SSH agent",
  credential: "Password",
};

/**
 * @param {Grant} grant
 * @param {string} label
 */
export function revokeButton({ grant_id, kind, value }, label) {
  const button = decision("button", label, () => send(`grants/${encodeURIComponent(grant_id)}`, { method: "DELETE" }));
  button.ariaLabel = `${label} ${kind === "port" ? "port " : ""}${value}`;
  return button;
}

/** @param {Grant} grant */
function grantItem(grant) {
  const { kind, value, scope, session_id, workspace } = grant;
  const holder = session_id ? sessionName(session_id) : workspace ? `project ${lastPart(workspace)}` : "every session";
  return sectionItem(
    value,
    [`${KINDS[kind]}${scope === "once" ? " once" : ""}`, holder],
    revokeButton(grant, "Revoke"),
  );
}

/**
 * @param {Grant[]} grants
 * @param {import("./sessions.js").Session} [session] To show only those that hold for it.
 */
export function showGrants(grants, session) {
  const holds = ({ session_id, workspace }) =>
    !session || (session_id ? session_id === session.session_id : !workspace || workspace === session.workspace);
  // Ports have a section of their own. The configuration's hosts come first from the server, and matter least.
  showSection("grants", grants.filter((grant) => grant.kind !== "port" && holds(grant)).reverse(), grantItem);
}
