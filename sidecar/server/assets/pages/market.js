// What is for sale, how old that knowledge is, and which of it the plan chose.

import { bind, linkTo } from "../address.js";
import { get, secondsSince } from "../api.js";
import { scatter } from "../charts/scatter.js";
import { fill, h } from "../dom.js";
import { capitalised, compact, decimal, gibibytes, hourly, marked, percent, quantity, span, whole } from "../format.js";
import { badge, busy, card, empty, facts, field, heading, legend, select, stack } from "../parts.js";
import { currentPlan, poolKey, poolsOf } from "../plan/source.js";
import { pricesIn, zoneLabel } from "../prices.js";
import { table } from "../table.js";
import { prose } from "../wording.js";

/** @import { Page } from "../main.js" */
/** @import { Planned } from "../plan/source.js" */
/** @import { InstanceType, Market, Offering, Source } from "../replies" */
/** @import { Column } from "../table.js" */
/** @typedef {{type: InstanceType, offering: Offering, vcpus: number, value?: number, nodes: number, risks: Risks}} Offer */
/** @typedef {{estimated: boolean, unknown: number}} Risks Whether the market's are estimates, and what a missing one counts as. */

const ORIGINS = { cluster: "the last plan", "what-if": "your what-if", example: "the example plan" };

/** A market is megabytes, so it is read again only when it has changed. @type {{key: string, market: Market} | undefined} */
let kept;

/** @param {Offer} offer */
const price = ({ offering }) => marked(hourly(offering.hourlyPriceUsd), offering.priceEstimated);
/** @param {Offer} offer */
const score = ({ type }) => marked(whole(type.cpuScore), type.cpuScoreInferred);

/** On-demand nodes are not interrupted. @param {Offer} offer */
function risk({ offering, risks }) {
  if (offering.capacityType !== "spot") return percent(0);
  return offering.risk === undefined ? `unknown, counts as ${percent(risks.unknown)}` : marked(percent(offering.risk), risks.estimated);
}

/** @param {boolean} hasPlan @param {Offer} offer */
function verdict(hasPlan, { type, nodes }) {
  if (nodes) return badge(quantity(nodes, "node"), "warn");
  const href = linkTo("plan", { "why-not": type.name });
  return hasPlan && h("a", { href, "data-key": type.name, "aria-label": `Why not ${type.name}?` }, "Why not?");
}

/** @type {Column<Offer>[]} */
const COLUMNS = [
  { title: "Type", kind: "name", cell: (o) => o.type.name, order: (o) => o.type.name },
  { title: "Score per dollar", kind: "number", cell: (o) => (o.type.burstable ? "burstable" : compact(o.value)), order: (o) => o.value },
  { title: "Hourly", kind: "number", lead: true, cell: price, order: (o) => o.offering.hourlyPriceUsd },
  { title: "Score", kind: "number", cell: score, order: (o) => o.type.cpuScore },
  { title: "vCPUs", kind: "number", cell: (o) => decimal(o.vcpus), order: (o) => o.vcpus },
  { title: "Memory", kind: "number", cell: (o) => gibibytes(o.type.memoryBytes), order: (o) => Number(o.type.memoryBytes) },
  { title: "Monthly risk", kind: "number", cell: risk, order: (o) => (o.offering.capacityType === "spot" ? (o.offering.risk ?? o.risks.unknown) : 0) },
  { title: "Cap", kind: "number", cell: (o) => whole(o.offering.cap), order: (o) => o.offering.cap },
  { title: "Zone", cell: (o) => zoneLabel(o.offering.zone) },
];

/** A type's pools of `capacity`: every chosen one, and the cheapest usable one. @param {InstanceType} type @param {string} capacity @param {Map<string, number>} chosen @param {Risks} risks */
function offersOf(type, capacity, chosen, risks) {
  const vcpus = Number(type.cpuMillis) / 1000;
  const all = type.offerings.filter(({ capacityType }) => capacityType === capacity).map((offering) => ({
    type,
    offering,
    vcpus,
    risks,
    // A burstable type cannot keep up its score.
    value: type.cpuScore && !type.burstable ? (type.cpuScore * vcpus) / offering.hourlyPriceUsd : undefined,
    nodes: chosen.get(poolKey({ instanceType: type.name, ...offering })) ?? 0,
  }));
  const usable = all.filter(({ offering }) => offering.cap !== 0);
  const [cheapest] = usable.sort((a, b) => a.offering.hourlyPriceUsd - b.offering.hourlyPriceUsd || b.nodes - a.nodes);
  return all.filter((offer) => offer.nodes > 0 || offer === cheapest);
}

