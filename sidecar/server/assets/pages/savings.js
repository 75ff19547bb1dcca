// What the nodes cost over time, against a model of Karpenter.

import { get } from "../api.js";
import { timeline } from "../charts/timeline.js";
import { fill, h } from "../dom.js";
import { change, hourly, moment, monthly, percent, quantity, roundDollars, span, whole } from "../format.js";
import { busy, card, empty, heading, notLeading, notice, outcomeBadge, stack, tile, toneOf } from "../parts.js";
import { table } from "../table.js";

/** @import { Sample } from "../charts/timeline.js" */
/** @import { Page } from "../main.js" */
/** @import { PlanRecord, Savings } from "../replies" */
/** @import { Column } from "../table.js" */

/** The server counts no time across a longer silence. */
const LONGEST_STEP_SECONDS = 60;

const METHOD = [
  "The other side is a model of the nodes that Karpenter would buy for the pods that run now, not a run of Karpenter.",
  "The saving is that bill less the cluster's own, so an idle node lowers it. Speed counts for nothing here.",
  "The model packs afresh, where Karpenter keeps half-empty nodes as load falls. So the saving errs low, and can be negative.",
  "Prices are the market's, not your invoice's. The history is in this replica's memory, and a restart or a new leader begins again.",
];

/** @type {Column<PlanRecord>[]} */
const PLANS = [
  { title: "When", cell: (p) => moment(p.at) },
  { title: "Outcome", cell: (p) => outcomeBadge(p.outcome) },
  { title: "Policy", kind: "name", cell: (p) => p.policy },
  { title: "Pods", kind: "number", cell: (p) => whole(p.pods) },
  { title: "Nodes", kind: "number", cell: (p) => whole(p.nodes) },
  { title: "Monthly", kind: "number", cell: (p) => monthly(p.hourlyCostUsd) },
  { title: "Monthly saving", kind: "number", cell: ({ hourlySavingUsd: saving }) => (saving == null ? "–" : monthly(saving)) },
  { title: "Work per dollar", kind: "number", cell: ({ gain }) => h("span", { class: toneOf(gain && gain - 1) }, change(gain && gain - 1)) },
];

/** Hourly rates, with a break where nothing was watched. @param {Savings} savings @returns {Sample[]} */
const samplesOf = ({ buckets, bucketSeconds }) =>
  buckets.flatMap(({ start, seconds, spent, modelled }, at) => {
    const sample = { at: start * 1000, values: [spent, modelled].map((dollars) => (dollars * 3600) / seconds) };
    const ended = (buckets[at - 1]?.start ?? start) + bucketSeconds;
    return start - ended > LONGEST_STEP_SECONDS ? [{ at: ended * 1000, values: [null, null] }, sample] : [sample];
  });

/** @param {Savings} savings */
function headline({ buckets, now }) {
  const [seconds, spent, modelled] = /** @type {const} */ (["seconds", "spent", "modelled"]).map((name) =>
    buckets.reduce((sum, bucket) => sum + bucket[name], 0),
  );
  const share = modelled ? 1 - spent / modelled : 0;
  const rate = now ? now.modelledCost - now.cost : 0;
  return [
    tile("Saved against the model", hourly(modelled - spent), `${percent(share)} of its cost, in ${span(seconds)}`, toneOf(share)),
    now && tile("Saving now", monthly(rate), "a month, for the same pods", toneOf(rate / now.modelledCost)),
    now && tile("Nodes cost now", monthly(now.cost), `a month, ${hourly(now.cost)} an hour`),
    now && tile("Nodes compared", `${whole(now.comparedNodes)} of ${whole(now.nodes)}`, "others count as no saving"),
  ];
}

/** @returns {Page} */
export function savings() {
  const [state, tiles] = [stack(busy("Reading the history…")), h("dl", { class: "tiles" })];
  const chart = timeline("Hourly cost", {
    series: [["line series-1", "The cluster's nodes"], ["line dashed series-2", "The same pods, by the model of Karpenter"]],
    figure: hourly,
    tick: roundDollars,
  });
  const plans = table("Recent plans", PLANS, { none: "No plan since this replica started." });
  const body = stack(
    tiles,
    card("Dollars an hour", "The gap is what the bill is lower by.", chart.element),
    card("Recent plans", "Each against the model, or against the nodes that it replaces. An observed plan bought nothing.", plans.element),
    card("How this is measured", "", h("ul", { class: "notes" }, ...METHOD.map((text) => h("li", {}, text)))),
  );
  body.hidden = true;

  return {
    element: stack(heading("Savings", "What the cluster's nodes cost, measured against a model of Karpenter."), state, body),
    async load(status) {
      /** @type {Savings} */
      const reply = await get("savings");
      body.hidden = reply.buckets.length === 0;
      if (body.hidden) {
        return fill(state, notLeading(status, "Savings are measured") ?? empty("No samples yet", "They begin once the controller has read the whole cluster."));
      }
      const unpriced = reply.now?.unpricedNodes ?? 0;
      fill(
        state,
        status.estimated && notice("warn", "Estimated prices.", "Every dollar figure here rests on them."),
        unpriced > 0 && notice("info", `${quantity(unpriced, "node")} left out.`, "The market has no price for their pools, so their policies count as no saving."),
      );
      fill(tiles, ...headline(reply));
      chart.show(samplesOf(reply));
      plans.show(reply.plans);
    },
  };
}
