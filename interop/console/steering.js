// Stepping in: approvals, hosts and stops, by mouse and by keyboard, here and on a runner.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { api, GATE, openConsole, openRow, press, runward, sees, serverUrl, session, until } from "./site.js";

const act = await session();

/** @param {string} line For `runward run`, which `script` gives a terminal. */
function runAtTerminal(line) {
  const child = spawn("script", ["-qec", '"$RUNWARD" run -c "$LINE"', "/dev/null"], {
    env: { ...process.env, LINE: line },
    // After a failure, it would keep the test from ending.
    timeout: 90_000,
    killSignal: "SIGKILL",
  });
  const run = { child, said: "", exit: once(child, "close") };
  child.stdout.on("data", (bytes) => (run.said += bytes));
  return run;
}

test("an approval lets the waiting command run, with its input intact, and a denial does not", async () => {
  const page = await openConsole();
  for (const name of ["old", "kept"]) mkdirSync(name);
  const allowed = runAtTerminal("rm -r old; echo up$?; read word; echo got $word");
  await sees(page, ".row .state", "Asked you");
  await until(() => allowed.said.includes("not now:"));
  assert.ok(existsSync("old"));
  await press(page.locator(".approval", { hasText: "rm -r old" }), "Allow once");
  await until(() => allowed.said.includes("up0"));
  allowed.child.stdin.write("mine\n");
  assert.deepEqual(await allowed.exit, [0, null]);
  assert.ok(allowed.said.includes("got mine") && !existsSync("old"), allowed.said);

  const denied = runAtTerminal("rm -r kept");
  await press(page.locator(".approval", { hasText: "rm -r kept" }), "Deny");
  assert.deepEqual(await denied.exit, [125, null]);
  assert.ok(existsSync("kept"));
});

test("a blocked host is opened by its button, or by its question", async () => {
  const page = await openConsole();
  for (const button of [(host) => `Allow ${host}`, () => "Allow for session"]) {
    const listener = createServer((socket) => socket.destroy()).listen(0, "127.0.0.2").unref();
    await once(listener, "listening");
    const host = `127.0.0.2:${listener.address().port}`;
    const open = "proxy=${HTTP_PROXY#*//}; exec 3<>/dev/tcp/${proxy/://}";
    const command = String.raw`${open}; printf 'CONNECT ${host} HTTP/1.1\r\n\r\n' >&3; read -r _ status _ <&3; echo $status`;
    const { job_id } = await act("run_shell", { command, wait_secs: 0 });
    await sees(page, "#blocked", host);
    await press(page, button(host));
    await page.locator("#blocked").waitFor({ state: "hidden" });
    // A question about a host that is open by now waits no longer.
    await page.locator("#waiting").waitFor({ state: "hidden" });
    // The connection has waited for the answer, since the console was open.
    const { jobs } = await api("observe_jobs", { jobs: [{ job_id }], until: "exit" });
    assert.equal(jobs[0].stdout, "200\n");
  }
});

test("a background process is listed, and stop ends it", async () => {
  const page = await openConsole();
  const { job_id } = await act("run_shell", { command: "sleep 987 &" });
  await page.locator("#background button", { hasText: "sleep" }).click();
  await press(page, "Stop");
  await page.locator("#background").waitFor({ state: "hidden" });
  assert.equal((await api(`jobs/${job_id}`)).background, undefined);
});

test("the keyboard alone finds a job and stops it, at phone width too", async () => {
  for (const width of [1360, 375]) {
    const page = await openConsole({ viewport: { width, height: 700 } });
    const { job_id } = await act("run_shell", { command: `sleep 900 # keys${width}`, wait_secs: 0 });
    await act("run_shell", { command: `true # keys${width}` });
    const focused = (text) => sees(page, ":focus-visible", text);
    await page.keyboard.press("/");
    await page.keyboard.type(`keys${width}`);
    await sees(page, "li:nth-child(2):last-child > .row", "sleep 900");
    for (const key of ["ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
    await focused("sleep 900");
    assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Stop", exact: true }).waitFor();
    await page.keyboard.press("Tab");
    await focused(/^Stop$/);
    await page.keyboard.press("Enter");
    await sees(page, ".badge", "Stopped");
    assert.equal((await api(`jobs/${job_id}`)).execution_state, "stopped");
    await page.keyboard.press("Escape");
    await focused("sleep 900");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
});

test("a session on a runner shows its output, edits and questions, and the runner its absence", async (context) => {
  const [workspace, state] = ["far", "runner-state"].map((name) => join(process.env.HOME, "..", name));
  mkdirSync(join(workspace, "junk"), { recursive: true });
  const page = await openConsole();
  const env = { ...process.env, RUNWARD_STATE_DIR: state, RUNWARD_TOKEN: runward("token", "create", "box", "--runner") };
  const args = ["runner", "--server", serverUrl(), "--name", "box", "--root", workspace];
  const runner = spawn(process.env.RUNWARD, args, { env, stdio: "ignore" });
  context.after(() => runner.kill());
  await sees(page, "#runners", "0 running");
  const far = await session({ workspace, runner: "box" });

  await far("write_file", { path: "far.txt", content: "written there\n" });
  await openRow(page, "far.txt");
  await sees(page, ".diff .added", "written there");
  await far("run_shell", { command: `echo early; ${GATE}; echo late; sleep 900`, wait_secs: 0 });
  await openRow(page, "echo early");
  await sees(page, ".stdout pre", "early");
  writeFileSync(join(workspace, "gate"), "");
  await sees(page, ".stdout pre", "late");
  await press(page, "Stop");
  await sees(page, ".badge", "Stopped");

  const { approval_id } = await far("run_shell", { command: "rm -r junk" });
  const answered = api(`approvals/${approval_id}?wait_secs=60`);
  await press(page.locator(".approval", { hasText: "junk" }), "Allow once");
  assert.equal((await answered).answer, "once");
  assert.equal((await far("run_shell", { command: "rm -r junk" })).exit_code, 0);
  runner.kill();
  await sees(page, "#runners", "offline");
});
