// Waves, one to a row. A wave replaces some nodes by cheaper ones, or only deletes them.

import { h } from "./dom.js";
import { capitalised, moment, monthly, quantity, toDay, toMinute, whole } from "./format.js";
import { badge, noted, tile, toneOf } from "./parts.js";
import { zoneLabel } from "./prices.js";

/** @import { Wave, WaveNode, Waves } from "./replies" */
/** @import { Column } from "./table.js" */
/** @typedef {Wave & {proposed: boolean}} Row */

const DAY = 86_400_000;

/** @param {Waves} waves @returns {Row[]} */
export const rowsOf = ({ proposed, begun }) => [...proposed.map((wave) => ({ ...wave, proposed: true })), ...begun.map((wave) => ({ ...wave, proposed: false }))];

/** @param {Row} wave */
function state({ proposed, end }) {
  if (proposed) return badge("Proposed", "info");
  return !end ? badge("Running", "info") : end.abandoned === null ? badge("Done", "good") : badge("Given up", "warn");
}

/** @param {WaveNode[]} nodes */
function mix(nodes) {
  const line = (/** @type {WaveNode[]} */ alike) => {
    const [{ instanceType, capacityType, price }] = alike;
    return h("div", {}, `${alike.length} × ${instanceType} ${capacityType}, ${monthly(price)}${alike.length > 1 ? " each" : ""} `);
  };
  const lines = [...Map.groupBy(nodes, ({ zone }) => zone)].map(([zone, own]) => {
    const alike = Map.groupBy(own, ({ instanceType, capacityType, price }) => [instanceType, capacityType, price].join());
    return noted(h("div", {}, ...[...alike.values()].map(line)), `in ${zoneLabel(zone)} `);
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
    ended,
  };
}

/** Only a day's waves are added up, since a daily load gives the same dollars to save each evening. @param {Waves} waves */
export function savedTile(waves) {
  const all = tally(waves).ended.filter(({ end }) => end.abandoned === null || end.realisedSaving !== 0);
  const counted = all.filter(({ began }) => Date.parse(all[0].began) - Date.parse(began) < DAY);
  const [realised, since] = [counted.reduce((sum, { end }) => sum + end.realisedSaving, 0), counted.at(-1)?.began];
  const note = since ? `a month, summed over ${quantity(counted.length, "wave")} since ${toDay(since)}, ${toMinute(since)}` : "no node has been replaced yet";
  return tile("Saved by waves", monthly(realised), note, toneOf(realised));
}
