// Facts, in words.

/**
 * @typedef {object} Session
 * @property {string} session_id
 * @property {string} tenant
 * @property {string} workspace
 * @property {"attached" | "scratch"} workspace_kind
 * @property {string} [runner]
 * @property {number} running_jobs
 * @property {number} queued_jobs
 * @property {string[]} blocked_hosts
 * @property {{port: number, host_port: number}[]} published
 */

/**
 * @typedef {object} Entry A job, a file action or a refusal.
 * @property {string} id
 * @property {string} session_id
 * @property {string} action
 * @property {string} summary
 * @property {number} created_at_ms
 * @property {number} duration_ms
 * @property {string | null} execution_state
 * @property {number | null} exit_code
 * @property {boolean} [has_background]
 * @property {string | null} [refusal]
 */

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
};
const STATES = {
  queued: ["Queued", "idle"],
  running: ["Running", "busy"],
  not_started: ["Not started", "bad"],
  timed_out: ["Timed out", "bad"],
  stopped: ["Stopped", "idle"],
  outcome_unknown: ["Outcome unknown", "warn"],
};
const REFUSALS = { approval_required: ["Asked you", "idle"], policy_denied: ["Denied", "bad"] };

/** @type {Map<string, Session>} */
export const sessions = new Map();
/** @type {Map<string, string>} */
const names = new Map();

/** @param {Session[]} all */
export function rememberSessions(all) {
  const plainName = ({ session_id, workspace, workspace_kind }) =>
    (workspace_kind === "attached" && workspace.split(/[\\/]/).findLast(Boolean)) || session_id;
  sessions.clear();
  names.clear();
  for (const [name, namesakes] of Map.groupBy(all, plainName)) {
    for (const session of namesakes) {
      sessions.set(session.session_id, session);
      const mark = session.session_id.replace(/^ses_.*(.{4})$/, "$1");
      names.set(session.session_id, namesakes.length > 1 ? `${name} (${mark})` : name);
    }
  }
}

/** @param {string} id */
export const sessionName = (id) => names.get(id) ?? (id || "no session");

/** @param {string} name */
export const actionName = (name) => ACTIONS[name] ?? name.replaceAll("_", " ");

/**
 * @param {Partial<Entry>} entry
 * @returns {[string, string]} A label and a tone.
 */
export function outcome({ refusal, execution_state, exit_code, has_background }) {
  if (refusal) return REFUSALS[refusal] ?? ["Refused", "bad"];
  if (!execution_state) return ["Done", "file"];
  if (execution_state !== "completed") return STATES[execution_state] ?? [execution_state, "idle"];
  if (exit_code !== 0) return [exit_code === null ? "Killed" : `Exit ${exit_code}`, "bad"];
  return has_background ? ["In background", "busy"] : ["Done", "good"];
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 1) return `${milliseconds} ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  const [unit, name] = bytes < 1e6 ? [1e3, "kB"] : bytes < 1e9 ? [1e6, "MB"] : [1e9, "GB"];
  return `${(bytes / unit).toFixed(1)} ${name}`;
}

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** @param {number} sinceEpoch */
export function clock(sinceEpoch) {
  const isToday = new Date(sinceEpoch).toDateString() === new Date().toDateString();
  return `${isToday ? "" : `${DAY.format(sinceEpoch)} `}${TIME.format(sinceEpoch)}`;
}
