// The questions that wait for the owner.

import { call } from "./api.js";
import { decision } from "./decisions.js";
import { byId, el, facts, oneLine, setText, sync, visible } from "./dom.js";
import { onMove } from "./place.js";
import { sessionName } from "./sessions.js";
import { setMenu } from "./sidebar.js";

/**
 * @typedef {object} Approval
 * @property {string} approval_id
 * @property {string} session_id
 * @property {string} tenant
 * @property {string} workspace
 * @property {string} action
 * @property {string} command
 * @property {string} [cwd]
 * @property {{command: string, reason: string}[]} objections
 * @property {string[]} hosts
 * @property {string[]} [read]
 * @property {string[]} [write]
 * @property {boolean} writes_git_config
 */

const TITLES = { allow_host: "Open a blocked host?", allow_path: "Let it reach these files?" };
const MAX_SHOWN = 20;

/** @param {Approval} approval */
function card(approval) {
  const { approval_id, command, hosts, objections } = approval;
  const answer = (name, label, choice) =>
    decision(name, label, async () => {
      await call(`approvals/${encodeURIComponent(approval_id)}`, { decision: choice });
      // Not to the next question, where a repeated key would answer it unread.
      byId("scope").focus({ preventScroll: true });
    });
  const code = (text) => el("code", {}, oneLine(text));
  const isHost = approval.action === "allow_host";
  const reasons = objections.map((objection) =>
    el(
      "li",
      {},
      objection.command === command ? "Why it asks" : code(objection.command),
      ": ",
      oneLine(objection.reason),
    ),
  );
  if (hosts.length) reasons.push(el("li", {}, isHost ? "It was kept from " : "A yes opens ", code(hosts.join(", "))));
  if (approval.read) reasons.push(el("li", {}, "A yes lets it read ", code(approval.read.join(", "))));
  if (approval.write) reasons.push(el("li", {}, "A yes lets it write ", code(approval.write.join(", "))));
  if (approval.writes_git_config) reasons.push(el("li", {}, "A yes lets it write the repository's config"));
  const tenant = !["default", "owner"].includes(approval.tenant) && `tenant ${approval.tenant}`;
  const buttons = [
    answer("button.primary", "Allow once", "once"),
    answer("button", "Allow for session", "session"),
    answer("button", "Allow for project", "project"),
    answer("button.danger", "Deny", "deny"),
  ];
  // The command is never cut or scrolled by itself, so that no part of it can be out of sight above the buttons.
  const question = el(
    "div",
    {},
    el("h3", {}, TITLES[approval.action] ?? "Run this?"),
    el("pre", {}, visible(command)),
    el("ul.reasons", {}, ...reasons),
    el("p.facts", {}, ...facts(sessionName(approval.session_id), approval.cwd ?? approval.workspace, tenant)),
  );
  return el("li.approval", {}, question, el("div.tools", {}, ...buttons));
}

/** @param {Approval[]} approvals */
export function showApprovals(approvals) {
  const { length } = approvals;
  const title = `${length} waiting for you${length > MAX_SHOWN ? `: the oldest ${MAX_SHOWN}` : ""}`;
  byId("waiting").hidden = !length;
  setText(byId("waiting-title"), title);
  setText(byId("to-waiting"), length ? `${length} waiting` : "");
  if (!length) byId("to-waiting").ariaExpanded = "false";
  document.title = length ? `(${length}) runward` : "runward";
  sync(byId("approvals"), approvals.slice(0, MAX_SHOWN), (approval) => approval.approval_id, card);
}

/** On a narrow screen the questions give way to a job or to the sidebar, and a button at the top brings them back. */
export function startApprovals() {
  byId("to-waiting").addEventListener("click", () => {
    setMenu(false);
    byId("to-waiting").ariaExpanded = "true";
    byId("waiting-title").focus();
    byId("work").scrollTop = 0;
  });
  onMove(["entry", "changes"], () => (byId("to-waiting").ariaExpanded = "false"));
}
