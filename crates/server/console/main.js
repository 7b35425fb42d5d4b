// Signs in, and keeps the page up to date with one long poll.

import { account, call, pause, signIn, signOut, untilShown } from "./api.js";
import { showApprovals } from "./approvals.js";
import { showNothing } from "./detail.js";
import { byId } from "./dom.js";
import { startKeys } from "./keys.js";
import { setMenu, showSidebar } from "./sidebar.js";
import { refreshTimeline, startTimeline } from "./timeline.js";

const REST_MS = 150;
const RETRY_MS = 2000;
/** A browser has six connections for all its tabs of one site, so a hidden tab does not wait on one. */
const HIDDEN_POLL_MS = 10_000;

const signedIn = new AbortController();

/**
 * @param {string} text
 * @param {string} tone
 */
function showConnection(text, tone) {
  const status = byId("connection");
  if (status.textContent !== text) Object.assign(status, { textContent: text, className: tone });
}

async function keepUp() {
  const { signal } = signedIn;
  let since;
  while (!signal.aborted) {
    try {
      const overview = await call("console/overview", document.hidden ? {} : { since }, signal);
      showConnection("Live", "good");
      byId("sandbox").textContent = `Sandbox: ${overview.sandbox}`;
      showSidebar(overview);
      showApprovals(overview.approvals);
      const started = performance.now();
      if (overview.version !== since) await refreshTimeline();
      since = overview.version;
      // A slow search is repeated less often.
      await pause(REST_MS + 2 * (performance.now() - started));
      if (document.hidden) await Promise.race([pause(HIDDEN_POLL_MS), untilShown()]);
    } catch {
      if (signal.aborted) return;
      showConnection("No answer from the server. If it has stopped, run: runward console", "bad");
      since = undefined;
      await pause(RETRY_MS);
    }
  }
}

account.addEventListener("signed-out", ({ detail }) => {
  signedIn.abort();
  showNothing();
  byId("app").remove();
  document.title = "runward";
  byId("signed-out").hidden = false;
  byId("reason").textContent = detail;
});
// A new link pasted into this tab.
addEventListener("hashchange", () => location.reload());

if (await signIn()) {
  byId("sign-out").addEventListener("click", signOut);
  byId("menu").addEventListener("click", () => setMenu(byId("menu").ariaExpanded !== "true"));
  startTimeline();
  startKeys();
  byId("app").hidden = false;
  await keepUp();
}
