// Servers that jobs start, and their ports.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { api, endSession, GATE, openConsole, sees, seesRow, session } from "./site.js";

const SERVER = "/usr/bin/python3 -m http.server 0 --bind 127.0.0.1";

const act = await session();

test("a published port can be closed after its job has gone", async () => {
  const page = await openConsole();
  const { job_id } = await act("run_shell", { command: `${SERVER} &` });
  await page.getByRole("button", { name: /^Publish/ }).click();
  const { port } = new URL(await page.locator("#published a").getAttribute("href"));
  await api("stop_job", { job_id });
  await sees(page, "#published", "nothing listens");
  await page.getByRole("button", { name: /^Close port/ }).click();
  await page.locator("#published").waitFor({ state: "hidden" });
  await sees(page, ".row", "You revoked port");
  const successor = createServer().listen(Number(port), "127.0.0.1");
  await once(successor, "listening");
  successor.close();
});

test("a notebook's kernel is listed without its ports", async () => {
  const [page, notebook] = [await openConsole(), await session()];
  const code = "import socket; held = socket.create_server(('127.0.0.1', 0))";
  assert.equal((await notebook("ipython", { code, wait_secs: 300 })).exit_code, 0);
  await sees(page, "#background", "Notebook kernel");
  assert.doesNotMatch(await page.locator("#background").textContent(), /port|Publish/);
  await endSession(notebook);
});

test("a server can be published though it has no `&`, or is silent and slow to listen", async () => {
  const page = await openConsole();
  // One process throughout, whose only news is the port.
  const silent = "import socket, time; time.sleep(18); held = socket.create_server(('127.0.0.1', 0)); time.sleep(900)";
  for (const command of [SERVER, `/usr/bin/python3 -c "${silent}" >log 2>&1 &`]) {
    const { job_id } = await act("run_shell", { command, wait_secs: 0 });
    await page.getByRole("button", { name: /^Publish/ }).click();
    await sees(page, "#published .note", /port \d+$/);
    await api("stop_job", { job_id });
    await page.getByRole("button", { name: /^Close port/ }).click();
    await page.locator("#background").waitFor({ state: "hidden" });
  }
});

test("a background process that crashes has failed, and one that finishes or is asked to go has not", async () => {
  const page = await openConsole();
  const endings = [
    ["exit 3", "Failed: exit 3"],
    ["kill -SEGV $BASHPID", "Failed: signal 11"],
    ["kill $BASHPID", "Ended by a signal"],
    ["exit 0", "Done"],
  ];
  for (const [ending, label] of endings) {
    await act("run_shell", { command: `(${GATE}; ${ending}) &` });
    await seesRow(page, `${ending})`, "In background");
    writeFileSync("gate", "");
    await seesRow(page, `${ending})`, label);
  }
  await page.getByLabel("Failed").check();
  await page.locator(".row", { hasText: "exit 0" }).waitFor({ state: "detached" });
  await seesRow(page, "exit 3)", "Failed");
});
