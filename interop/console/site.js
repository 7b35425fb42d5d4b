// A server started by `runward console`, and a real browser. The Rust tests give each file a home of its own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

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

/** @returns {number} */
export const serverPid = () => JSON.parse(stateFile("server.json")).pid;

/**
 * @param {string} path
 * @param {object} [body]
 * @param {{token?: string, method?: string}} [options]
 */
export async function api(path, body, { token = stateFile("owner-token"), method = body ? "POST" : "GET" } = {}) {
  const request = { method, headers: { authorization: `Bearer ${token}` }, body: body && JSON.stringify(body) };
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

/** @param {{id: string}} ended */
export const endSession = ({ id }) => api(`sessions/${id}`, undefined, { method: "DELETE" });

/**
 * A new directory beside the home directory.
 * @param {string} name
 */
export function directory(name) {
  const path = join(process.env.HOME, "..", name);
  mkdirSync(path, { recursive: true });
  return path;
}

/**
 * Starts runner `box`, which may attach `root`, for as long as the test lasts.
 * @param {import("node:test").TestContext} context
 * @param {string} root
 */
export async function startRunner(context, root) {
  const RUNWARD_TOKEN = runward("token", "create", "box", "--runner");
  const env = { ...process.env, RUNWARD_STATE_DIR: directory("runner-state"), RUNWARD_TOKEN };
  const args = ["runner", "--server", serverUrl(), "--name", "box", "--root", root];
  const runner = spawn(process.env.RUNWARD, args, { env, stdio: "ignore" });
  context.after(() => runner.kill());
  await until(async () => (await api("list_runners", {})).runners.some(({ online }) => online));
  return runner;
}

/** @param {() => unknown} holds For what nothing announces. */
export async function until(holds) {
  const giveUp = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert.ok(Date.now() < giveUp, `gave up waiting for ${holds}`);
    await sleep(20);
  }
}

/** @param {string} program */
function onPath(program) {
  const path = process.env.PATH.split(delimiter)
    .map((dir) => join(dir, program))
    .find(existsSync);
  assert.ok(path, `${program} is not on PATH`);
  return path;
}

// Playwright's own Firefox is patched. This channel drives a stock one, over WebDriver BiDi.
export const browser = await (process.env.CONSOLE_BROWSER === "firefox"
  ? firefox.launch({ executablePath: onPath("firefox-esr"), channel: "moz-firefox" })
  : chromium.launch({
      executablePath: onPath("chromium"),
      args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"],
    }));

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

/** @type {(page: Page, text: string | RegExp, state: string | RegExp) => Promise<void>} */
export const seesRow = (page, text, state) =>
  page.locator(".row", { hasText: text }).filter({ hasText: state }).first().waitFor();

/**
 * Whether this text is inside every box that could hide it, so that a reader needs no scrolling to see it.
 * @param {Page} page
 * @param {string} selector
 * @param {string} text
 */
export const isInSight = (page, selector, text) =>
  page.locator(selector).evaluate((root, text) => {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode() && !walker.currentNode.data.includes(text));
    const [range, start] = [new Range(), walker.currentNode.data?.indexOf(text) ?? -1];
    if (start < 0) return false;
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + text.length);
    const { x, y, width, height } = range.getBoundingClientRect();
    return root.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  }, text);
