// What each wave saved, and the bill against a model of Karpenter.

import { bind } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { change, hourly, moment, monthly, percent, quantity, span, whole } from "../format.js";
import { billChart } from "../history.js";
import { busy, card, empty, heading, notLeading, notice, outcomeBadge, searchInput, stack, tile, toneOf } from "../parts.js";
import { table } from "../table.js";
import { WAVES, rowsOf, savedTile, tally } from "../waves.js";

/** @import { Page } from "../main.js" */
/** @import { PlanRecord, Savings, Waves } from "../replies" */
/** @import { Column } from "../table.js" */

const METHOD = [
  "A wave's realised saving is the price of the old nodes that went, less that of the new ones that stay. The sum is over the last day that had waves. It is no forecast: when load returns, nodes are bought again, and the same dollars can be saved twice. The last 50 waves are kept for a week, also through a change of leader.",
  "The model of Karpenter buys nodes afresh for the pods that run now, where Karpenter keeps half-empty ones as load falls. So the saving against it errs low, and can be negative. Speed counts for nothing here.",
  "Nodes of no SpotPolicy, and of one that has bought none, count as no saving.",
  "Prices are the market's, not your invoice's. The chart is in this replica's memory, reaches back 8 days, and begins again with a restart or a new leader.",
];

/** @type {Column<PlanRecord>[]} */
const PLANS = [
  { title: "When", cell: (p) => moment(p.at) },
  { title: "Outcome", cell: (p) => outcomeBadge(p.outcome) },
  { title: "Policy", kind: "name", cell: (p) => p.policy },
  { title: "Pods placed", kind: "number", cell: (p) => whole(p.pods) },
  { title: "New nodes", kind: "number", cell: (p) => whole(p.nodes) },
  { title: "They cost", kind: "number", cell: (p) => (p.nodes ? monthly(p.hourlyCostUsd) : "–") },
  { title: "Predicted saving", kind: "number", lead: true, cell: ({ hourlySavingUsd: saving }) => (saving == null ? "–" : monthly(saving)) },
  { title: "Work per dollar", kind: "number", cell: ({ gain }) => h("span", { class: toneOf(gain && gain - 1) }, change(gain && gain - 1)) },
];

/** @param {Savings} savings */
function modelTile({ buckets }) {
  const [seconds, spent, modelled] = /** @type {const} */ (["seconds", "spent", "modelled"]).map((name) => buckets.reduce((sum, bucket) => sum + bucket[name], 0));
  const share = modelled ? 1 - spent / modelled : 0;
  const against = toneOf(share) === "plain" ? "The same" : `${percent(Math.abs(share))} ${share > 0 ? "less" : "more"}`;
  return tile("Against a model of Karpenter", against, `${hourly(spent)} against ${hourly(modelled)} in ${span(seconds)}. The model repacks at once, which Karpenter does not`, toneOf(share));
}

/** @param {Savings} savings @param {Waves} waves */
function headline(savings, waves) {
  const [{ realised, predicted, pods }, { now }] = [tally(waves), savings];
  const rate = now ? now.modelledCost - now.cost : 0;
  return [
    savedTile(waves),
    tile("Realised", predicted > 0 ? percent(realised / predicted) : "–", `of the predicted saving, for ${quantity(pods, "restarted pod")}`),
    modelTile(savings),
    now && tile("Against the model now", `${monthly(Math.abs(rate))} ${rate < 0 ? "more" : "less"}`, `a month, with ${whole(now.comparedNodes)} of ${quantity(now.nodes, "node")} compared`, toneOf(rate / now.modelledCost)),
  ];
}

/** @returns {Page} */
export function savings() {
  const [state, tiles, chart, search] = [stack(busy("Reading the history…")), h("dl", { class: "tiles" }), billChart(true), searchInput("Find a wave")];
  bind({ find: search.input });
  const waves = table("Waves", WAVES, { none: "None yet. A wave begins once a cheaper layout has held for a while.", search: search.input });
  const plans = table("Recent plans", PLANS, { first: 5, none: "No plan since this replica started." });
  const body = stack(
    tiles,
    card("Waves", "A wave replaces some nodes by cheaper ones. Prices and savings are dollars a month.", search.element, waves.element),
    card("The bill over time", "Dollars a month, at each moment's rate.", chart.element),
    card("Recent plans", "Dollars a month, against the model or the nodes that a plan replaces. An observed plan bought nothing.", plans.element),
    card("How this is measured", "", h("ul", { class: "notes" }, ...METHOD.map((text) => h("li", {}, text)))),
  );
  body.hidden = true;

  return {
    element: stack(heading("Savings", "What each replacement saved, and the bill against a model of Karpenter."), state, body),
    async load(status) {
      /** @type {[Savings, Waves]} */
      const [reply, all] = await Promise.all([get("savings"), get("waves")]);
      const absent = notLeading(status, "Savings are measured");
      body.hidden = Boolean(absent) || reply.buckets.length === 0;
      if (body.hidden) return fill(state, absent ?? empty("No samples yet", "They begin once the controller has read the whole cluster."));
      const unpriced = reply.now?.unpricedNodes ?? 0;
      fill(state, unpriced > 0 && notice("info", `${quantity(unpriced, "node")} left out.`, "The market has no price for their pools, so their policies count as no saving."));
      fill(tiles, ...headline(reply, all));
      waves.show(rowsOf(all));
      chart.show(reply, all);
      plans.show(reply.plans);
    },
  };
}
