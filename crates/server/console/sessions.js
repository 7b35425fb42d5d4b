// The sessions, live and ended, and what each is called.

/**
 * @typedef {object} Session A `SessionInfo` or an `EndedSession`, with the names that it goes by here.
 * @property {string} session_id
 * @property {string} tenant
 * @property {string | null} workspace
 * @property {string} [client]
 * @property {string} [runner]
 * @property {boolean} track_changes
 * @property {number} created_at_ms
 * @property {number} [ended_at_ms]
 * @property {string} [project] The last part of an attached workspace's path.
 * @property {string} title Such as "Codex 2".
 * @property {string} fullTitle Such as "Codex 2 in shop".
 */

const CLIENTS = new Map([
  ["claude-code", "Claude Code"],
  ["codex", "Codex"],
  ["cursor", "Cursor"],
  ["gemini-cli", "Gemini CLI"],
]);
const OWN_CLIENTS = new Map([
  ["terminal", "Your terminal"],
  ["console", "Your console"],
]);
/** What `runward mcp` names a session, which means nothing to a person. */
const SEAT_NAME = /^agent-\w{16}$/;
/** A name that could pass for one of the owner's titles, also by way of letters that only look like these. */
const LIKE_OWN = /^[^a-z]*y[^a-z]*[o0][^a-z]*u[^a-z]*r|[^ -~]/i;

/** @type {Map<string, Session>} */
export const sessions = new Map();

/** @param {string} path */
export const lastPart = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

/**
 * @param {any} session
 * @returns {Session & {who?: string}}
 */
function named(session) {
  const { session_id, tenant, client, name, workspace, workspace_kind } = session;
  const project = workspace && workspace_kind !== "scratch" ? lastPart(workspace) : undefined;
  // Any token can claim any client, but only the owner's can claim this tenant.
  const own = tenant === "owner" && OWN_CLIENTS.get(client);
  const chosenName = name !== workspace && !SEAT_NAME.test(name) && name;
  const claimed = chosenName || CLIENTS.get(client) || client || undefined;
  const who = own || (claimed && tenant !== "owner" && LIKE_OWN.test(claimed) ? `Agent “${claimed}”` : claimed);
  return { ...session, project, who, title: who ?? project ?? session_id };
}

/** @param {{sessions: any[], ended_sessions: any[]}} overview */
export function rememberSessions(overview) {
  sessions.clear();
  for (const session of [...overview.ended_sessions, ...overview.sessions])
    sessions.set(session.session_id, named(session));
  const byAge = [...sessions.values()].sort((a, b) => a.created_at_ms - b.created_at_ms);
  for (const namesakes of Map.groupBy(byAge, ({ title, project }) => `${title} ${project}`).values()) {
    // Each takes the lowest number that was free when it began, so no name changes when another session ends.
    const busyUntil = [];
    for (const session of namesakes) {
      const free = busyUntil.findIndex((time) => time < session.created_at_ms);
      const index = free < 0 ? busyUntil.length : free;
      busyUntil[index] = session.ended_at_ms ?? Infinity;
      if (index) session.title += ` ${index + 1}`;
      session.fullTitle = session.who && session.project ? `${session.title} in ${session.project}` : session.title;
    }
  }
}

/** @param {string} id */
export const sessionName = (id) => sessions.get(id)?.fullTitle ?? id;

/**
 * Whether a session's changes can be listed and undone. A scratch workspace goes when its session ends.
 * @param {string} id
 */
export const tracksChanges = (id) => Boolean(sessions.get(id)?.track_changes && sessions.get(id).workspace);
