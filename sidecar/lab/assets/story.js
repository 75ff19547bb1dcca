// Who acted, toward what goal, under which settings, and what they bought.
/** @import { Entry, Machine, Report, Setting } from "./types" */
import { SIDES, SIDE_NAMES, clock, figure, html, small, table } from "./elements.js";
import { chip } from "./verdicts.js";

const AGENT_NAMES = {
  stimulus: "Stimulus",
  kubernetes: "Kubernetes",
  karpenter: "Karpenter",
  hpa: "HPA",
  provisioner: "SpotPolicy",
  scaler: "PredictiveScaler",
};

/** @param {Entry[]} entries */
export function narrative(entries) {
  if (entries.length === 0) return html("p", { class: "aside" }, "Nothing was decided.");
  const line = (/** @type {Entry} */ entry) =>
    html("li", { class: entry.agent }, html("span", {}, clock(entry.second)), html("p", {}, html("b", {}, AGENT_NAMES[entry.agent]), ` ${entry.text}`));
  return html("ol", { class: "story" }, ...entries.map(line));
}

/** @param {Machine[]} nodes */
export function machines(nodes) {
  if (nodes.length === 0) return html("p", { class: "aside" }, "No node was launched.");
  const life = (/** @type {Machine} */ node) => `from ${clock(node.claimedSecond)}${node.deletedSecond == null ? "" : ` to ${clock(node.deletedSecond)}`}`;
  return table(nodes, [
    { head: "Type", cell: (node) => [node.instanceType, small(`${node.capacityType}, ${node.zone}`)] },
    { head: "$/h", numeric: true, cell: (node) => [figure(node.hourlyPriceUsd)] },
    { head: "Speed", numeric: true, cell: (node) => [node.speed == null ? "–" : `${node.speed.toFixed(2)}×`] },
    { head: "Claimed by", cell: (node) => [AGENT_NAMES[node.claimedBy], small(life(node))] },
  ]);
}

/** @param {Report} report */
export function goals({ agents, metrics }) {
  const activity = (/** @type {number | null} */ count) => (count == null ? "–" : `${count} ${count === 1 ? "entry" : "entries"}`);
  const judged = (/** @type {string} */ key) => metrics.filter((metric) => metric.key === key).flatMap((metric) => [chip(metric.verdict), small(metric.name)]);
  return table(agents, [
    { head: "Agent", cell: (agent) => [AGENT_NAMES[agent.agent]] },
    { head: "Goal and means", cell: (agent) => [agent.goal, small(agent.means)] },
    { head: "Baseline", numeric: true, cell: (agent) => [activity(agent.entries.baseline)] },
    { head: "Experimental", numeric: true, cell: (agent) => [activity(agent.entries.experimental)] },
    { head: "Judged by", cell: (agent) => judged(agent.judgedBy) },
  ]);
}

/** Those that differ come first. @param {Setting[]} all */
export function settings(all) {
  const differs = (/** @type {Setting} */ setting) => setting.baseline !== setting.experimental;
  const value = (/** @type {Setting} */ setting, /** @type {typeof SIDES[number]} */ side) =>
    side === "baseline" || differs(setting) ? html("code", {}, setting[side]) : small("the same");
  return table(all.toSorted((one, other) => Number(differs(other)) - Number(differs(one))), [
    { head: "Setting", cell: (setting) => [setting.name, differs(setting) && html("small", { class: "differs" }, "differs")] },
    ...SIDES.map((side) => ({ head: SIDE_NAMES[side], cell: (/** @type {Setting} */ setting) => [value(setting, side)] })),
  ]);
}
