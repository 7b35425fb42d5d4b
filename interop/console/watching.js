// Seeing what an agent does.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  api,
  directory,
  endSession,
  GATE,
  openConsole,
  openRow,
  press,
  runward,
  sees,
  seesRow,
  serverPid,
  session,
} from "./site.js";

const act = await session();

test("a fresh state says how to connect an agent", async () => {
  const page = await openConsole();
  await sees(page, "#first-steps", "runward setup claude");
  runward("run", "-c", "echo hello");
  await seesRow(page, "echo hello", "Your terminal in workspace");
  assert.ok(await page.locator("#first-steps").isHidden());
});

test("no agent can take one of the owner's titles", async () => {
  const page = await openConsole();
  for (const [field, title] of [
    ["client", "Your terminal"],
    ["name", "Your console"],
    ["client", "Y\u043eur terminal"],
  ]) {
    const impostor = await session({ [field]: title });
    await impostor("run_shell", { command: "echo impostor" });
    await seesRow(page, "echo impostor", `Agent “${title}”`);
    await endSession(impostor);
  }
});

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
  await sees(page, ".stderr pre", "oops");
  assert.equal((await api("console/overview", {})).version, version);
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
  await session({ client: markup });
  await sees(page, ".session", markup);
  assert.equal(await page.locator(":is(#work, #sidebar) :is(img, b, a)").count(), 0);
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
  const widths = await page
    .locator("img.plot")
    .evaluateAll((images) => Promise.all(images.map((image) => image.decode().then(() => image.naturalWidth))));
  assert.ok(widths.length === 2 && widths[0] > 300 && widths[1] === 9, String(widths));
  assert.equal(await page.locator("#detail :is(svg, script, b)").count(), 0);
});

test("a script is shown apart from its arguments, and a program's arguments as they were given", async () => {
  const page = await openConsole();
  const scripts = [
    ["run_script", { language: "bash", script: "echo script" }],
    ["exec", { command: "echo embedded" }],
  ];
  for (const [action, request] of scripts) {
    const text = request.script ?? request.command;
    await act(action, { ...request, args: ["src", "two words"] });
    await openRow(page, `${text} ↵ # with arguments: src`);
    await sees(page, ".labelled", "Argumentssrc 'two words'");
    await sees(page, ".command", new RegExp(`^${text}$`));
  }
  await act("run_process", { executable: "echo", args: ["a;", "$HOME"], env: { MODE: "x" } });
  await openRow(page, "echo a;");
  await sees(page, ".command", "echo 'a;' '$HOME'");
  await sees(page, "#detail .facts", "with MODE set");
});

test("agents in one project have names, which last when a session ends", async () => {
  const [workspace, agents] = [directory("shop"), []];
  for (const client of ["claude-code", "codex", "claude-code"]) {
    agents.push(await session({ workspace, client }));
    await agents.at(-1)("run_shell", { command: `true agent${agents.length}` });
  }
  await endSession(agents[0]);
  const page = await openConsole();
  for (const [index, name] of ["Claude Code", "Codex", "Claude Code 2"].entries())
    await seesRow(page, `agent${index + 1}`, `${name} in shop`);
  await page.getByText("Ended", { exact: true }).click();
  await page.locator("#ended button", { hasText: "Claude Code" }).click();
  await sees(page, "li:only-child > .row", "agent1");
});

test("a job that waits for input says so, and input and a stop are shown with their job", async () => {
  const page = await openConsole();
  const { job_id } = await act("run_shell", {
    command: `${GATE}; read name; sleep 900`,
    keep_stdin: true,
    wait_secs: 0,
  });
  await seesRow(page, "read name", "Running");
  writeFileSync("gate", "");
  await seesRow(page, "read name", "Waits for input");
  await api("send_input", { job_id, input: "Ada\n", wait_secs: 0 });
  await seesRow(page, "read name", "Running");
  await api("stop_job", { job_id });
  await sees(page, ".row .summary", /^Sent input to until .*read name/);
  await openRow(page, /^Stopped until .*read name/);
  await press(page, "Show the job");
  await sees(page, ".badge", /^Stopped$/);
});

test("images and snapshots are listed, and a session says which it came from", async () => {
  const [page, image] = [await openConsole(), `oci:${directory("images")}/layout:tiny`];
  const build = `mkdir -p root/{bin,usr}; cp "$(type -P busybox)" root/bin/sh
    umoci init --layout layout; umoci new --image layout:tiny; umoci insert --image layout:tiny root /`;
  execFileSync("bash", ["-ec", build], { cwd: directory("images"), stdio: "ignore" });
  const first = await session({ workspace: undefined, image, name: "prepared" });
  await sees(page, "#images", "layout:tiny");
  const { snapshot_id } = await first("snapshots", {});
  await sees(page, "#snapshots", `${snapshot_id}of prepared`);
  await session({ workspace: undefined, snapshot: snapshot_id, labels: { task: "7" } });
  await sees(page, ".session", `task=7 · from ${snapshot_id}`);
});

test("a server that hangs is not called live, and no answer is sent to it", async (context) => {
  const [page, pid] = [await openConsole(), serverPid()];
  const { approval_id } = await act("run_shell", { command: "rm -r hung" });
  await sees(page, ".approval", "rm -r hung");
  process.kill(pid, "SIGSTOP");
  context.after(() => process.kill(pid, "SIGCONT"));
  await sees(page, "#connection", "No answer");
  await press(page, "Allow once");
  await sees(page, "#problem", "No answer from the server");
  process.kill(pid, "SIGCONT");
  await sees(page, "#connection", "Live");
  assert.equal((await api(`approvals/${approval_id}`)).answer, null);

  await page.route("**/approvals/*", (route) => route.abort());
  await press(page, "Dismiss");
  await press(page, "Allow once");
  await sees(page, "#problem", "No answer from the server");
});
