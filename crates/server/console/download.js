// Saves all that is stored of a log. Where the quota has dropped a part, a line says so.

import { send, unanswered } from "./api.js";
import { el } from "./dom.js";

/**
 * @param {string} jobId
 * @param {"stdout" | "stderr"} stream
 */
export async function downloadLog(jobId, stream) {
  const path = `jobs/${encodeURIComponent(jobId)}/${stream}`;
  const bytes = async (query, headers) => (await send(path + query, { headers })).blob().catch(unanswered);
  const parts = [];
  for (let offset = 0; ;) {
    try {
      parts.push(await bytes(`?offset=${offset}`));
      break;
    } catch (error) {
      const [start, end] = ["gap", "next"].map((name) => Number(error.response?.headers.get(`runward-${name}-offset`)));
      if (!(end > offset)) throw error;
      if (start > offset) parts.push(await bytes("", { range: `bytes=${offset}-${start - 1}` }));
      parts.push(
        `\n[runward: ${end - Math.max(start, offset)} bytes are missing here, being over the job's quota or expired]\n`,
      );
      offset = end;
    }
  }
  const href = URL.createObjectURL(new Blob(parts));
  el("a", { href, download: `${jobId}-${stream}.log` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
