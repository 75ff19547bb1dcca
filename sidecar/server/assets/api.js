// Calls to the server. Paths are relative, so that the dashboard works under a proxy's prefix.

/** @import { Status } from "./replies" */

const TOKEN = "spotwright-token";
/** A read that takes longer is reported, so that old figures are not taken for live ones. */
const READ_TIMEOUT = 30_000;

/** The server's clock less this machine's, so that ages are right on a laptop whose clock is not. */
let skew = 0;

export class Problem extends Error {
  /** @param {string} message @param {number} status 0 when there was no reply. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** It lasts as long as the tab. @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const now = () => Date.now() + skew;
/** @param {string | number} time */
export const secondsSince = (time) => (now() - new Date(time).getTime()) / 1000;
/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} path @param {RequestInit} init */
async function call(path, init) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = {
    "content-type": "application/json",
    "x-spotwright-dashboard": "1",
    ...(token && { authorization: `Bearer ${token}` }),
  };
  let reply, text;
  try {
    reply = await fetch(`api/${path}`, { ...init, headers });
    text = await reply.text();
  } catch {
    throw new Problem("the server does not answer", 0);
  }
  if (!reply.ok) throw new Problem(text.slice(0, 1000) || `the server answered ${reply.status}`, reply.status);
  return text;
}

/** @param {string} path @param {Record<string, string>} query */
export const get = async (path, query = {}) =>
  JSON.parse(await call(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(READ_TIMEOUT) }));

/** A read that may take a search, and so has the server's time limit alone. @param {string} path @param {Record<string, string>} query */
export const getText = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, {});
/** @param {string} path */
export const getSlow = async (path) => JSON.parse(await getText(path));

/** @param {string} path @param {object} body @param {AbortSignal} [signal] Aborting ends the server's search too. */
export const post = async (path, body, signal) => JSON.parse(await call(path, { method: "POST", body: JSON.stringify(body), signal }));

export async function readStatus() {
  /** @type {Status} */
  const status = await get("status");
  skew = Date.parse(status.now) - Date.now();
  return status;
}

export async function readExample() {
  const reply = await fetch("assets/example.yaml");
  if (!reply.ok) throw new Problem("the example cannot be read", reply.status);
  return reply.text();
}
