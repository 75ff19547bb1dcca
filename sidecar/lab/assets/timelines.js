// One small chart for each figure of a run, with both sides on the same axes.
/** @import { Run, Sample } from "./types" */
import { SIDES, SIDE_NAMES, clock, figure, html, svg } from "./elements.js";

const TIMELINES = [
  ["pendingPods", "Pending pods", ""],
  ["runningPods", "Running pods", ""],
  ["work", "Work", "reference vCPUs"],
  ["hourlyCostUsd", "Cost", "$/h"],
  ["readyNodes", "Ready workers", ""],
  ["restarts", "Restarts", ""],
  ["requestedCpu", "CPU requested", "vCPU"],
  ["usedCpu", "CPU used", "vCPU"],
  ["watts", "Dynamic power", "W, estimated"],
  ["requestedGib", "Memory requested", "GiB"],
  ["usedGib", "Memory used", "GiB"],
  ["launchedNodes", "Nodes paid for", ""],
];
const PLOT = { width: 300, height: 132, left: 34, right: 292, top: 8, bottom: 112 };

/** @param {Run} run @param {number} seconds */
export function timelines(run, seconds) {
  return TIMELINES.map(([key, name, unit]) => timeline(run, seconds, key, name, unit));
}

/** The least round number that holds `value` and whose half is round too. @param {number} value @param {boolean} whole */
function ceiling(value, whole) {
  if (!(value > 0) || (whole && value <= 2)) return 2;
  const power = 10 ** Math.floor(Math.log10(value));
  const steps = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((step) => step * power);
  return steps.find((top) => top >= value && (!whole || Math.round(top) % 2 === 0)) ?? value;
}

/** @param {Run} run @param {number} seconds @param {string} key @param {string} name @param {string} unit */
function timeline(run, seconds, key, name, unit) {
  const moments = run.baseline.samples;
  const series = SIDES.map((side) => ({ look: String(side), name: SIDE_NAMES[side], samples: run[side].samples, key }));
  if (key === "work" && moments.some((sample) => sample.demand != null)) {
    series.unshift({ look: "demand", name: "Demand", samples: moments, key: "demand" });
  }
  const highest = series.flatMap((line) => line.samples.map((sample) => sample[line.key] ?? 0)).reduce((a, b) => Math.max(a, b), 0);
  const [top, end] = [ceiling(highest, unit === ""), Math.max(seconds, 1)];
  const x = (/** @type {number} */ second) => PLOT.left + (Math.min(Math.max(second, 0), end) / end) * (PLOT.right - PLOT.left);
  const y = (/** @type {number} */ value) => PLOT.bottom - (value / top) * (PLOT.bottom - PLOT.top);
  const upright = (/** @type {number} */ second) => `M${x(second)},${PLOT.top}V${PLOT.bottom}`;

  const grid = [0, top / 2, top].flatMap((value) => [
    svg("path", { class: "grid", d: `M${PLOT.left},${y(value)}H${PLOT.right}` }),
    svg("text", { x: PLOT.left - 5, y: y(value) + 3.5, "text-anchor": "end" }, figure(value)),
  ]);
  const times = ["start", "middle", "end"].map((anchor, index) =>
    svg("text", { x: x((end * index) / 2), y: PLOT.height - 4, "text-anchor": anchor }, clock((end * index) / 2)),
  );
  const stimuli = run.baseline.narrative.filter((entry) => entry.agent === "stimulus" && entry.second > 1);
  const marks = stimuli.map((entry) => svg("path", { class: "mark", d: upright(entry.second) }));
  const lines = series.map((line) => svg("path", { class: `line ${line.look}`, d: steps(line.samples, line.key, x, y) }));
  const cursor = svg("path", { class: "cursor" });
  const ends = series.map((line) => `${line.name} ${figure(line.samples.at(-1)?.[line.key])}`).join(", ");
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": `${name} over time. Last values: ${ends}` },
    ...grid, ...times, ...marks, ...lines, cursor,
  );

  const readout = html("p", { class: "readout" });
  const read = (/** @type {number} */ index) =>
    readout.replaceChildren(
      ...series.map((line) => html("span", { class: `key ${line.look}` }, `${line.name} `, html("b", {}, figure(line.samples.at(index)?.[line.key])))),
    );
  read(-1);
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const across = ((event.clientX - box.left) / box.width) * PLOT.width;
    const index = Math.max(moments.findLastIndex((sample) => x(sample.second) <= across), 0);
    cursor.setAttribute("d", upright(moments[index]?.second ?? 0));
    read(index);
  });
  plot.addEventListener("pointerleave", () => {
    cursor.removeAttribute("d");
    read(-1);
  });
  return html("figure", { class: "card" }, html("figcaption", {}, name, unit && html("span", {}, ` ${unit}`)), plot, readout);
}

/**
 * Each sample holds until the next, and an unknown one leaves a gap.
 * @param {Sample[]} samples @param {string} key @param {(second: number) => number} x @param {(value: number) => number} y
 */
function steps(samples, key, x, y) {
  const step = (/** @type {Sample} */ sample, /** @type {number} */ index) => {
    const value = sample[key];
    if (value == null) return "";
    const [across, up] = [x(sample.second).toFixed(1), y(value).toFixed(1)];
    return samples[index - 1]?.[key] == null ? `M${across},${up}` : `H${across}V${up}`;
  };
  return samples.map(step).join("");
}
