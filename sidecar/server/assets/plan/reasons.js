// Questions about a plan that take searches of their own, and so are asked only on request.

import { messageOf } from "../api.js";
import { fill, h } from "../dom.js";
import { capitalised, change, compact, monthly, percent, quantity, whole } from "../format.js";
import { badge, bar, busy, card, facts, field, notice, prose, someOf, stack } from "../parts.js";
import { table } from "../table.js";
import { billOf } from "./source.js";

/** @import { Child } from "../dom.js" */
/** @import { Constraint, Explanation, Plan, Totals, Variant, WhyNot } from "../replies" */
/** @import { Column } from "../table.js" */
/** @import { Asked, Planned } from "./source.js" */

/** @param {Variant} variant */
const costChange = ({ hourlyCostChangeUsd: cost }) => `${cost * 730 >= 0.005 ? "+" : ""}${monthly(cost)}`;
/** @param {Variant} variant */
const placement = ({ placedChange: pods }) =>
  pods > 0 ? `places ${quantity(pods, "more pod")}` : `leaves ${quantity(-pods, "more pod")} out`;
/** @param {Totals} totals */
const mainWork = (totals) => totals.gpuWork || totals.work;

/** @type {Column<Constraint>[]} */
const CONSTRAINTS = [
  { title: "Without", kind: "prose", cell: (c) => c.name },
  { title: "Monthly", kind: "number", cell: (c) => costChange(c.lifted) },
  { title: "Work per dollar", kind: "number", cell: ({ lifted }) => (lifted.placedChange ? placement(lifted) : change(lifted.workPerDollarChange)) },
];

/** @param {Explanation} explanation */
function explained({ binding, slack, unexamined, frontier }) {
  const constraints = table("Constraints that have a price", CONSTRAINTS, { none: "No constraint was found to have a price." });
  constraints.show(binding);
  const most = Math.max(...frontier.map((point) => mainWork(point.totals)));
  /** @type {Column<Explanation["frontier"][number]>[]} */
  const columns = [
    { title: "Monthly", cell: ({ totals, chosen }) => h("span", {}, monthly(billOf(totals)), " ", chosen && badge("this plan", "good")) },
    { title: "Work", kind: "number", cell: ({ totals, chosen }) => bar(mainWork(totals) / most, compact(mainWork(totals)), chosen ? "series-1" : "series-4") },
    { title: "Interrupted", kind: "number", cell: ({ totals }) => percent(totals.podInterruptionShare) },
  ];
  const points = table("The most work at each cost", columns);
  points.show(frontier);
  const lists = Object.entries({ "Costs nothing": slack, "No time for": unexamined }).filter(([, names]) => names.length);
  return [
    constraints.element,
    lists.length > 0 && facts(lists.map(([label, names]) => [label, someOf(names, 8)])),
    ...(frontier.length > 1 ? [h("h3", {}, "The most work at each cost"), points.element] : []),
  ];
}

/** @param {Variant} variant */
function effect(variant) {
  if (variant.placedChange) return placement(variant);
  const caveat = variant.overBudget ? "; over budget" : variant.withinGaps ? "; as good, within the search's gap" : "";
  return `${costChange(variant)} a month, ${change(variant.workChange)} work, ${change(variant.workPerDollarChange)} work per dollar${caveat}`;
}

/** @param {WhyNot} answer */
function whyNot({ instanceType, nodesInPlan, workloads, forced }) {
  const excluded = Map.groupBy(workloads.filter((w) => w.excludedBy), (w) => w.excludedBy);
  const allowed = workloads.filter((w) => !w.excludedBy).length;
  /** @type {[string, Child][]} */
  const rows = [["Allowed for", `${whole(allowed)} of ${quantity(workloads.length, "workload")}`]];
  if (nodesInPlan) rows.push(["In the plan", quantity(nodesInPlan, "node")]);
  if (forced) rows.push(["Forcing it", effect(forced)]);
  for (const [rule, barred] of [...excluded].slice(0, 10)) {
    rows.push(["Ruled out by", h("div", {}, prose(`${rule}`), h("p", { class: "aside" }, someOf(barred.map((w) => w.workload), 2)))]);
  }
  return [h("h3", {}, instanceType), facts(rows)];
}

/** @param {(planned: Planned) => void} showNewer */
export function reasons(showNewer) {
  /** @type {Planned | undefined} */
  let planned;
  let inUse = false;
  const explain = h("button", { type: "button" }, "Price the constraints");
  const type = h("input", { required: true, placeholder: "m7i.large", autocapitalize: "none", spellcheck: "false" });
  const form = h("form", { class: "controls" }, field("Instance type", type), h("button", {}, "Ask"));
  const [constraints, answer] = [stack(), stack()];
  constraints.ariaLive = answer.ariaLive = "polite";

  /** @param {HTMLElement} place @param {Asked} asked @param {(plan: Plan) => Child[]} render */
  async function ask(place, asked, render) {
    const about = planned;
    if (!about || place.querySelector(".busy")) return;
    inUse = true;
    fill(place, busy("Planning again with one thing changed…"));
    try {
      const view = await about.ask(asked);
      if (about !== planned) return;
      // An answer must stand beside the plan that it is about.
      if (view.posted?.at !== about.view.posted?.at || view.plan.totals.hourlyCostUsd !== about.view.plan.totals.hourlyCostUsd) {
        showNewer({ ...about, view });
        inUse = true;
      }
      place.replaceChildren(stack(...render(view.plan)));
    } catch (error) {
      if (about === planned) fill(place, notice("bad", "No answer.", capitalised(messageOf(error))));
    }
  }

  explain.addEventListener("click", () => ask(constraints, { explain: true }, ({ explanation }) => (explanation ? explained(explanation) : [])));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void ask(answer, { whyNot: [type.value.trim()] }, (plan) => plan.whyNot.flatMap(whyNot));
  });

  return {
    element: h(
      "div",
      { class: "pair" },
      card("What holds it back?", "Lifts one constraint at a time, so the prices do not add up.", h("div", {}, explain), constraints),
      card("Why not another type?", "Names the rule in the way, or prices forcing the type.", form, answer),
    ),
    /** Whether an answer is shown or awaited. */
    isInUse: () => inUse,
    reset(/** @type {Planned} */ next) {
      [planned, inUse] = [next, false];
      fill(constraints);
      fill(answer);
    },
    askAbout(/** @type {string} */ name) {
      type.value = name;
      type.focus({ preventScroll: true });
      form.scrollIntoView({ block: "center" });
      form.requestSubmit();
    },
  };
}
