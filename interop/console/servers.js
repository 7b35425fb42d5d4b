// Servers that jobs start, and their ports.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { api, endSession, openConsole, sees, session } from "./site.js";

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
