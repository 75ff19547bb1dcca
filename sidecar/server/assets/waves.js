// Waves, one to a row. A wave replaces some nodes by cheaper ones, or only deletes them.

import { h } from "./dom.js";
import { capitalised, moment, monthly, quantity, whole } from "./format.js";
import { badge, noted, toneOf } from "./parts.js";
import { zoneLabel } from "./prices.js";

/** @import { Wave, WaveNode, Waves } from "./replies" */
/** @import { Column } from "./table.js" */
/** @typedef {Wave & {proposed: boolean}} Row */

/** @param {Waves} waves @returns {Row[]} */
export const rowsOf = ({ proposed, begun }) => [...proposed.map((wave) => ({ ...wave, proposed: true })), ...begun.map((wave) => ({ ...wave, proposed: false }))];

/** @param {Row} wave */
function state({ proposed, end }) {
  if (proposed) return badge("Proposed", "info");
  return !end ? badge("Running", "info") : end.abandoned === null ? badge("Done", "good") : badge("Given up", "warn");
}

/** @param {WaveNode[]} nodes */
function mix(nodes) {
  const alike = Map.groupBy(nodes, ({ instanceType, zone, capacityType, price }) => [instanceType, zone, capacityType, price].join());
  const lines = [...alike.values()].map((all) => {
    const [{ instanceType, zone, capacityType, price }] = all;
    return noted(`${all.length} × ${instanceType} ${capacityType}, ${monthly(price)}${all.length > 1 ? " each" : ""}`, zoneLabel(zone));
  });
  return nodes.length ? h("div", {}, ...lines) : h("span", { class: "aside" }, "None needed");
}

/** @param {Row} wave */
const remarks = ({ policy, purpose, end }) => [policy, purpose === "safety" && "for safety, not savings", end?.abandoned].filter(Boolean).join("; ");

/** @type {Column<Row>[]} */
export const WAVES = [
  { title: "Wave", kind: "name", cell: (w) => noted(h("span", {}, state(w), " ", !w.proposed && moment(w.began)), capitalised(`policy ${remarks(w)}`)) },
  { title: "Old nodes", kind: "prose", cell: (w) => mix(w.old) },
  { title: "New nodes", kind: "prose", cell: (w) => mix(w.new) },
  { title: "Pods restarted", kind: "number", cell: (w) => whole(w.pods) },
  { title: "Predicted", kind: "number", cell: (w) => monthly(w.predictedSaving) },
  { title: "Realised", kind: "number", lead: true, cell: ({ end }) => (end ? h("strong", { class: toneOf(end.realisedSaving) }, monthly(end.realisedSaving)) : "–") },
];

/** What the waves that have ended took off the bill, in dollars an hour. @param {Waves} waves */
export function tally({ begun }) {
  const ended = begun.flatMap(({ end, ...wave }) => (end ? [{ ...wave, end }] : []));
  const sum = (/** @type {(wave: (typeof ended)[number]) => number} */ of) => ended.reduce((total, wave) => total + of(wave), 0);
  return {
    realised: sum((wave) => wave.end.realisedSaving),
    predicted: sum((wave) => wave.predictedSaving),
    pods: sum((wave) => (wave.end.abandoned === null ? wave.pods : 0)),
    note: ended.length ? `a month, by ${quantity(ended.length, "wave")} since ${moment(ended[ended.length - 1].began).slice(0, -3)}` : "no node has been replaced yet",
  };
}
