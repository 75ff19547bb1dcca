// What the agents proposed, and what the referee made of it.

import { bind } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { capitalised, moment, whole } from "../format.js";
import { badge, busy, card, empty, facts, field, heading, notLeading, searchInput, select, stack } from "../parts.js";
import { withZoneNames } from "../prices.js";
import { table } from "../table.js";

/** @import { Page, Visit } from "../main.js" */
/** @import { Tone } from "../parts.js" */
/** @import { Agents, Decision } from "../replies" */
/** @import { Column } from "../table.js" */

const GOALS = {
  scaling: "Has replicas ready before the load",
  risk: "Keeps pods off failing nodes",
  placement: "Fits requests to real use",
  rebalancing: "Swaps nodes for better ones",
};

/** @type {Record<string, [string, Tone]>} */
const RESULTS = {
  "": ["Noticed", "plain"],
  granted: ["Granted", "good"],
  observing: ["Only observed", "info"],
  paused: ["Refused: stopped", "warn"],
  hysteresis: ["Refused: too soon", "warn"],
  conflict: ["Refused: conflict", "warn"],
  "rate-limit": ["Refused: rate limit", "warn"],
  budget: ["Refused: budget", "warn"],
  won: ["Won a conflict", "info"],
  lost: ["Lost a conflict", "bad"],
  applied: ["Applied", "good"],
  failed: ["Failed", "bad"],
};

/** @type {Column<Decision>[]} */
const DECISIONS = [
  { title: "When", cell: (d) => moment(d.time) },
  { title: "Result", cell: (d) => badge(...(RESULTS[d.result] ?? [d.result, "plain"])) },
  { title: "Agent", cell: (d) => capitalised(d.agent) },
  { title: "Action", cell: (d) => `${d.undo ? "undo " : ""}${d.action}` },
  { title: "Subject and reason", kind: "prose", cell: (d) => h("div", {}, h("strong", {}, d.subject), h("p", {}, withZoneNames(capitalised(d.text)))) },
];

/** @param {string} agent @param {string} goal @param {Record<string, number>} counts */
function tally(agent, goal, counts = {}) {
  const sum = (/** @type {string[]} */ ...results) => whole(results.reduce((total, result) => total + (counts[result] ?? 0), 0));
  return card(
    capitalised(agent),
    goal,
    facts([
      ["Noticed", sum("observation")],
      ["Granted", sum("granted")],
      ["Only observed", sum("observing")],
      ["Refused", sum("paused", "hysteresis", "conflict", "rate-limit", "budget")],
      ["Conflicts", sum("won", "lost")],
      ["Failed", sum("failed")],
    ]),
  );
}

/** @param {Visit} visit @returns {Page} */
export function agents({ reload }) {
  const [state, tallies, reach] = [stack(busy("Reading the log…")), h("div", { class: "tallies" }), h("span")];
  const search = searchInput("Find").input;
  const agent = select({ "": "All", ...Object.fromEntries(Object.keys(GOALS).map((name) => [name, capitalised(name)])) });
  const kind = select({ "": "Everything", proposal: "Proposals", conflict: "Conflicts", outcome: "Outcomes", observation: "Observations" });
  const controls = h("div", { class: "controls" }, field("Find", search), field("Agent", agent), field("Show", kind));
  bind({ find: search, agent, kind });
  controls.addEventListener("input", reload);
  /** Every entry that the filters leave. It is megabytes, so it is read only for a search, and again once the log has grown. */
  let all = { key: "", decisions: /** @type {Decision[]} */ ([]) };
  const log = table("Decisions", DECISIONS, { first: 25, none: "No entry matches.", search });
  log.element.classList.add("log");
  const body = stack(tallies, card("Decisions", reach, controls, log.element));
  body.hidden = true;

  return {
    element: stack(heading("Agents", "One referee decides on every proposal: serve demand, then survive failure, then fit, then save."), state, body),
    async load(status) {
      const filter = { agent: agent.value, kind: kind.value };
      /** @type {Agents} */
      const { counts, matching, decisions: newest } = await get("agents", filter);
      const [key, isCut] = [JSON.stringify([filter, newest[0]]), search.value.trim() !== "" && matching > newest.length];
      if (isCut && all.key !== key) all = { key, decisions: (await get("agents", { ...filter, all: "true" })).decisions };
      const decisions = isCut ? all.decisions : newest;
      body.hidden = !status.leader || Object.values(counts).every((results) => Object.keys(results).length === 0);
      const none = () => empty("No decisions yet", "Each agent is off until it is asked for, and none has noticed or proposed anything since this replica started.");
      fill(state, body.hidden && (notLeading(status, "Agents work") ?? none()));
      fill(tallies, ...Object.entries(GOALS).map(([name, goal]) => tally(name, goal, counts[name])));
      const cut = matching > decisions.length ? `The newest ${whole(decisions.length)} of ${whole(matching)}; search to reach older ones.` : "Newest first.";
      fill(reach, `${cut} The counts above cover the entries that are still kept.`);
      log.show(decisions);
    },
  };
}
