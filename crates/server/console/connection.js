// Whether the server answers. One that hangs keeps a long poll open, so it is asked a quick question as well.

import { pause, untilShown } from "./api.js";
import { byId } from "./dom.js";

const CHECK_EVERY_MS = 3000;
const TIMEOUT_MS = 6000;

export let isAnswering = true;

/** @param {boolean} hasAnswered */
export function showConnection(hasAnswered) {
  const [status, text] = [byId("connection"), hasAnswered ? "Live" : "No answer"];
  isAnswering = hasAnswered;
  if (status.textContent === text) return;
  Object.assign(status, { textContent: text, className: hasAnswered ? "good" : "bad" });
  byId("no-answer").hidden = hasAnswered;
}

/** @param {AbortSignal} signal */
export async function watchConnection(signal) {
  for (;;) {
    await pause(CHECK_EVERY_MS);
    await untilShown();
    const asked = fetch("../health", {
      cache: "no-store",
      credentials: "omit",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const health = await asked.then((response) => response.json()).catch(() => null);
    if (signal.aborted) return;
    showConnection(Boolean(health?.status));
  }
}
