// A server started by `runward console`, and a real Chromium. The Rust tests give each file a home of its own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const PATIENCE_MS = 60_000;

/** A shell line that waits until the file `gate` is there, and takes it. */
export const GATE = "until [ -e gate ]; do sleep 0.01; done; rm gate";

/** @param {...string} args */
export const runward = (...args) =>
  execFileSync(process.env.RUNWARD, args, { encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] }).trim();

/** @param {string} name */
const stateFile = (name) => readFileSync(join(process.env.RUNWARD_STATE_DIR, name), "utf8").trim();

/** @returns {string} */
export const serverUrl = () => JSON.parse(stateFile("server.json")).url;

/**
 * @param {string} path
 * @param {object} [body]
 * @param {string} [token]
 */
export async function api(path, body, token = stateFile("owner-token")) {
  const headers = { authorization: `Bearer ${token}` };
  const request = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  return (await fetch(`${serverUrl()}/api/v1/${path}`, request)).json();
}

/**
 * Makes a session, attached to the working directory unless `fields` say otherwise.
 * @param {object} [fields]
 * @returns {Promise<((action: string, body: object) => Promise<any>) & {id: string}>} What sends it actions.
 */
export async function session(fields = {}) {
  runward("sessions");
  const made = await api("sessions", { workspace: process.cwd(), ...fields });
  assert.ok(made.session_id, made.message);
  return Object.assign((action, body) => api(`sessions/${made.session_id}/${action}`, body), { id: made.session_id });
}

/** @param {() => unknown} holds For what nothing announces. */
export async function until(holds) {
  const giveUp = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert.ok(Date.now() < giveUp, `gave up waiting for ${holds}`);
    await sleep(20);
  }
}

const executablePath = process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium")).find(existsSync);
assert.ok(executablePath, "chromium is not on PATH");
const args = ["--disable-gpu", "--disable-quic", "--no-proxy-server"];
export const browser = await chromium.launch({ executablePath, args });

/** @type {string[]} */
const faults = [];
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});
after(() => browser.close());

/**
 * A signed-in console. A script error in it, or a breach of its content policy, fails the test.
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function openConsole(options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  await page.goto(runward("console", "--print"));
  await sees(page, "#connection", "Live");
  return page;
}

/** @typedef {import("playwright-core").Page} Page */

/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
export const sees = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/** @type {(page: Page, text: string | RegExp) => Promise<void>} */
export const openRow = (page, text) => page.locator(".row", { hasText: text }).first().click();

/** @type {(within: Page | import("playwright-core").Locator, name: string) => Promise<void>} */
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
