// Signs in, and keeps the page up to date with one long poll.

import { account, call, NoAnswer, pause, signIn, signOut, untilShown } from "./api.js";
import { showApprovals, startApprovals } from "./approvals.js";
import { showConnection, watchConnection } from "./connection.js";
import { watchDecisions } from "./decisions.js";
import { refreshDetail, startDetail } from "./detail.js";
import { byId, report } from "./dom.js";
import { startKeys } from "./keys.js";
import { readAddress } from "./place.js";
import { rememberSessions } from "./sessions.js";
import { showSidebar, startSidebar } from "./sidebar.js";
import { refreshTimeline, startTimeline } from "./timeline.js";

const REST_MS = 150;
const RETRY_MS = 2000;
/** Some things change with no word to the journal, such as how far a pull has got. */
const WAIT_SECS = 4;
/** A browser has six connections for all its tabs of one site, so a hidden tab does not wait on one. */
const HIDDEN_POLL_MS = 10_000;

const signedIn = new AbortController();

/** @param {AbortSignal} signal */
async function keepUp(signal) {
  let since;
  while (!signal.aborted) {
    try {
      const overview = await call("console/overview", document.hidden ? {} : { since, wait_secs: WAIT_SECS }, signal);
      showConnection(true);
      byId("sandbox").textContent = `Sandbox: ${overview.sandbox}`;
      rememberSessions(overview);
      showSidebar(overview);
      showApprovals(overview.approvals);
      const started = performance.now();
      if (overview.version !== since) await Promise.all([refreshTimeline(), refreshDetail()]);
      since = overview.version;
      // A slow search is repeated less often.
      await pause(REST_MS + 2 * (performance.now() - started));
      if (document.hidden) await Promise.race([pause(HIDDEN_POLL_MS), untilShown()]);
    } catch (error) {
      if (signal.aborted) return;
      const isFromProxy = error instanceof SyntaxError || [502, 504].includes(error.response?.status);
      if (error instanceof NoAnswer || isFromProxy) showConnection(false);
      else report(error);
      since = undefined;
      await pause(RETRY_MS);
    }
  }
}

account.addEventListener("signed-out", ({ detail }) => {
  signedIn.abort();
  byId("app").remove();
  document.title = "runward";
  byId("signed-out").hidden = false;
  byId("reason").textContent = detail;
});
// A new link pasted into this tab.
addEventListener("hashchange", () => location.reload());

if (await signIn()) {
  const { signal } = signedIn;
  readAddress();
  addEventListener("popstate", readAddress, { signal });
  byId("sign-out").addEventListener("click", signOut);
  startSidebar();
  startApprovals();
  startTimeline(signal);
  startDetail(signal);
  startKeys();
  watchDecisions();
  byId("app").hidden = false;
  await Promise.all([keepUp(signal), watchConnection(signal)]);
}