/** @param {Offer} offer */
function dot(offer) {
  const { type, offering, nodes } = offer;
  return {
    key: poolKey({ instanceType: type.name, ...offering }),
    price: offering.hourlyPriceUsd / offer.vcpus,
    score: type.cpuScore ?? 0,
    mark: nodes ? "dot chosen" : type.architecture === "arm64" ? "dot series-1" : "dot series-3",
    name: type.name,
    remark: offering.capacityType === "spot" ? "" : " on-demand",
    nodes,
    describe: () => [
      h("strong", {}, type.name, " ", nodes > 0 && badge(`${quantity(nodes, "node")} chosen`, "warn")),
      facts([
        ["Pool", `${offering.capacityType}, ${zoneLabel(offering.zone)}`],
        ["Size", `${decimal(offer.vcpus)} vCPUs, ${gibibytes(type.memoryBytes)}${type.gpus ? `, ${quantity(type.gpus, "GPU")}` : ""}`],
        ["Hourly", price(offer)],
        ["Score", score(offer)],
        ["Monthly risk", risk(offer)],
      ]),
    ],
  };
}

/** @param {Source} source */
function sourceLine({ name, origin, asOf, estimated }) {
  const age = asOf ? secondsSince(asOf) : NaN;
  const title = capitalised(name.replaceAll("-", " ").replace("on demand", "on-demand").replace(/^[cg]pu/, (unit) => unit.toUpperCase()));
  const when = h("span", { title: asOf }, Number.isNaN(age) ? "undated" : `${span(age)} old`);
  return h("li", {}, h("div", {}, h("strong", {}, title), when), h("p", {}, estimated && badge("estimate", "warn"), " ", origin));
}

/** A word is a pattern such as "c7*", the start of a name or, where no name starts so, any part of one. @param {InstanceType[]} types @param {string} text */
function named(types, text) {
  const tests = text.split(/[\s,]+/).filter(Boolean).map((word) => {
    const pattern = word.replace(/[^\w*?]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".");
    const start = new RegExp(`^${pattern}${/[*?]/.test(word) ? "$" : ""}`, "i");
    return /[*?]/.test(word) || types.some(({ name }) => start.test(name)) ? start : new RegExp(pattern, "i");
  });
  return types.filter(({ name }) => tests.length === 0 || tests.some((test) => test.test(name)));
}

/** Two inputs, of which either may be empty. @param {string} label */
function range(label) {
  const [least, most] = ["Least", "Most"].map((end) => h("input", { type: "number", min: 0, step: "any", inputmode: "decimal", placeholder: end, "aria-label": `${end} ${label}` }));
  return {
    least,
    most,
    element: h("div", { class: "field" }, h("span", {}, label), h("div", { class: "range" }, least, most)),
    holds: (/** @type {number} */ value) => !(value < least.valueAsNumber || value > most.valueAsNumber),
  };
}

