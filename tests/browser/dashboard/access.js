// Who gets data from a real server, and who does not.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { MARKUP, assertAccessible, inspect } from "../browser.js";
import { deployment, download, marketFile, open, planWhatIf, see, serve } from "./server.js";

const TOKEN = "a-token-for-this-test-only";
const OWN = { "x-spotwright-dashboard": "1", "content-type": "application/json" };
const READS = ["status", "market", "cluster", "waves", "plan", "savings", "forecasts", "agents"].map((name) => ["GET", `/api/${name}`]);
const CALLS = [...READS, ...["audit", "kept", "download"].map((name) => ["GET", `/api/${name}`]), ...["review", "audit", "what-if"].map((name) => ["POST", `/api/${name}`])];
const QUESTION = JSON.stringify({ request: { manifests: deployment("web", 1) } });
const flags = ["--market", marketFile()];

async function call({ port }, method, path, headers = {}, body = method === "POST" ? QUESTION : "") {
  const [reply] = await once(request({ host: "127.0.0.1", port, method, path, headers, agent: false }).end(body), "response");
  return { status: reply.statusCode, headers: reply.headers, body: await text(reply) };
}

async function assertAll(server, headers, status) {
  for (const [method, path] of CALLS) assert.equal((await call(server, method, path, headers)).status, status, `${method} ${path}`);
}

test("with a token, all data needs it, and probes and metrics do not", async (t) => {
  const server = await serve({ flags, env: { SPOTWRIGHT_TOKEN: TOKEN } });
  await assertAll(server, OWN, 401);
  await assertAll(server, { ...OWN, authorization: `Bearer ${TOKEN}x` }, 401);
  const behindProxy = { ...OWN, authorization: `Bearer ${TOKEN}`, host: "spotwright.example" };
  assert.equal((await call(server, "POST", "/api/what-if", behindProxy)).status, 200);
  for (const path of ["/", "/healthz", "/readyz", "/metrics"]) {
    assert.equal((await call(server, "GET", path, { host: "spotwright.example" })).status, 200, path);
  }

  const page = await open(t, `${server.url}#/plan`);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await see(page, "That token was not accepted.");
  await inspect(page, "sign-in");
  await assertAccessible(page);
  await page.getByLabel("Token").fill(` ${TOKEN} `);
  await page.keyboard.press("Enter");
  await see(page, "Nodes to buy");
  await page.reload();
  await see(page, "Nodes to buy");
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
});

test("a link leads through sign-in to its what-if, and a new token is asked for with nothing lost", async (t) => {
  const server = await serve({ flags, env: { SPOTWRIGHT_TOKEN: TOKEN } });
  const signIn = async (page, token) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  const sender = await open(t, `${server.url}#/what-if`);
  await signIn(sender, TOKEN);
  await planWhatIf(sender, deployment("private", 3));
  assert.match(await download(sender, "JSON"), /Deployment\/private/);
  assert.ok(!sender.url().includes(TOKEN));

  const reader = await open(t, sender.url());
  await reader.getByLabel("Token").waitFor();
  assert.doesNotMatch(await reader.locator("body").innerText(), /private|\$/);
  await signIn(reader, TOKEN);
  await see(reader, "default/Deployment/private");

  await server.stop();
  await serve({ flags, port: server.port, env: { SPOTWRIGHT_TOKEN: "the-next-token" } });
  await signIn(sender, "the-next-token");
  await see(sender, "default/Deployment/private");
});

test("with no token, another host name or another site gets nothing", async () => {
  const server = await serve({ flags });
  for (const [method, path] of READS) assert.equal((await call(server, method, path, OWN)).status, 200, path);
  await assertAll(server, { ...OWN, host: `rebound.example:${server.port}` }, 403);
  await assertAll(server, { ...OWN, "sec-fetch-site": "cross-site" }, 403);
  await assertAll(server, { ...OWN, "sec-fetch-site": "same-site" }, 403);
  // All that a form on another site can send.
  await assertAll(server, { "content-type": "text/plain" }, 403);
  const preflight = await call(server, "OPTIONS", "/api/what-if", { origin: "http://other.example", "access-control-request-method": "POST" });
  assert.deepEqual([preflight.status, preflight.headers["access-control-allow-origin"]], [403, undefined]);
  assert.equal((await call(server, "GET", "/metrics", { host: "spotwright.example" })).status, 200);
  assert.equal((await call(server, "GET", "/elsewhere")).status, 404);
  assert.equal((await call(server, "POST", "/api/what-if", OWN, "{")).status, 400);
  assert.equal((await call(server, "POST", "/api/what-if", OWN, " ".repeat((16 << 20) + 1))).status, 413);
});

test("a what-if runs in the lanes of gRPC, is refused when they are full, and frees them when cancelled", async (t) => {
  const server = await serve({ flags: ["--solvers=1", "--queue=0"] });
  const running = async (count) => {
    const line = `spotwright_solves_running{lane="large"} ${count}`;
    for (let tries = 0; !(await call(server, "GET", "/metrics")).body.includes(line); tries++) {
      assert.ok(tries < 300, `never ${line}`);
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  };
  const workloads = Array.from({ length: 100 }, (_, at) => deployment(`app-${at}`, 30, `${100 + 7 * at}m`, `${4000 - 11 * at}Mi`));
  const manifests = workloads.join("\n---\n");
  const page = await open(t, `${server.url}#/what-if`);
  await page.getByLabel("Search time").fill("60");
  await page.getByLabel("YAML or JSON").fill(manifests);
  await page.keyboard.press("Control+Enter");
  await running(1);
  const refused = await call(server, "POST", "/api/what-if", OWN, JSON.stringify({ request: { manifests } }));
  assert.deepEqual([refused.status, refused.body], [429, "the queue for large plans is full; try again later"]);
  await page.getByRole("button", { name: "Cancel" }).click();
  await running(0);
  await see(page, "Cancelled.");
});

test("the browser itself refuses to parse a string as markup, and a refusal is explained", async (t) => {
  const server = await serve({ flags });
  const { headers } = await call(server, "GET", "/");
  assert.match(headers["content-security-policy"], /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  const page = await open(t, `${server.url}#/nowhere`);
  await see(page, "No such page");
  await page.route("**/api/status*", async (route) => route.fulfill({ response: await route.fetch({ headers: { ...OWN, host: "rebound.example" } }) }));
  await see(page, "answers only as localhost or 127.0.0.1");
  await inspect(page, "closed");
  page.removeAllListeners("console");
  await assert.rejects(page.evaluate((markup) => (document.body.innerHTML = markup), MARKUP), /TrustedHTML/);
});
