// How far the prices behind a page's dollars can be trusted, and what their zones are called.

import { secondsSince } from "./api.js";
import { h } from "./dom.js";
import { marked, span } from "./format.js";
import { notice } from "./parts.js";

/** @import { Prices, Status, Zone } from "./replies" */

/** The default of a SpotPolicy's `maxPriceAge`. */
const STALE_SECONDS = 3600;

/** @type {Map<string, Zone>} */
const zones = new Map();

/** The server's prices now. @param {Status} status */
export const pricesIn = (status, region = status.region) => status.prices.find((prices) => prices.region === region);

/** Whether the server has other prices than those that an answer rests on. @param {Prices} prices @param {Status} status */
export const haveMoved = ({ region, version }, status) => (pricesIn(status, region)?.version ?? version) !== version;

/** @param {Prices} prices */
export function priceNotice({ asOf, estimated }) {
  const age = asOf ? secondsSince(asOf) : NaN;
  const sources = h("a", { href: "#/market", "data-key": "sources" }, "Sources");
  const old = age > STALE_SECONDS ? `${span(age)} old` : "";
  if (estimated) return notice("warn", "Estimated prices.", `Every dollar here rests on them${old && `, and they are at least ${old}`}. `, sources);
  if (Number.isNaN(age)) return notice("warn", "Undated prices.", "Every dollar here rests on them. ", sources);
  return old && notice("warn", `Stale prices: ${old}.`, "Every dollar here rests on them. ", sources);
}

/** @param {Status} status */
export function learnZones({ prices }) {
  for (const zone of prices.flatMap((own) => own.zones)) {
    // A name stays confirmed when the zone's last node has gone.
    if (!zone.nameAssumed || zones.get(zone.id)?.nameAssumed !== false) zones.set(zone.id, zone);
  }
}

/**
 * Such as "us-east-1a (use1-az2)". Names differ between accounts, so a tilde marks one that no node has confirmed.
 * @param {string} id @param {string | null} [ownName] From a node's label.
 */
export function zoneLabel(id, ownName) {
  const { name, nameAssumed } = ownName ? { name: ownName, nameAssumed: false } : (zones.get(id) ?? { name: id, nameAssumed: false });
  return name === id ? id : `${marked(name, nameAssumed)} (${id})`;
}

/** @param {string} sentence */
export const withZoneNames = (sentence) => sentence.replace(/(?<![\w(-])\w+(-\w+)*-az\d+\b/g, (id) => zoneLabel(id));
