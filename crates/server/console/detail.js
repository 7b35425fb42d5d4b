// The pane that shows one entry of the timeline.

import { call } from "./api.js";
import { diffPanel } from "./diff.js";
import { byId, el, oneLine, visible } from "./dom.js";
import { actionName, clock, duration, outcome, sessionName } from "./format.js";
import { followJob } from "./job.js";

/**
 * @typedef {object} Frame What surrounds any entry.
 * @property {string} action
 * @property {HTMLElement} tools
 * @property {HTMLElement} body
 * @property {(state: Partial<import("./format.js").Entry>, took: string) => void} setOutcome
 * @property {() => Promise<any>} record
 * @property {() => void} focus
 */

const MAX_TEXT_LENGTH = 64_000;
const MAX_DIFFS = 30;

let showing = new AbortController();

/** @param {string} text */
function bounded(text) {
  const rest = text.length - MAX_TEXT_LENGTH;
  return visible(rest > 0 ? `${text.slice(0, MAX_TEXT_LENGTH)}\n[${rest} more characters are not shown]` : text);
}

/**
 * All that a job was to run, of which the timeline has only the start.
 * @param {Record<string, any>} request
 */
function wholeCommand({ command, script, code, source, entry, executable, op, args = [] }) {
  const head = command ?? script ?? code ?? source ?? entry ?? executable ?? (op && `git ${op}`);
  return head && [head, ...args.map((word) => (/^[\w./=:@%+,-]+$/.test(word) ? word : JSON.stringify(word)))].join(" ");
}

/**
 * @param {{result: any, changes?: any[]}} record Of an action that is not a job.
 * @returns {HTMLElement[]}
 */
function actionBody({ result, changes }) {
  if (result?.type === "error") return [el("p.message", {}, visible(result.message))];
  const files = result?.files ?? changes;
  if (files) {
    const rest = files.slice(MAX_DIFFS).map((file) => file.path);
    const more = rest.length ? [el("p.message", {}, bounded(`Also changed:\n${rest.join("\n")}`))] : [];
    return [...files.slice(0, MAX_DIFFS).map(diffPanel), ...more];
  }
  const text = result?.content || result?.entries?.map((found) => found.name ?? found).join("\n");
  if (!text) return [];
  const header = el("header", {}, el("h3", {}, "As recorded"));
  return [el("section.panel", {}, header, el("pre.output", { tabIndex: 0 }, bounded(text)))];
}

export function showNothing() {
  showing.abort();
  const hint = el("p", {}, "Choose a job to watch its output, or an edit to see its diff.");
  const key = (name, meaning) => el("span", {}, el("kbd", {}, name), meaning);
  const keys = el("p.keys", {}, key("↑ ↓", "move"), key("Enter", "open"), key("/", "search"), key("Esc", "close"));
  byId("detail").replaceChildren(el("div.empty.welcome", {}, hint, keys));
}

/**
 * @param {import("./format.js").Entry} entry
 * @param {() => void} close
 */
export async function showEntry(entry, close) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  const [badge, took, tools, body] = [el("span", { role: "status" }), el("span"), el("div.tools"), el("div.body")];
  const command = el("pre.command", { tabIndex: 0, role: "group", ariaLabel: "Request" }, visible(entry.summary));
  const facts = [sessionName(entry.session_id), clock(entry.created_at_ms), entry.id];
  const about = el("p.facts", {}, ...facts.map((fact) => el("span", {}, oneLine(fact))), took);
  const closer = el("button.quiet", { onclick: close }, "Close");
  const header = el("header", {}, el("h2", {}, actionName(entry.action)), badge, tools, closer);
  command.hidden = !entry.summary;
  byId("detail").replaceChildren(header, command, about, body);

  /** @type {Frame} */
  const frame = {
    action: entry.action,
    tools,
    body,
    setOutcome(state, time) {
      const [label, tone] = outcome(state);
      if (badge.textContent !== label) Object.assign(badge, { className: `badge ${tone}`, textContent: label });
      took.textContent = time;
    },
    record: () => call(`records/${encodeURIComponent(entry.id)}`, undefined, signal),
    focus: () => byId("detail").focus(),
  };
  frame.setOutcome(entry, entry.execution_state ? "" : duration(entry.duration_ms));
  if (entry.execution_state) followJob(entry.id, frame, signal);
  try {
    const record = await frame.record();
    const whole = wholeCommand(record.request);
    if (whole) command.replaceChildren(bounded(whole));
    if (record.request.resource) about.append(el("span", {}, oneLine(`on ${record.request.resource}`)));
    if (record.request.cwd) about.append(el("span", {}, oneLine(`in ${record.request.cwd}`)));
    if (!entry.execution_state) body.append(...actionBody(record));
  } catch (error) {
    body.prepend(el("p.message", {}, visible(`Its record cannot be read: ${error.message}`)));
  }
}
