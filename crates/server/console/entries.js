// What an entry of the timeline is, and how it went, in words.

/**
 * @typedef {object} Entry A `TimelineEntry`: a job, another action, a refusal, or something that the owner did.
 * @property {string} id
 * @property {string} session_id
 * @property {string} action
 * @property {string} summary
 * @property {number} created_at_ms
 * @property {number} duration_ms
 * @property {string | null} execution_state
 * @property {number | null} exit_code
 * @property {boolean} has_background
 * @property {"stopped" | {exit_code?: number, signal?: number} | null} background_end
 * @property {string | null} failure_kind
 * @property {boolean} waiting_for_input
 * @property {boolean} stopped_by_user
 * @property {number} changes_total
 * @property {boolean} was_blocked
 * @property {string | null} refusal
 * @property {string | null} approval_id
 * @property {string | null} answer
 * @property {boolean} by_user
 * @property {string | null} job_id
 */

/** @typedef {[label: string, tone: string]} Outcome */

const ACTIONS = {
  run_shell: "shell",
  run_process: "program",
  run_script: "script",
  exec: "embedded",
  ipython: "notebook cell",
  ipython_kernel: "notebook kernel",
  read_file: "read",
  write_file: "write",
  edit_file: "edit",
  list_files: "list",
  get_file: "download",
  put_file: "upload",
  delete_file: "delete",
  stop_job: "stop",
  send_input: "input",
  answer_approval: "answer",
};
const VERBS = {
  stop_job: "stopped",
  send_input: "sent input to",
  undo: "undid",
  list_changes: "reviewed",
  allow: "allowed",
  answer_approval: "allowed",
  grant: "lent",
  publish: "published",
  revoke: "revoked",
};
const ANSWERS = {
  once: ["You allowed it once", "idle"],
  session: ["You allowed it for the session", "idle"],
  project: ["You allowed it for the project", "idle"],
  deny: ["You denied it", "bad"],
};
const STATES = {
  queued: ["Queued", "idle"],
  running: ["Running", "busy"],
  not_started: ["Not started", "bad"],
  timed_out: ["Timed out", "bad"],
  stopped: ["Stopped", "idle"],
  outcome_unknown: ["Outcome unknown", "warn"],
};
const LIMITS = { memory_limit: "Out of memory", process_limit: "Too many processes", disk_limit: "Out of disk" };
/** SIGHUP, SIGINT and SIGTERM: somebody asked it to go. */
const POLITE_SIGNALS = [1, 2, 15];

/** @param {string} name */
export const actionName = (name) => ACTIONS[name] ?? name.replaceAll("_", " ");

/** @param {Entry} entry */
export const isOver = ({ execution_state }) => !["queued", "running"].includes(execution_state);

/**
 * What goes before the summary of an entry that did not itself run or read that, such as "You stopped".
 * @param {Entry} entry
 */
export function verb({ action, answer, by_user, refusal }) {
  const done = action === "answer_approval" && answer === "deny" ? "denied" : VERBS[action];
  if (!done) return "";
  if (refusal) return `${by_user ? "Your" : "Failed"} ${actionName(action)}:`;
  return by_user ? `You ${done}` : done[0].toUpperCase() + done.slice(1);
}

/**
 * @param {Entry["background_end"]} end
 * @returns {Outcome}
 */
function backgroundOutcome(end) {
  if (end === "stopped") return STATES.stopped;
  if (POLITE_SIGNALS.includes(end.signal ?? end.exit_code - 128)) return ["Ended by a signal", "idle"];
  return [end.signal ? `Failed: signal ${end.signal}` : `Failed: exit ${end.exit_code}`, "bad"];
}

/**
 * @param {Entry} entry
 * @returns {Outcome}
 */
export function outcome(entry) {
  const { refusal, execution_state, exit_code, has_background, background_end } = entry;
  if (entry.approval_id) return ANSWERS[entry.answer] ?? ["Asked you", "warn"];
  if (refusal) return [refusal === "policy_denied" ? "Denied" : "Refused", "bad"];
  if (!execution_state) return ["Done", entry.by_user ? "own" : "file"];
  if (entry.waiting_for_input) return ["Waits for input", "warn"];
  if (entry.failure_kind in LIMITS) return [LIMITS[entry.failure_kind], "bad"];
  if (entry.stopped_by_user && isOver(entry) && !has_background) return ["Stopped by you", "idle"];
  if (execution_state !== "completed") return STATES[execution_state] ?? [execution_state, "idle"];
  if (exit_code !== 0) return [exit_code === null ? "Killed" : `Exit ${exit_code}`, "bad"];
  const [label, tone] = background_end ? backgroundOutcome(background_end) : ["Done", "good"];
  return has_background && tone !== "bad" ? ["In background", "busy"] : [label, tone];
}
