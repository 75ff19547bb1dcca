// A what-if against the one before it.

import { h } from "../dom.js";
import { change, monthly, signedMonthly, whole } from "../format.js";
import { card, facts, someOf, toneOf } from "../parts.js";
import { changedFields } from "./form.js";
import { digestOf } from "./source.js";

/** @import { Child } from "../dom.js" */
/** @import { PlanView } from "../replies" */

/** @param {PlanView} view */
export function changeCard(view) {
  const before = view.context?.previous;
  if (!before) return null;
  const now = digestOf(view);
  const rise = now.bill - before.bill;
  const market = now.region !== before.region ? ["the region"] : now.prices !== before.prices ? ["the prices"] : [];
  const causes = [...(view.context?.newManifests ? ["the manifests"] : []), ...changedFields(before.fields, now.fields), ...market];
  const types = [...new Set([before, now].flatMap(({ types }) => Object.keys(types)))].flatMap((type) => {
    const more = (now.types[type] ?? 0) - (before.types[type] ?? 0);
    return more ? [`${more > 0 ? "+" : "−"}${whole(Math.abs(more))} ${type}`] : [];
  });
  const fromTo = (/** @type {number} */ from, /** @type {number} */ to) => (from === to ? `${whole(to)}, as before` : `${whole(from)} → ${whole(to)}`);
  // A lower bill is no gain where it leaves pods out.
  const tone = now.pods === before.pods ? toneOf(-rise / (before.bill || 1)) : "plain";
  const share = before.bill ? ` (${change(rise / before.bill)})` : "";
  /** @type {[string, Child][]} */
  const rows = [
    ["Monthly cost", h("span", {}, h("strong", { class: tone }, signedMonthly(rise), share), ` from ${monthly(before.bill)}`)],
    ["Pods placed", fromTo(before.pods, now.pods)],
    ["Nodes", `${fromTo(before.nodes, now.nodes)}${types.length ? `: ${someOf(types, 8)}` : ""}`],
    ["What changed", causes.join("; ") || "Nothing. A search that its time cuts can end on another plan."],
  ];
  return card("Against the previous what-if", "", facts(rows));
}
