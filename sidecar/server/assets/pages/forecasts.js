// Each scaler's forecasts against what happened.

import { bind } from "../address.js";
import { get, secondsSince } from "../api.js";
import { timeline } from "../charts/timeline.js";
import { fill, h } from "../dom.js";
import { capitalised, compact, percent, quantity, span, whole } from "../format.js";
import { badge, busy, card, code, empty, heading, notLeading, notice, searchInput, stack, tile } from "../parts.js";
import { table } from "../table.js";

/** @import { Sample } from "../charts/timeline.js" */
/** @import { Page, Visit } from "../main.js" */
/** @import { ForecastPoint, Forecasts, Scaler } from "../replies" */
/** @import { Column } from "../table.js" */

/** A scaler that has missed this many intervals has stopped. */
const MISSED_INTERVALS = 3;

/** @param {Scaler} scaler */
const mode = ({ observing }) => (observing ? badge("Observing", "info") : badge("Scaling", "good"));

/** @param {Scaler} scaler */
function nameLink({ name }) {
  return h("a", { href: `#/forecasts?${new URLSearchParams({ scaler: name })}`, "data-key": name }, name);
}

/** @type {Column<Scaler>[]} */
const SCALERS = [
  { title: "Scaler", kind: "name", cell: nameLink, order: (s) => s.name },
  { title: "Mode", cell: mode },
  { title: "Load", kind: "number", cell: (s) => compact(s.last?.actual), order: (s) => s.last?.actual },
  { title: "Next", kind: "number", cell: (s) => compact(s.next), order: (s) => s.next },
  { title: "Replicas", kind: "number", cell: (s) => whole(s.last?.replicas), order: (s) => s.last?.replicas },
  { title: "Wanted", kind: "number", cell: (s) => whole(s.last?.desiredReplicas), order: (s) => s.last?.desiredReplicas },
  { title: "Forecast error", kind: "number", cell: (s) => percent(s.errors?.absolute), order: (s) => s.errors?.absolute },
];

/** The usual time between points, in milliseconds. @param {ForecastPoint[]} points */
function intervalOf(points) {
  const steps = points.slice(1).map((point, at) => Date.parse(point.at) - Date.parse(points[at].at));
  return steps.sort((a, b) => a - b)[Math.floor(steps.length / 2)] ?? 60_000;
}

/** @param {ForecastPoint[]} points @param {(point: ForecastPoint) => (number | null)[]} values @returns {Sample[]} */
function samplesOf(points, values) {
  const interval = intervalOf(points);
  return points.flatMap((point, index) => {
    const [at, before] = [point, points[index - 1] ?? point].map((point) => Date.parse(point.at));
    const sample = { at, values: values(point) };
    return at - before > MISSED_INTERVALS * interval ? [{ at: before + interval, values: [null, null] }, sample] : [sample];
  });
}

/** @param {Scaler} scaler */
function headline({ last, next, errors }) {
  return [
    tile("Load", compact(last?.actual), last?.actual == null ? "no usable data" : `${compact(next)} is forecast next`),
    tile("Replicas", whole(last?.replicas), `${whole(last?.desiredReplicas)} wanted`),
    tile("Forecast error", percent(errors?.absolute), errors ? `of the load, over ${quantity(errors.intervals, "interval")}` : "nothing to compare yet"),
    tile("Shortfall", percent(errors?.shortfall), "of the load was not forecast"),
  ];
}

/** @param {Scaler} scaler @param {ForecastPoint[]} points */
function staleness({ last }, points) {
  const silence = last ? secondsSince(last.at) : 0;
  const limit = Math.max((MISSED_INTERVALS * intervalOf(points)) / 1000, 30);
  return silence > limit && notice("warn", "This scaler is stale.", `Its last decision was ${span(silence)} ago.`);
}

/** @param {Visit} visit @returns {Page} */
export function forecasts({ query }) {
  const [state, tiles, about] = [stack(busy("Reading the forecasts…")), h("dl", { class: "tiles" }), h("div", { class: "card posted" })];
  const load = timeline("Load and its forecast", { series: [["line series-1", "What happened"], ["line dashed series-2", "Forecast"]], figure: compact, tick: compact });
  const replicas = timeline("Replicas", { series: [["line series-3", "Had"], ["line dashed series-2", "Wanted"]], figure: whole, tick: compact, counts: true });
  const search = searchInput("Find a scaler");
  bind({ find: search.input });
  const scalers = table("Scalers", SCALERS, { search: search.input });
  const body = stack(
    about,
    tiles,
    card("Load", "In the unit of the scaler's query. Each forecast stands at the time that it was for.", load.element),
    card("Replicas", "", replicas.element),
    card("All scalers", "", search.element, scalers.element),
  );
  body.hidden = true;

  return {
    element: stack(heading("Forecasts", "What each PredictiveScaler expected, against what happened."), state, body),
    prices: () => false,
    async load(status) {
      const wanted = query.get("scaler");
      /** @type {Forecasts} */
      const { scalers: all, chosen, points } = await get("forecasts", wanted ? { scaler: wanted } : {});
      const scaler = status.leader && all.find(({ name }) => name === chosen);
      body.hidden = !scaler;
      if (!scaler) {
        const none = empty("No forecasts yet", "Run ", code("serve"), " with ", code("--scaling"), " and create a ", code("PredictiveScaler"), ". In Observe mode it forecasts and changes nothing.");
        return fill(state, notLeading(status, "Forecasts are made") ?? none);
      }
      fill(state, wanted && wanted !== chosen && notice("info", "No such scaler.", `${wanted} has no forecasts, so another is shown.`), staleness(scaler, points));
      fill(about, h("h2", {}, scaler.name), h("p", {}, mode(scaler), " ", scaler.workload), h("p", {}, capitalised(scaler.reason)));
      fill(tiles, ...headline(scaler));
      load.show(samplesOf(points, (point) => [point.actual, point.forecast]));
      replicas.show(samplesOf(points, (point) => [point.replicas, point.desiredReplicas]));
      scalers.show(all);
    },
  };
}
