// Follows one job for as long as it can change.

import { call, pause, Refusal, untilShown } from "./api.js";
import { changesView } from "./changes.js";
import { decision } from "./decisions.js";
import { byId, el, setText } from "./dom.js";
import { isOver } from "./entries.js";
import { Log } from "./log.js";
import { resultsPanel } from "./results.js";
import { screenView } from "./screen.js";
import { tabs } from "./tabs.js";

/** However fast a job writes, the page looks no more often. */
const LOOK_EVERY_MS = 120;
const RETRY_MS = 2000;
/** A host that was blocked is no news to the wait. */
const WAIT_SECS = 5;

/** @param {any} job A `shell_output`. */
function remarks({ stale, signal, execution_state, blocked_hosts, blocked_paths, message }) {
  return [
    stale && "Its runner is away, so this is its last known state.",
    signal && execution_state === "completed" && `Ended by signal ${signal}.`,
    blocked_hosts && `Blocked hosts: ${blocked_hosts.join(", ")}`,
    blocked_paths && `Blocked paths: ${blocked_paths.join(", ")}`,
    // These sentences are for the agent. The reader is that user.
    message?.replace(/^The user stopped .*\n?/gm, "").trim(),
  ]
    .filter(Boolean)
    .join("\n");
}

/**
 * Fills `body` with the job's output and changes.
 * @param {import("./entries.js").Entry} first
 * @param {HTMLElement} body
 * @param {() => Promise<any>} record
 * @param {AbortSignal} signal
 */
export function jobView(first, body, record, signal) {
  const { id, session_id, action } = first;
  const stopButton = decision("button.danger", "Stop", async () => {
    await call("stop_job", { job_id: id, max_output_bytes: 0, by_user: true });
    byId("detail").focus();
  });
  const [note, silence] = [el("p.message", { hidden: true }), el("p.empty", { hidden: true })];
  const logs = [new Log(id, "stdout", signal), new Log(id, "stderr", signal)];
  const output = el("div.logs", {}, ...logs.map((log) => log.element), silence);
  const [screen, changes] = [screenView(id, signal), changesView(session_id, { id }, signal)];
  const views = tabs({ screen: screen.element, output, changes: changes.element });
  body.append(note, views.bar, screen.element, output, changes.element);
  // Listing changes means a look at the workspace, so it waits until they are in front.
  const refreshChanges = () => changes.element.hidden || changes.refresh();
  views.bar.addEventListener("click", refreshChanges);

  /** @param {any} job Says whether more can come. */
  async function show(job) {
    const isClosed = isOver(job) && !job.background && !job.stale;
    const hasScreen = job.screen !== undefined;
    const results = isOver(job) && action === "ipython" && (await record()).result.results;
    if (results) output.append(resultsPanel(results));
    const isSilent = !results && job.stdout_bytes + job.stderr_bytes === 0;
    setText(note, remarks(job));
    setText(silence, !isSilent ? "" : isClosed ? "It wrote no output." : "No output yet.");
    const [changed, wereHidden] = [job.changes_total ?? 0, changes.element.hidden];
    const offered = {
      screen: hasScreen && "Screen",
      output: "Output",
      changes: changed ? `Changes (${changed})` : job.not_undoable && "Changes",
    };
    views.offer(offered, hasScreen ? "screen" : isSilent && changed ? "changes" : "output");
    if (wereHidden) refreshChanges();
    await Promise.all([
      hasScreen && screen.refresh(isOver(job)),
      ...logs.map((log) => log.grow(job[`${log.stream}_bytes`])),
    ]);
    return !isClosed && !results;
  }

  async function follow() {
    let since;
    while (!signal.aborted) {
      try {
        await untilShown();
        const job = await call(`console/jobs/${encodeURIComponent(id)}`, { since, wait_secs: WAIT_SECS }, signal);
        if (!(await show(job))) return;
        since = job.observation_token;
        await pause(job.stale ? RETRY_MS : LOOK_EVERY_MS);
      } catch (error) {
        if (error instanceof Refusal) setText(note, error.message);
        if (error.response?.status === 404) return;
        await pause(RETRY_MS);
      }
    }
  }

  follow();
  return {
    stopButton,
    /** @param {import("./entries.js").Entry} entry */
    update(entry) {
      stopButton.hidden = isOver(entry) && !entry.has_background;
      refreshChanges();
    },
  };
}
