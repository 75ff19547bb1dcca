// Questions about a plan that take searches of their own, and so are asked only on request.

import { messageOf, post } from "../api.js";
import { fill, h } from "../dom.js";
import { change, compact, monthly, percent, quantity, signedMonthly, whole } from "../format.js";
import { badge, bar, busy, card, facts, field, notice, someOf, stack } from "../parts.js";
import { table } from "../table.js";
import { prose } from "../wording.js";
import { billOf } from "./source.js";

/** @import { Child } from "../dom.js" */
/** @import { Constraint, Explanation, Plan, Totals, Variant, WhyNot } from "../replies" */
/** @import { Column } from "../table.js" */
/** @import { Place } from "../wording.js" */
/** @import { Planned } from "./source.js" */

/** Where the reader changes the plan's settings. @param {Planned} planned @returns {Place} */
export const placeOf = ({ origin }) => (origin === "cluster" ? "policy" : "form");
/** @param {Variant} variant */
const costChange = ({ hourlyCostChangeUsd: cost }) => signedMonthly(cost);
/** @param {Variant} variant */
const placement = ({ placedChange: pods }) =>
  pods > 0 ? `places ${quantity(pods, "more pod")}` : `leaves ${quantity(-pods, "more pod")} out`;
/** @param {Totals} totals */
const mainWork = (totals) => totals.gpuWork || totals.work;

/** @param {Place} place @returns {Column<Constraint>[]} */
const constraintColumns = (place) => [
  { title: "Without", kind: "prose", cell: (c) => prose(c.name, place) },
  { title: "Monthly", kind: "number", lead: true, cell: (c) => costChange(c.lifted) },
  { title: "Work per dollar", kind: "number", cell: ({ lifted }) => (lifted.placedChange ? placement(lifted) : change(lifted.workPerDollarChange)) },
];

/** @param {Explanation} explanation @param {Place} place */
function explained({ binding, slack, unexamined, frontier }, place) {
  const constraints = table("Constraints that have a price", constraintColumns(place), { none: "No constraint was found to have a price." });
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
    lists.length > 0 && facts(lists.map(([label, names]) => [label, prose(someOf(names, 8), place)])),
    ...(frontier.length > 1 ? [h("h3", {}, "The most work at each cost"), points.element] : []),
  ];
}

/** @param {Variant} variant */
function effect(variant) {
  if (variant.placedChange) return placement(variant);
  const caveat = variant.overBudget ? "; over budget" : variant.withinGaps ? "; as good, within the search's gap" : "";
  return `${costChange(variant)} a month, ${change(variant.workChange)} work, ${change(variant.workPerDollarChange)} work per dollar${caveat}`;
}

/** @param {WhyNot} answer @param {Place} place */
function whyNot({ instanceType, nodesInPlan, workloads, forced }, place) {
  const excluded = Map.groupBy(workloads.filter((w) => w.excludedBy), (w) => w.excludedBy);
  const allowed = workloads.filter((w) => !w.excludedBy).length;
  /** @type {[string, Child][]} */
  const rows = [["Allowed for", `${whole(allowed)} of ${quantity(workloads.length, "workload")}`]];
  if (nodesInPlan) rows.push(["In the plan", quantity(nodesInPlan, "node")]);
  if (forced) rows.push(["Forcing it", effect(forced)]);
  for (const [rule, barred] of [...excluded].slice(0, 10)) {
    rows.push(["Ruled out by", h("div", {}, prose(`${rule}`, place), h("p", { class: "aside" }, someOf(barred.map((w) => w.workload), 2)))]);
  }
  return [h("h3", {}, instanceType), facts(rows)];
}

/** @param {(type: string) => void} onAsked Called with the type that is asked about. */
export function reasons(onAsked) {
  /** @type {Planned | undefined} */
  let planned;
  let inUse = false;
  const explain = h("button", { type: "button" }, "Price the constraints");
  const type = h("input", { required: true, placeholder: "m7i.large", autocapitalize: "none", spellcheck: "false" });
  const form = h("form", { class: "controls" }, field("Instance type", type), h("button", {}, "Ask"));
  const [constraints, answer] = [stack(), stack()];
  constraints.ariaLive = answer.ariaLive = "polite";

  /** @param {HTMLElement} place @param {{explain?: boolean, whyNot?: string[]}} asked @param {(plan: Plan, place: Place) => Child[]} render */
  async function ask(place, asked, render) {
    const about = planned;
    if (!about || place.querySelector(".busy")) return;
    inUse = true;
    fill(place, busy("Planning again with one thing changed…"));
    try {
      const plan = await post("review", { id: about.view.id, ...asked });
      if (about === planned) place.replaceChildren(stack(...render(plan, placeOf(about))));
    } catch (error) {
      if (about === planned) fill(place, notice("bad", "No answer:", prose(messageOf(error), placeOf(about))));
    }
  }

  explain.addEventListener("click", () => ask(constraints, { explain: true }, ({ explanation }, place) => (explanation ? explained(explanation, place) : [])));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    onAsked(type.value.trim());
    void ask(answer, { whyNot: [type.value.trim()] }, (plan, place) => plan.whyNot.flatMap((own) => whyNot(own, place)));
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
