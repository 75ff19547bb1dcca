// What is for sale, how old that knowledge is, and which of it the plan chose.

import { get, secondsSince } from "../api.js";
import { scatter } from "../charts/scatter.js";
import { fill, h } from "../dom.js";
import { capitalised, compact, decimal, gibibytes, hourly, marked, percent, quantity, span, whole } from "../format.js";
import { badge, busy, card, empty, facts, field, heading, legend, notice, prose, select, stack } from "../parts.js";
import { currentPlan, poolKey, poolsOf } from "../plan/source.js";
import { table } from "../table.js";

/** @import { Page } from "../main.js" */
/** @import { Planned } from "../plan/source.js" */
/** @import { InstanceType, Market, Offering, Source } from "../replies" */
/** @import { Column } from "../table.js" */
/** @typedef {{type: InstanceType, offering: Offering, vcpus: number, value?: number, nodes: number, riskEstimated: boolean}} Offer */

/** A market is megabytes, and changes slowly. */
const KEPT = 60_000;
/** The default of a SpotPolicy's `maxPriceAge`. */
const STALE_PRICE_SECONDS = 3600;
const ORIGINS = { cluster: "the last plan", "what-if": "your what-if", example: "the example plan" };

/** @type {{at: number, market: Market} | undefined} */
let kept;

/** @param {Offer} offer */
const price = ({ offering }) => marked(hourly(offering.hourlyPriceUsd), offering.priceEstimated);
/** @param {Offer} offer */
const score = ({ type }) => marked(whole(type.cpuScore), type.cpuScoreInferred);

/** On-demand nodes are not interrupted. @param {Offer} offer */
function risk({ offering, riskEstimated }) {
  if (offering.capacityType !== "spot") return percent(0);
  return marked(percent(offering.risk), riskEstimated && offering.risk !== undefined);
}

/** @param {boolean} hasPlan @param {Offer} offer */
function verdict(hasPlan, { type, nodes }) {
  if (nodes) return badge(quantity(nodes, "node"), "warn");
  const href = `#/plan?${new URLSearchParams({ "why-not": type.name })}`;
  return hasPlan && h("a", { href, "data-key": type.name, "aria-label": `Why not ${type.name}?` }, "Why not?");
}

/** @type {Column<Offer>[]} */
const COLUMNS = [
  { title: "Type", kind: "name", cell: (o) => o.type.name, order: (o) => o.type.name },
  { title: "Score per dollar", kind: "number", cell: (o) => compact(o.value), order: (o) => o.value },
  { title: "Hourly", kind: "number", cell: price, order: (o) => o.offering.hourlyPriceUsd },
  { title: "Score", kind: "number", cell: score, order: (o) => o.type.cpuScore },
  { title: "vCPUs", kind: "number", cell: (o) => decimal(o.vcpus), order: (o) => o.vcpus },
  { title: "Memory", kind: "number", cell: (o) => gibibytes(o.type.memoryBytes), order: (o) => Number(o.type.memoryBytes) },
  { title: "Monthly risk", kind: "number", cell: risk, order: (o) => o.offering.risk },
  { title: "Cap", kind: "number", cell: (o) => whole(o.offering.cap), order: (o) => o.offering.cap },
  { title: "Pool", cell: (o) => `${o.offering.capacityType}, ${o.offering.zone}` },
];

/** Every chosen pool of a type, and its cheapest usable one of `capacity`. @param {InstanceType} type @param {string} capacity @param {Map<string, number>} chosen @param {boolean} riskEstimated */
function offersOf(type, capacity, chosen, riskEstimated) {
  const vcpus = Number(type.cpuMillis) / 1000;
  const all = type.offerings.map((offering) => ({
    type,
    offering,
    vcpus,
    riskEstimated,
    value: type.cpuScore && (type.cpuScore * vcpus) / offering.hourlyPriceUsd,
    nodes: chosen.get(poolKey({ instanceType: type.name, ...offering })) ?? 0,
  }));
  const usable = all.filter(({ offering }) => offering.capacityType === capacity && offering.cap !== 0);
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
        ["Pool", `${offering.capacityType}, ${offering.zone}`],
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

/** @param {Market} market */
function caveat({ market: { asOf, estimated }, warnings }) {
  const [age, notes] = [secondsSince(asOf), warnings.length > 0 && prose(warnings.map(capitalised).join(" "))];
  if (estimated) return notice("warn", "Estimated prices.", notes || "Some of these prices were not observed.");
  if (Number.isNaN(age)) return notice("warn", "Undated prices.", notes || "The market does not say when they held.");
  if (age > STALE_PRICE_SECONDS) return notice("warn", `Stale prices: ${span(age)} old.`, notes || "Spot prices may have moved since.");
  return notes && notice("info", "Note.", notes);
}

/** @returns {Page} */
export function market() {
  /** @type {Market | undefined} */
  let shown;
  /** @type {Planned | undefined} */
  let planned;
  const search = h("input", { type: "search", placeholder: "c7, m8g…", autocapitalize: "none", spellcheck: "false" });
  const capacity = select({ spot: "Spot", "on-demand": "On-demand" });
  const architecture = select({ "": "Any", amd64: "amd64", arm64: "arm64" });
  const kind = select({ sustained: "Sustained CPU", gpu: "GPU", burstable: "Burstable", "": "Any" });
  const controls = h("div", { class: "controls" }, field("Find a type", search), field("Capacity", capacity), field("Architecture", architecture), field("Kind", kind));
  const chart = scatter("Price against score");
  /** @type {Column<Offer>} */
  const inPlan = { title: "In the plan", kind: "number", cell: (o) => verdict(Boolean(planned), o), order: (o) => o.nodes };
  const offers = table("Offers", [...COLUMNS, inPlan], { sortBy: "In the plan", first: 15, none: "No type matches." });
  const [lead, state, key, sources, benchmark] = [h("span", {}, "What is for sale."), stack(busy("Reading the market…")), h("div"), h("ul", { class: "sources" }), h("span")];
  const axis = h("p", { class: "axis" }, "Price of a vCPU for an hour, on a log scale");
  const body = stack(
    h("div", { class: "split" }, card("Price against score", benchmark, controls, h("div", {}, key, chart.element, axis)), card("Data ages", "", sources)),
    card("Offers", "Each type's cheapest pool, and every chosen one. ~ marks an estimate. A cap is the most nodes that a pool supplies.", offers.element),
  );
  body.hidden = true;

  function draw() {
    if (!shown) return;
    const chosen = new Map(planned && poolsOf(planned.view.plan).map((pool) => [poolKey(pool), pool.count]));
    const words = search.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
    const named = shown.instanceTypes.filter(({ name }) => !words.length || words.some((word) => name.toLowerCase().includes(word)));
    const kindOf = (/** @type {InstanceType} */ type) => (type.gpus ? "gpu" : type.burstable ? "burstable" : "sustained");
    const matches = (/** @type {Offer} */ { type, nodes }) =>
      nodes > 0 || (["", type.architecture].includes(architecture.value) && ["", kindOf(type)].includes(kind.value));
    const riskEstimated = shown.market.sources.some(({ name, estimated }) => name === "interruptions" && estimated);
    const rows = named.flatMap((type) => offersOf(type, capacity.value, chosen, riskEstimated)).filter(matches);
    offers.show(rows.sort((a, b) => (b.value ?? 0) - (a.value ?? 0)));
    const drawable = rows.filter((offer) => offer.value);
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
    fill(state, caveat(next));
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
      if (kept?.market.market.region !== region || Date.now() - kept.at > KEPT) {
        kept = { market: await get("market", { region }), at: Date.now() };
      }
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
