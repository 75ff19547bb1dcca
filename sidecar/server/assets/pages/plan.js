// The last mix of new nodes that was chosen, and why.

import { remember } from "../address.js";
import { secondsSince } from "../api.js";
import { fill, h } from "../dom.js";
import { monthly, span } from "../format.js";
import { action, busy, empty, heading, notLeading, notice, outcomeBadge, stack } from "../parts.js";
import { currentPlan, linkedPlan, ownWhatIfId } from "../plan/source.js";
import { planView } from "../plan/view.js";
import { haveMoved } from "../prices.js";
import { lostLink } from "../share.js";
import { prose } from "../wording.js";

/** @import { Page, Visit } from "../main.js" */
/** @import { Planned } from "../plan/source.js" */
/** @import { Status } from "../replies" */

/** @param {Planned} planned */
function provenance({ origin, view: { id, posted, plan } }) {
  const link = (/** @type {string} */ href, /** @type {string} */ text) => h("a", { href, "data-key": href }, text);
  if (origin === "example") return notice("info", "An example.", `With no cluster, this plans a small shop in ${plan.market.region}. `, link("#/what-if", "Plan your own manifests"), ".");
  if (!posted) return notice("info", "A what-if,", `planned in ${plan.market.region}. Nothing was bought. `, link(`#/what-if?plan=${id}`, "Change it"), ".");
  const when = `SpotPolicy ${posted.policy}, ${span(secondsSince(posted.at))} ago. This is one purchase: `;
  return h("div", { class: "card posted" }, h("p", {}, outcomeBadge(posted.outcome), " ", when, link("#/overview", "see the whole bill"), "."), h("p", {}, prose(posted.summary)));
}

/** A plan that was made, or linked to, keeps the prices of its time. @param {Planned} planned @param {Status} status */
function priceMove({ view: { prices, posted, plan, hourlyCostNowUsd: now } }, status) {
  if (!posted || now == null) return !posted && haveMoved(prices, status) && notice("warn", "Outdated.", "Prices have changed since this plan.");
  const hasMoved = monthly(now) !== monthly(plan.totals.hourlyCostUsd);
  return hasMoved && notice("warn", `These nodes now cost ${monthly(now)} a month.`, "Prices have changed, and the figures below are those that the plan was made with.");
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
  let [asked, linked] = [query.get("why-not"), query.get("plan")];
  let [isPinned, lost] = [false, ""];
  const view = planView((type) => remember("plan", { plan: shown?.view.id, "why-not": type }));
  const state = stack(busy("Planning…"));
  const advance = action("Show it", () => {
    [shown, isPinned] = [undefined, false];
    reload();
  });
  view.element.hidden = true;

  /** @param {Planned | undefined} planned */
  function show(planned) {
    shown = planned;
    if (planned) view.show(planned);
    remember("plan", { plan: isPinned || planned?.origin === "what-if" ? planned?.view.id : undefined, "why-not": undefined });
  }

  return {
    element: stack(heading("Plan", "The last mix of new nodes that was chosen, and why."), state, view.element),
    prices: () => shown?.view.prices,
    async load(status) {
      if (linked && (status.cluster || linked !== ownWhatIfId())) {
        const found = await linkedPlan(linked);
        if (typeof found === "string") [lost, asked] = [found, null];
        else [isPinned, shown] = [true, found];
        show(shown);
      }
      linked = null;
      const planned = await currentPlan(status);
      const isShown = planned?.view.id === shown?.view.id;
      // A plan that someone is asking about is not taken from under them.
      const isHeld = isPinned || (status.cluster && shown !== undefined && planned !== undefined && view.why.isInUse());
      if (isShown) shown = planned;
      else if (!isHeld) show(planned);
      view.element.hidden = !shown;
      fill(
        state,
        lost && lostLink("plan", lost),
        isHeld && !isShown && planned && notice("info", shown?.origin === "cluster" ? "There is a newer plan." : "This is the link's plan, not the current one.", advance),
        ...(shown ? [provenance(shown), priceMove(shown, status)] : [noPlan(status)]),
      );
      if (shown && asked) view.why.askAbout(asked);
      asked = null;
    },
  };
}
