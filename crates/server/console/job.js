// Follows one job for as long as it can change.

import { call, pause, Refusal, untilShown } from "./api.js";
import { action, el, visible } from "./dom.js";
import { duration } from "./format.js";
import { Log } from "./log.js";
import { resultsPanel } from "./results.js";

/** However fast a job writes, the page looks no more often. */
const LOOK_EVERY_MS = 120;
const RETRY_MS = 2000;
const AWAY = "Its runner is away, so this is its last known state.";

/**
 * @param {string} id
 * @param {import("./detail.js").Frame} frame
 * @param {AbortSignal} signal
 */
export async function followJob(id, frame, signal) {
  const stop = action("button.danger", "Stop", async () => {
    await call("stop_job", { job_id: id, max_output_bytes: 0 });
    frame.focus();
  });
  const message = el("p.message");
  const screenText = el("pre.output.screen", { tabIndex: 0, role: "group", ariaLabel: "Terminal screen" });
  const screen = el("section.panel", {}, el("header", {}, el("h3", {}, "Terminal screen")), screenText);
  const logs = [new Log(id, "stdout", signal), new Log(id, "stderr", signal)];
  const silence = el("p.empty");
  stop.hidden = message.hidden = screen.hidden = silence.hidden = true;
  frame.tools.append(stop);
  frame.body.append(message, screen, ...logs.map((log) => log.element), silence);
  const say = (text) => {
    message.replaceChildren(visible(text));
    message.hidden = !text;
  };

  let since;
  while (!signal.aborted) {
    try {
      await untilShown();
      const job = await call(`console/jobs/${encodeURIComponent(id)}`, { since }, signal);
      const isOver = !["queued", "running"].includes(job.execution_state);
      const isClosed = isOver && !job.background && !job.stale;
      frame.setOutcome({ ...job, has_background: !!job.background }, isOver ? duration(job.duration_ms) : "");
      stop.hidden = isClosed;
      say([job.stale && AWAY, job.signal && `Ended by signal ${job.signal}.`, job.message].filter(Boolean).join("\n"));
      screen.hidden = job.screen === undefined;
      if (screenText.textContent !== job.screen) screenText.replaceChildren(visible(job.screen ?? ""));
      await Promise.all(logs.map((log) => log.grow(job[`${log.stream}_bytes`])));
      const results = isOver && frame.action === "ipython" && (await frame.record()).result.results;
      if (results) frame.body.append(resultsPanel(results));
      silence.hidden = !!results || !screen.hidden || job.stdout_bytes + job.stderr_bytes > 0;
      silence.textContent = isClosed ? "It wrote no output." : "No output yet.";
      if (isClosed || results) return;
      since = job.observation_token;
      await pause(job.stale ? RETRY_MS : LOOK_EVERY_MS);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal) say(error.message);
      if (error.response?.status === 404) return;
      await pause(RETRY_MS);
    }
  }
}
