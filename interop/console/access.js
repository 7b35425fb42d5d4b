// Who gets into the console.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { api, browser, openConsole, press, runward, sees, serverUrl, session, until } from "./site.js";

/** @type {(page: import("playwright-core").Page) => Promise<string>} */
const credentialOf = (page) => page.evaluate(() => sessionStorage.getItem("runward-credential"));

test("a link signs in once, leaves no cookie, and signing out ends it", async () => {
  const link = runward("console", "--print");
  const context = await browser.newContext();
  const [first, second] = [await context.newPage(), await context.newPage()];
  await first.goto(link);
  await sees(first, "#no-entries", "Nothing has run yet");
  assert.equal(first.url(), link.split("#")[0]);
  assert.deepEqual(await context.cookies(), []);
  await second.goto(link);
  await sees(second, "#reason", "has been used");

  await first.reload();
  await sees(first, "#connection", "Live");
  const credential = await credentialOf(first);
  assert.ok((await api("console/overview", {}, { token: credential })).version);
  await press(first, "Sign out");
  await sees(first, "#reason", "signed out");
  assert.equal((await api("console/overview", {}, { token: credential })).kind, "unauthenticated");
});

test("the file that the browser is opened with leads to a signed-in page", async () => {
  execFileSync(process.env.RUNWARD, ["console"], { env: { ...process.env, BROWSER: "true" }, stdio: "ignore" });
  const page = await browser.newPage();
  await page.goto(`file://${join(process.env.RUNWARD_STATE_DIR, "console.html")}`);
  await sees(page, "#connection", "Live");
});

test("a page from a published port is powerless, even if it knows where the console is", async () => {
  const page = await openConsole();
  const act = await session();
  writeFileSync("index.html", "<title>shop</title><iframe></iframe>");
  await act("run_shell", { command: "/usr/bin/python3 -m http.server 0 --bind 127.0.0.1 &" });
  const { approval_id } = await act("run_shell", { command: "rm -r index.html" });
  await page.getByRole("button", { name: /^Publish/ }).click();
  const [shop] = await Promise.all([page.context().waitForEvent("page"), page.locator("#published a").click()]);
  await shop.locator("iframe").waitFor();
  const inherited = await shop.evaluate(() => [window.opener, document.referrer, document.cookie, sessionStorage.length]);
  assert.deepEqual(inherited, [null, "", "", 0]);

  for (const origin of [new URL(page.url()).origin, serverUrl()]) {
    const url = `${origin}/api/v1/approvals/${approval_id}`;
    const outcomes = await shop.evaluate(async ([url, credential]) => {
      const request = { method: "POST", body: '{"decision": "once"}', credentials: "include" };
      const tries = [{ mode: "no-cors" }, { headers: { authorization: `Bearer ${credential}` } }];
      return Promise.all(tries.map((way) => fetch(url, { ...request, ...way }).then(({ type }) => type, () => "failed")));
    }, [url, await credentialOf(page)]);
    assert.deepEqual(outcomes, ["opaque", "failed"]);
  }
  assert.equal((await api(`approvals/${approval_id}`)).answer, null);

  await shop.locator("iframe").evaluate((frame, src) => new Promise((onload) => Object.assign(frame, { onload, src })), page.url());
  assert.match(shop.frames()[1].url(), /^chrome-error:/);
  const [opened] = await Promise.all([
    page.context().waitForEvent("page"),
    shop.evaluate((url) => void (window.handle = window.open(url)), page.url()),
  ]);
  await sees(opened, "#reason", "link of its own");
  await until(() => shop.evaluate(() => window.handle.closed));
  assert.ok(existsSync("index.html"));
});

test("whoever had the port while the server was down catches no link and keeps no credential", async () => {
  const page = await openConsole();
  const [url, caught] = [serverUrl(), new Set()];
  runward("shutdown");
  await page.locator("#no-answer", { hasText: "runward console" }).waitFor();

  const worker = 'onfetch = (event) => event.respondWith(new Response("caught " + event.request.url))';
  const squatter = createServer((request, response) => {
    if (request.headers.authorization) caught.add(request.headers.authorization.split(" ")[1]);
    response.setHeader("content-type", request.url === "/worker.js" ? "text/javascript" : "text/html");
    response.end(request.url === "/worker.js" ? worker : "");
  }).listen(Number(new URL(url).port), "127.0.0.1");
  await once(squatter, "listening");
  await until(() => caught.size);
  const tab = await page.context().newPage();
  for (const origin of [url, new URL(page.url()).origin]) {
    await tab.goto(origin);
    await tab.evaluate(() => navigator.serviceWorker.register("/worker.js").then(() => navigator.serviceWorker.ready).then(() => {}));
  }
  squatter.close().closeAllConnections();

  await tab.goto(runward("console", "--print"));
  await sees(tab, "#connection", "Live");
  assert.equal(serverUrl(), url);
  for (const credential of caught) assert.equal((await api("console/overview", {}, { token: credential })).kind, "unauthenticated");
  await sees(page, "#reason", "restarted");
  // The trap does work on a link whose origin is known beforehand.
  await tab.goto(runward("console", "--print", "--by-address"));
  await sees(tab, "body", "caught");
});
