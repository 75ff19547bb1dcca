// The bill over time, and what has been saved in that time.

import { timeline } from "./charts/timeline.js";
import { dollars, percent, roundDollars, span } from "./format.js";
import { tile, toneOf } from "./parts.js";
import { tally } from "./waves.js";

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

export function billChart() {
  const chart = timeline("The bill over time", {
    series: [["line series-1", "The bill"], ["line dashed series-4", "A model of Karpenter, for the same pods"]],
    figure: dollars,
    tick: roundDollars,
    event: "A wave ended",
  });
  return {
    element: chart.element,
    /** @param {Savings} savings @param {Waves} waves */
    show: (savings, { begun }) => chart.show(samplesOf(savings), begun.flatMap(({ end }) => (end ? [Date.parse(end.at)] : []))),
  };
}

/** @param {Savings} savings @param {Waves} waves */
export function savedTiles({ buckets }, waves) {
  const [seconds, spent, modelled] = /** @type {const} */ (["seconds", "spent", "modelled"]).map((name) => buckets.reduce((sum, bucket) => sum + bucket[name], 0));
  const [share, { realised, note }] = [modelled ? 1 - spent / modelled : 0, tally(waves)];
  const against = toneOf(share) === "plain" ? "the same" : `${percent(Math.abs(share))} ${share > 0 ? "less" : "more"}`;
  return [
    tile("Saved by waves", dollars(realised * 730), note, toneOf(realised)),
    tile("Against a model of Karpenter", seconds ? against : "–", seconds ? `${dollars(spent)} spent against ${dollars(modelled)}, in ${span(seconds)}` : "nothing is measured yet", toneOf(share)),
  ];
}
