// Opens the page that the address names, and keeps it and the replica's state fresh.

import { Problem, keepToken, messageOf, readStatus, secondsSince } from "./api.js";
import { fill, h } from "./dom.js";
import { capitalised, span, toSecond } from "./format.js";
import { agents } from "./pages/agents.js";
import { forecasts } from "./pages/forecasts.js";
import { market } from "./pages/market.js";
import { plan } from "./pages/plan.js";
import { savings } from "./pages/savings.js";
import { signIn } from "./pages/sign-in.js";
import { whatIf } from "./pages/what-if.js";
import { badge, code, empty, heading, notice } from "./parts.js";

/** @import { Status } from "./replies" */
/**
 * @typedef {object} Page
 * @property {HTMLElement} element
 * @property {(status: Status) => Promise<void>} [load] Called every few seconds, and never twice at once.
 */
/** @typedef {{query: URLSearchParams, reload: () => void}} Visit */

/** @type {Map<string, (visit: Visit) => Page>} */
const PAGES = new Map(Object.entries({ market, plan, savings, forecasts, agents, "what-if": whatIf }));
const POLL = 3000;
/** The controller surveys each second, and pauses for some seconds while it solves. */
const STALE_SECONDS = 30;

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const regions = /** @type {HTMLSelectElement} */ (byId("region"));

/** @type {Status | undefined} */
let status;
/** @type {unknown} */
let statusError;
/** `barred` is the HTTP status that keeps the page that was asked for from showing. @type {Page & {barred?: number, loading?: boolean, again?: boolean, error?: unknown}} */
let page;

function open() {
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  const wanted = name || "market";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${wanted}` ? "page" : null;
  }
  const visit = { query: new URLSearchParams(query), reload: load };
  show(PAGES.get(wanted)?.(visit) ?? { element: heading("No such page", "Choose one from the bar above.") });
}

/** @param {typeof page} next */
function show(next) {
  page = next;
  byId("page").replaceChildren(page.element);
  document.title = `${page.element.querySelector("h1")?.textContent} · Spotwright`;
}

async function load() {
  const loaded = page;
  loaded.again = loaded.loading;
  if (!status || loaded.loading) return;
  loaded.loading = true;
  try {
    await loaded.load?.({ ...status, region: regions.value || status.region });
    loaded.error = undefined;
  } catch (error) {
    if (!(error instanceof Problem)) console.error(error);
    loaded.error = error;
  }
  loaded.loading = false;
  showNotices();
  if (loaded.again && loaded === page) await load();
}

/** @param {Problem} refusal */
function bar({ status: barred, message }) {
  if (page.barred === barred) return;
  const tryToken = async (/** @type {string} */ token) => {
    keepToken(token);
    await poll();
    return page.barred !== 401 || statusError !== undefined;
  };
  const closed = () => h("div", {}, heading("Closed", ""), empty("The server refuses this browser", `${capitalised(message)}.`));
  show({ element: barred === 401 ? signIn(tryToken) : closed(), barred });
  page.element.querySelector("input")?.focus();
}

async function poll() {
  try {
    status = await readStatus();
    statusError = undefined;
    if (page.barred) open();
    showReplica(status);
    void load();
  } catch (error) {
    if (error instanceof Problem && [401, 403].includes(error.status)) {
      status = statusError = undefined;
      bar(error);
    } else {
      statusError = error;
    }
  }
  showNotices();
}

/** @param {Status} status */
function showReplica(status) {
  const chosen = status.regions.includes(regions.value) ? regions.value : status.region;
  fill(regions, ...status.regions.map((value) => h("option", { value }, value)));
  regions.value = chosen ?? "";
  regions.hidden = status.regions.length < 2;
  fill(byId("version"), `Spotwright ${status.version}`);
}

function role() {
  if (statusError) return badge("Offline", "bad");
  if (!status) return null;
  if (!status.cluster) return badge("No cluster");
  return status.leader ? badge("Leader", "good") : badge("Follower", "warn");
}

/** @param {Status} status */
function stateNotices({ cluster, leader, paused, surveyedAt }) {
  const silence = surveyedAt && !statusError ? secondsSince(surveyedAt) : 0;
  return [
    cluster && !leader &&
      notice("warn", "This replica is not the leader.", "Plans, savings, forecasts and decisions are on the one that holds the Lease: ", code("kubectl get lease spotwright"), "."),
    paused !== null && notice("warn", "All actions are stopped.", capitalised(paused)),
    silence > STALE_SECONDS && notice("warn", "Cluster data is stale.", `The controller last saw the cluster ${span(silence)} ago.`),
  ];
}

function showNotices() {
  const error = statusError ?? page.error;
  const asOf = statusError && status ? ` What is shown is from ${toSecond(status.now)}.` : "";
  fill(byId("role"), role());
  fill(
    byId("notices"),
    error !== undefined && notice("bad", "This page is not up to date.", `${capitalised(messageOf(error))}.${asOf} Trying again.`),
    ...(status ? stateNotices(status) : []),
  );
}

addEventListener("hashchange", () => {
  if (page.barred) return;
  open();
  scrollTo(0, 0);
  page.element.querySelector("h1")?.focus({ preventScroll: true });
  showNotices();
  void load();
});
regions.addEventListener("change", load);
document.addEventListener("visibilitychange", () => document.hidden || poll());

async function keepPolling() {
  if (!page.barred && !(document.hidden && status)) await poll();
  setTimeout(keepPolling, POLL);
}

open();
void keepPolling();
