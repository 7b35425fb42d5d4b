// Seeing what an agent does.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { api, GATE, openConsole, openRow, press, sees, session, until } from "./site.js";

const act = await session();

test("output arrives while the job runs, in colour, and watching leaves no record", async () => {
  const page = await openConsole();
  const command = String.raw`printf '\e[31mfirst\e[0m\n10%%\r'; ${GATE}; echo 99%; echo oops >&2; exit 3`;
  await act("run_shell", { command, wait_secs: 0 });
  await openRow(page, "first");
  await sees(page, ".stdout pre", "10%");
  await sees(page, ".badge", "Running");
  assert.equal(await page.locator(".stdout span[style]").getAttribute("style"), "color: var(--ansi-1);");
  const { job_id } = (await api("list_jobs", {})).jobs[0];
  const { observation_token: since } = await api(`console/jobs/${job_id}`, {});
  const unchanged = await api("observe_jobs", { jobs: [{ job_id, observation_token: since }], wait_secs: 0 });
  assert.equal(unchanged.wake_reason, "timeout", "the page would poll a silent job without waiting");
  writeFileSync("gate", "");
  await sees(page, ".stderr pre", "oops");
  await sees(page, ".stdout pre", "99%");
  assert.equal(await page.locator(".stdout pre").textContent(), "first\n99%\n");
  await sees(page, ".row .state", "Exit 3");

  const { version } = await api("console/overview", {});
  await page.reload();
  await openRow(page, "first");
  await sees(page, ".stderr pre", "oops");
  assert.equal((await api("console/overview", {})).version, version);
});

test("a job with a terminal shows its screen", async () => {
  const page = await openConsole();
  await act("run_shell", { command: String.raw`printf 'old\e[2J\e[Hnew screen'`, pty: true });
  await openRow(page, "new screen");
  await sees(page, ".screen", /^new screen$/);
});

test("an edit and a write each show their diff", async () => {
  const page = await openConsole();
  writeFileSync("cart.txt", "one\ntwo\nthree\n");
  await act("edit_file", { path: "cart.txt", old_text: "two", new_text: "2" });
  await act("write_file", { path: "cart.txt", content: "one\n2\n3\n" });
  await page.getByLabel("Edits").check();
  await until(async () => (await page.locator(".row").count()) === 2);
  for (const [action, removed, added] of [["edit", /2\s+-two$/, /2\+2$/], ["write", /3\s+-three$/, /3\+3$/]]) {
    await openRow(page, action);
    await sees(page, ".diff .removed", removed);
    await sees(page, ".diff .added", added);
  }
});

test("markup and control characters stay text", async () => {
  const page = await openConsole();
  const markup = "<img src=x onerror=alert(1)><b>bold";
  await act("write_file", { path: `${markup}\u202e.txt`, content: markup });
  await openRow(page, `${markup}‹U+202E›.txt`);
  await sees(page, ".diff", markup);
  await sees(page, ".panel h3", markup);
  await act("run_shell", { command: `echo '${markup}\u202e\x1b]8;;http://example.com\x07link\x1b[8m shown'` });
  await openRow(page, `echo '${markup}‹U+202E›‹U+001B›]8`);
  await sees(page, ".stdout pre", `${markup}‹U+202E›link shown`);
  const refused = await act("run_shell", { command: `rm -r '${markup}\u2066\r'` });
  await sees(page, ".approval pre", `rm -r '${markup}‹U+2066›‹U+000D›'`);
  assert.equal(await page.locator("#work :is(img, b, a)").count(), 0);
  await api(`approvals/${refused.approval_id}`, { decision: "deny" });
});

test("plots are images, and a cell's HTML is not shown", async () => {
  const page = await openConsole();
  const code = `import matplotlib.pyplot as plt
from IPython.display import HTML, SVG, display
plt.plot([1, 3, 2]); plt.show()
display(SVG('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'))
display(HTML('<b>bold</b>'))`;
  const cell = await act("ipython", { code, wait_secs: 0 });
  assert.ok(cell.job_id, cell.message);
  await openRow(page, "import matplotlib");
  await sees(page, ".panel pre", "HTML object");
  const widths = await page.locator("img.plot").evaluateAll((images) =>
    Promise.all(images.map((image) => image.decode().then(() => image.naturalWidth))),
  );
  assert.ok(widths.length === 2 && widths[0] > 300 && widths[1] === 9, String(widths));
  assert.equal(await page.locator("#detail :is(svg, script, b)").count(), 0);
});

test("search covers the whole journal, and the page holds one page of it", async () => {
  const busy = await session({ workspace: undefined });
  await busy("run_shell", { command: `: ${"x".repeat(300)} Needle_100%` });
  for (let number = 0; number < 600; number++) await busy("run_process", { executable: "true", args: [`n${number}.`] });
  const page = await openConsole();
  await page.locator(".session", { hasText: busy.id }).click();
  await sees(page, "#scope", busy.id);
  for (let first = 599; first > 0; first -= 100) {
    await sees(page, "li:first-child > .row", `n${first}.`);
    await sees(page, "li:nth-child(100):last-child > .row", `n${first - 99}.`);
    await press(page, "Older");
  }
  await sees(page, "li:only-child > .row", "xxx");
  await page.getByLabel("Search the timeline").fill("needle_1000");
  await sees(page, "#no-entries", "Nothing matches");
  await page.getByLabel("Search the timeline").fill("needle_100%");
  await openRow(page, "xxx");
  await sees(page, ".command", "Needle_100%");
});

test("a large log shows its end, and can be paged, searched and downloaded", async () => {
  const page = await openConsole();
  await act("run_shell", { command: `echo begun; ${GATE}; seq 1 1000000`, wait_secs: 0 });
  await openRow(page, "seq 1");
  const log = page.locator(".stdout");
  const shows = async (text) => {
    await sees(page, ".stdout pre", text);
    assert.ok((await log.locator("pre").textContent()).length < 200_000);
    assert.ok((await page.locator("*").count()) < 2000);
  };
  await shows("begun");
  writeFileSync("gate", "");
  await shows(/\n1000000\n$/);
  await press(log, "Earlier");
  await shows(/^9\d+\n[\d\n]*\n99[1-6]\d{3}\n\d*$/);
  await press(log, "Start");
  await shows(/^begun\n1\n2\n/);
  await log.getByLabel("Find in stdout").fill("543210");
  await page.keyboard.press("Enter");
  await shows(/^543211:543210\n$/);
  const [download] = await Promise.all([page.waitForEvent("download"), press(log, "Download")]);
  assert.equal(readFileSync(await download.path()).length, 6_888_902);
});
