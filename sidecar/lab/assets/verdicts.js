// The metrics and their verdicts. The page only shows them: the binary has judged.
/** @import { Comparison, Report, Spread, Verdict } from "./types" */
import { SIDES, SIDE_NAMES, figure, html, small, table } from "./elements.js";

/** @param {Verdict} verdict */
export function chip(verdict) {
  return html("span", { class: `chip ${verdict}` }, verdict.replace("-", " "));
}

/** The four metrics that most readers came for, whoever won them. @param {Report} report */
export function headlines(report) {
  const backlog = { trace: "unservedDemand", storm: "meanPendingPods" }[report.setup.stimulus] ?? "pendingPods";
  const chosen = [backlog, "workPerDollar", "hourlyCost", "timeToBind"];
  return chosen.flatMap((key) => report.metrics.filter((metric) => metric.key === key).map(tile));
}

/** @param {Comparison} metric */
function tile(metric) {
  const longest = Math.max(...SIDES.map((side) => metric[side]?.mean ?? 0)) || 1;
  const bars = SIDES.map((side) => {
    const mean = metric[side]?.mean;
    const bar = html("i", { class: side, style: `width: ${(100 * (mean ?? 0)) / longest}%` });
    return html("p", { class: "measure" }, html("span", {}, SIDE_NAMES[side]), html("b", {}, figure(mean)), html("span", { class: "track" }, bar));
  });
  const caption = html("figcaption", {}, metric.name, metric.unit !== "pods" && html("span", {}, ` ${metric.unit}`));
  return html("figure", { class: "card tile" }, caption, ...bars, chip(metric.verdict));
}

/** @param {Spread | null} spread @param {string} unit */
function spreadCell(spread, unit) {
  if (!spread) return ["–"];
  const [lowest, highest] = [figure(spread.min), figure(spread.max)];
  return [html("b", {}, figure(spread.mean)), ` ${unit}`, small(lowest !== highest && `${lowest} to ${highest}`)];
}

/** @param {Comparison} metric */
function difference({ baseline, experimental, tolerance }) {
  if (baseline?.mean == null || experimental?.mean == null) return ["–"];
  const change = experimental.mean - baseline.mean;
  const signed = (/** @type {string} */ size) => (Number(size) === 0 ? size : `${change < 0 ? "−" : "+"}${size}`);
  const size = figure(Math.abs(change));
  const share = baseline.mean > 0 && size !== "0" && ` (${signed(Math.abs((100 * change) / baseline.mean).toFixed(0))}%)`;
  return [signed(size), share, small(`tolerance ±${figure(tolerance)}`)];
}

/** @param {Comparison[]} metrics */
export function verdicts(metrics) {
  const explained = (/** @type {Comparison} */ metric) => `${metric.meaning} ${metric.higherIsBetter ? "Higher" : "Lower"} is better.`;
  return table(metrics, [
    { head: "Metric", cell: (metric) => [metric.name, small(explained(metric))] },
    { head: "Baseline", numeric: true, cell: (metric) => spreadCell(metric.baseline, metric.unit) },
    { head: "Experimental", numeric: true, cell: (metric) => spreadCell(metric.experimental, metric.unit) },
    { head: "Difference", numeric: true, cell: difference },
    { head: "Verdict", cell: (metric) => [chip(metric.verdict), small(metric.note)] },
  ]);
}
