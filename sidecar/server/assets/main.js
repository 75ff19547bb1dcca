// Opens the page that the address names, and keeps it and the replica's state fresh.

import { readAddress, remember } from "./address.js";
import { Problem, keepToken, messageOf, readStatus, secondsSince } from "./api.js";
import { fill, h } from "./dom.js";
import { capitalised, span, toSecond } from "./format.js";
import { agents } from "./pages/agents.js";
import { forecasts } from "./pages/forecasts.js";
import { market } from "./pages/market.js";
import { nodes } from "./pages/nodes.js";
import { overview } from "./pages/overview.js";
import { plan } from "./pages/plan.js";
import { savings } from "./pages/savings.js";
import { signIn } from "./pages/sign-in.js";
import { whatIf } from "./pages/what-if.js";
import { badge, code, empty, heading, notice } from "./parts.js";
import { learnZones, priceNotice, pricesIn } from "./prices.js";

/** @import { Prices, Status } from "./replies" */
/**
 * @typedef {object} Page
 * @property {HTMLElement} element
 * @property {(status: Status) => Promise<void>} [load] Called every few seconds, and never twice at once.
 * @property {() => Prices | undefined | false} [prices] Those behind its dollars, if not the server's current ones. `false` where it shows none.
 */
/** @typedef {{query: URLSearchParams, reload: () => void}} Visit */

/** @type {Map<string, (visit: Visit) => Page>} */
const PAGES = new Map(Object.entries({ overview, nodes, savings, plan, "what-if": whatIf, market, forecasts, agents }));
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

/** The region that the address or the reader chose. @type {string | undefined} */
let region;

function open() {
  const { name: wanted, query } = readAddress();
  region = query.get("region") ?? (status && pricesIn(status, region ?? null)?.region);
  if (status) showReplica(status);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${wanted}` ? "page" : null;
  }
  const visit = { query, reload: load };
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
  fill(regions, ...status.prices.map(({ region: value }) => h("option", { value }, value)));
  regions.value = pricesIn(status, region ?? null)?.region ?? status.region ?? "";
  regions.hidden = status.prices.length < 2;
  remember(readAddress().name, { region });
  learnZones(status);
  fill(byId("version"), `Spotwright ${status.version}`);
}

function role() {
  if (statusError) return badge("Offline", "bad");
  if (!status) return null;
  if (!status.cluster) return badge("No cluster");
  return status.leader ? badge("Leader", "good") : badge("Follower", "warn");
}

/** @param {Status} status */
function stateNotices(status) {
  const { cluster, leader, paused, surveyedAt } = status;
  const prices = page.prices?.() ?? pricesIn(status, regions.value);
  const silence = surveyedAt && !statusError ? secondsSince(surveyedAt) : 0;
  return [
    cluster && !leader &&
      notice("warn", "This replica is not the leader.", "The bill, plans, forecasts and decisions are on the one that holds the Lease: ", code("kubectl get lease spotwright"), "."),
    paused !== null && notice("warn", "All actions are stopped.", capitalised(paused)),
    silence > STALE_SECONDS && notice("warn", "Cluster data is stale.", `The controller last saw the cluster ${span(silence)} ago.`),
    region && region !== regions.value && notice("bad", `This link is for ${region}, which this server has no prices for.`, "Nothing below is what its sender saw."),
    prices && priceNotice(prices),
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
regions.addEventListener("change", () => {
  region = regions.value;
  remember(readAddress().name, { region });
  void load();
});
document.addEventListener("visibilitychange", () => document.hidden || poll());

async function keepPolling() {
  if (!page.barred && !(document.hidden && status)) await poll();
  setTimeout(keepPolling, POLL);
}

open();
void keepPolling();