/** @returns {Page} */
export function market() {
  /** @type {Market | undefined} */
  let shown;
  /** @type {Planned | undefined} */
  let planned;
  let unknownRisk = 0;
  const search = h("input", { type: "search", placeholder: "t3, g5.xlarge, c7*", autocapitalize: "none", spellcheck: "false" });
  const [vcpus, memory] = [range("vCPUs"), range("GiB of memory")];
  const capacity = select({ spot: "Spot", "on-demand": "On-demand" });
  const architecture = select({ "": "Any", amd64: "amd64", arm64: "arm64" });
  const kind = select({ "": "Any", sustained: "Sustained CPU", gpu: "GPU", burstable: "Burstable" });
  const controls = h("div", { class: "controls" }, field("Find a type", search), field("Architecture", architecture), vcpus.element, memory.element, field("Capacity", capacity), field("Kind", kind));
  bind({ find: search, architecture, capacity, kind, "least-vcpus": vcpus.least, "most-vcpus": vcpus.most, "least-gib": memory.least, "most-gib": memory.most });
  const chart = scatter("Price against score");
  /** @type {Column<Offer>} */
  const inPlan = { title: "In the plan", kind: "number", cell: (o) => verdict(Boolean(planned), o), order: (o) => o.nodes };
  const offers = table("Offers", [...COLUMNS, inPlan], { sortBy: "In the plan", first: 12, none: "No type matches." });
  const [lead, state, key, sources, benchmark] = [h("span", {}, "What is for sale."), stack(busy("Reading the market…")), h("div"), h("ul", { class: "sources" }), h("span")];
  const notes = stack();
  const axis = h("p", { class: "axis" }, "Price of a vCPU for an hour, on a log scale");
  const note = "Each type's cheapest pool, and every chosen one. ~ marks an estimate. Risk is the share of nodes interrupted in a month, and a cap the most nodes that a pool supplies.";
  const body = stack(
    card("Offers", note, controls, offers.element),
    h("div", { class: "split" }, card("Price against score", benchmark, h("div", {}, key, chart.element, axis), notes), card("Sources", "", sources)),
  );
  body.hidden = true;

  function draw() {
    if (!shown) return;
    const chosen = new Map(planned && poolsOf(planned.view.plan).map((pool) => [poolKey(pool), pool.count]));
    const kindOf = (/** @type {InstanceType} */ type) => (type.gpus ? "gpu" : type.burstable ? "burstable" : "sustained");
    const matches = (/** @type {InstanceType} */ type) =>
      ["", type.architecture].includes(architecture.value) && ["", kindOf(type)].includes(kind.value) &&
      vcpus.holds(Number(type.cpuMillis) / 1000) && memory.holds(Number(type.memoryBytes) / 2 ** 30);
    const risks = { estimated: shown.market.sources.some(({ name, estimated }) => name === "interruptions" && estimated), unknown: unknownRisk };
    const rows = named(shown.instanceTypes, search.value).filter(matches).flatMap((type) => offersOf(type, capacity.value, chosen, risks));
    offers.show(rows.sort((a, b) => (b.value ?? 0) - (a.value ?? 0)));
    // A GPU type's price for a vCPU would crowd all others into a corner.
    const drawable = rows.filter(({ value, type, nodes }) => value && (nodes || !type.gpus || kind.value || search.value));
    chart.show(drawable.sort((a, b) => b.nodes * b.vcpus - a.nodes * a.vcpus).map(dot));
    /** @type {[string, string][]} */
    const marks = [["dot series-3", "amd64"], ["dot series-1", "arm64"], ["line dashed series-4", "Equal score per dollar"]];
    if (planned) marks.unshift(["dot chosen", `Chosen by ${ORIGINS[planned.origin]}`]);
    fill(key, legend(marks));
  }
  controls.addEventListener("input", draw);

  /** @param {Market} next */
  function describe(next) {
    const { region, cloud, cpuBenchmark, sources: all } = next.market;
    const pools = next.instanceTypes.flatMap((type) => type.offerings).filter((offering) => offering.capacityType === "spot");
    fill(lead, `${quantity(next.instanceTypes.length, "instance type")} and ${quantity(pools.length, "spot pool")} in ${cloud.toUpperCase()} ${region}.`);
    fill(benchmark, `Up and to the left is more work per dollar. Score: ${cpuBenchmark}.`);
    fill(state);
    fill(notes, ...next.warnings.map((text) => h("p", { class: "aside" }, prose(capitalised(text)))));
    fill(sources, ...all.map(sourceLine), all.length === 0 && h("li", {}, "The market names no source."));
  }

  return {
    element: stack(heading("Market", lead), state, body),
    async load(status) {
      const { region } = status;
      if (region === null) {
        body.hidden = true;
        return fill(state, empty("No market yet", "The first prices have not arrived. The server's log says what it is waiting for."));
      }
      const prices = pricesIn(status);
      const version = [region, prices?.version, prices?.asOf].join();
      if (kept?.key !== version) kept = { market: await get("market", { region }), key: version };
      unknownRisk = prices?.unknownRisk ?? 0;
      body.hidden = false;
      describe(kept.market);
      if (shown !== kept.market) {
        shown = kept.market;
        if (planned?.view.plan.market.region !== region) planned = undefined;
        draw();
      }
      const current = await currentPlan(status);
      const next = current?.view.plan.market.region === region ? current : undefined;
      if (next !== planned) {
        planned = next;
        draw();
      }
    },
  };
}
