// The current plan and why, and the nodes that run.

import { get, secondsSince } from "../api.js";
import { fill, h } from "../dom.js";
import { monthly, percent, quantity, span, whole } from "../format.js";
import { busy, card, empty, heading, notLeading, notice, outcomeBadge, stack } from "../parts.js";
import { currentPlan } from "../plan/source.js";
import { planView } from "../plan/view.js";
import { table } from "../table.js";

/** @import { Page, Visit } from "../main.js" */
/** @import { Planned } from "../plan/source.js" */
/** @import { Fleet, FleetPool, Status } from "../replies" */
/** @import { Column } from "../table.js" */

/** @type {Column<FleetPool>[]} */
const FLEET = [
  { title: "Type", kind: "name", cell: (p) => p.instanceType, order: (p) => p.instanceType },
  { title: "Nodes", kind: "number", cell: (p) => whole(p.nodes), order: (p) => p.nodes },
  { title: "By Spotwright", kind: "number", cell: (p) => whole(p.claimedBySpotwright), order: (p) => p.claimedBySpotwright },
  { title: "Pool", cell: (p) => `${p.capacityType}, ${p.zone}`, order: (p) => p.zone },
  { title: "Pods", kind: "number", cell: (p) => whole(p.pods), order: (p) => p.pods },
  { title: "Monthly risk", kind: "number", cell: (p) => percent(p.risk), order: (p) => p.risk },
  { title: "Monthly", kind: "number", cell: (p) => (p.hourlyCostUsd === null ? "no price" : monthly(p.hourlyCostUsd)), order: (p) => p.hourlyCostUsd },
];

/** @param {Fleet} fleet */
function census({ pools, otherNodes, pods, waitingPods }) {
  const nodes = pools.reduce((sum, pool) => sum + pool.nodes, otherNodes);
  const others = otherNodes ? ` Not listed: ${quantity(otherNodes, "node")} of no known pool.` : "";
  return `${quantity(nodes, "node")} with ${quantity(pods, "pod")}, and ${quantity(waitingPods, "pod")} waiting.${others}`;
}

/** @param {Planned} planned */
function provenance({ origin, view: { posted, plan } }) {
  const whatIf = (/** @type {string} */ text) => h("a", { href: "#/what-if", "data-key": "what-if" }, text);
  if (origin === "example") return notice("info", "An example.", `With no cluster, this plans a small shop in ${plan.market.region}. `, whatIf("Plan your own manifests"), ".");
  if (!posted) return notice("info", "Your last what-if.", `It was planned in ${plan.market.region}, with no cluster. `, whatIf("Change it"), ".");
  const when = `SpotPolicy ${posted.policy}, ${span(secondsSince(posted.at))} ago`;
  return h("div", { class: "card posted" }, h("p", {}, outcomeBadge(posted.outcome), " ", when), h("p", {}, posted.summary));
}

/** @param {Status} status */
function noPlan(status) {
  if (status.region === null) return empty("No market yet", "Nothing can be planned until the first prices arrive.");
  const advice = "The controller plans when a pod waits for a node of a NodePool that a SpotPolicy names. It has not since this replica started.";
  return notLeading(status, "Plans are made") ?? empty("No plan yet", advice);
}

/** @param {Visit} visit @returns {Page} */
export function plan({ query, reload }) {
  /** @type {Planned | undefined} */
  let shown;
  let asked = query.get("why-not");
  const view = planView((newer) => (shown = newer));
  const [state, counts] = [stack(busy("Planning…")), h("span")];
  const fleet = table("Running nodes", FLEET, { sortBy: "Monthly", none: "No node of a known pool." });
  const fleetCard = card("Running now", counts, fleet.element);
  const advance = h("button", { type: "button" }, "Show it");
  const newer = notice("info", "There is a newer plan.", advance);
  view.element.hidden = fleetCard.hidden = newer.hidden = true;
  advance.addEventListener("click", () => {
    shown = undefined;
    reload();
  });

  /** @param {Status} status */
  async function loadPlan(status) {
    const planned = await currentPlan(status);
    const isShown = planned?.view.posted ? planned.view.posted.at === shown?.view.posted?.at : planned?.ask === shown?.ask;
    // A plan that someone is asking about is not taken from under them.
    const held = status.cluster && shown !== undefined && planned !== undefined && view.why.isInUse();
    newer.hidden = isShown || !held;
    if (!isShown && !held) {
      shown = planned;
      if (shown) view.show(shown);
    }
    view.element.hidden = !shown;
    fill(state, shown ? provenance(shown) : noPlan(status));
    if (shown && asked) view.why.askAbout(asked);
    asked = null;
  }

  /** @param {Status} status */
  async function loadFleet({ surveyedAt }) {
    /** @type {Fleet | null} */
    const running = surveyedAt && (await get("fleet"));
    fleetCard.hidden = !running;
    if (!running) return;
    fill(counts, census(running));
    fleet.show(running.pools);
  }

  return {
    element: stack(heading("Plan", "The last mix of nodes that was chosen, and why."), newer, state, view.element, fleetCard),
    async load(status) {
      await loadPlan(status);
      await loadFleet(status);
    },
  };
}
