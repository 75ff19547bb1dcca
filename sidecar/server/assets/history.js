// The bill over time.

import { timeline } from "./charts/timeline.js";
import { dollars, roundDollars } from "./format.js";

/** @import { Sample } from "./charts/timeline.js" */
/** @import { Savings, Waves } from "./replies" */

/** The server counts no time across a longer silence. */
const LONGEST_STEP_SECONDS = 60;

/** Monthly rates, with a break where nothing was watched. @param {Savings} savings @returns {Sample[]} */
const samplesOf = ({ buckets, bucketSeconds }) =>
  buckets.flatMap(({ start, seconds, spent, modelled }, at) => {
    const sample = { at: start * 1000, values: [spent, modelled].map((usd) => (usd * 3600 * 730) / seconds) };
    const ended = (buckets[at - 1]?.start ?? start) + bucketSeconds;
    return start - ended > LONGEST_STEP_SECONDS ? [{ at: ended * 1000, values: [null, null] }, sample] : [sample];
  });

/** @param {boolean} withModel */
export function billChart(withModel) {
  /** @type {[string, string][]} */
  const series = [["line series-1", "The bill"], ["line dashed series-4", "A model of Karpenter, which repacks at once"]];
  const chart = timeline("The bill over time", {
    series: series.slice(0, withModel ? 2 : 1),
    figure: dollars,
    tick: roundDollars,
    event: "A wave ended",
  });
  return {
    element: chart.element,
    /** @param {Savings} savings @param {Waves} waves */
    show: (savings, { begun }) =>
      chart.show(
        samplesOf(savings).map(({ at, values }) => ({ at, values: values.slice(0, withModel ? 2 : 1) })),
        begun.flatMap(({ end }) => (end ? [Date.parse(end.at)] : [])),
      ),
  };
}
