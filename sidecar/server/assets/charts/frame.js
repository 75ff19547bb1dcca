// What every chart has: its size, its axes, and a cursor that follows the pointer or the arrow keys.

import { fill, h, svg } from "../dom.js";

/** @import { Child } from "../dom.js" */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box The plot, in pixels. */
/** @typedef {{at: number, text: string}} Tick */
/**
 * @typedef {object} Stop A place where the cursor can rest.
 * @property {string} key Keeps the cursor there when the data changes.
 * @property {number} x
 * @property {number} y
 * @property {() => Child[]} describe
 */
/** @typedef {{marks: Child[], stops: Stop[], xTicks: Tick[], yTicks: Tick[]}} Drawing */

/** @param {number} from @param {number} to @param {number} start @param {number} end */
export const linear = (from, to, start, end) => (/** @type {number} */ value) =>
  start + ((value - from) / (to - from || 1)) * (end - start);

/** Round values from zero to just past `most`. @param {number} most @param {number} leastStep */
export function roundSteps(most, leastStep = 0) {
  const rough = Math.max((most || 1) / 5, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10) * power;
  return Array.from({ length: Math.floor(((most || 1) * 1.02) / step) + 2 }, (_, at) => at * step);
}

/** @param {Box} box @param {Drawing} drawing */
const axes = (box, { xTicks, yTicks }) => [
  ...yTicks.flatMap(({ at, text }) => [
    svg("line", { class: "grid", x1: box.left, x2: box.right, y1: at, y2: at }),
    svg("text", { x: box.left - 8, y: at + 4, "text-anchor": "end" }, text),
  ]),
  ...xTicks.flatMap(({ at, text }) => [
    svg("line", { class: "grid", x1: at, x2: at, y1: box.bottom, y2: box.bottom + 5 }),
    svg("text", { x: at, y: box.bottom + 19, "text-anchor": "middle" }, text),
  ]),
];

/**
 * @param {string} label
 * @param {"scatter" | "timeline" | "timeline short"} kind On a timeline, the cursor is a whole moment.
 * @param {(box: Box) => Drawing} draw
 */
export function frame(label, kind, draw) {
  const [plot, cursor] = [svg("g"), svg("g", { class: "cursor" })];
  const tip = h("div", { class: "tip", "aria-live": "polite" });
  const element = h(
    "div",
    { class: `chart ${kind}`, tabindex: 0, role: "group", "aria-label": `${label}. Arrow keys read out its points.` },
    svg("svg", { "aria-hidden": "true" }, plot, cursor),
    tip,
  );
  /** @type {Stop[]} */
  let stops = [];
  /** @type {Stop | undefined} */
  let resting;
  let box = { left: 0, right: 0, top: 0, bottom: 0 };

  /** @param {Stop | undefined} stop */
  function rest(stop) {
    resting = stop;
    fill(tip, ...(stop?.describe() ?? []));
    if (!stop) return fill(cursor);
    const { x, y } = stop;
    fill(cursor, kind === "scatter" ? svg("circle", { cx: x, cy: y, r: 9 }) : svg("line", { x1: x, x2: x, y1: box.top, y2: box.bottom }));
    const left = x + 16 + tip.offsetWidth <= element.clientWidth ? x + 16 : x - 16 - tip.offsetWidth;
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${Math.max(Math.min(y + 12, box.bottom - tip.offsetHeight), 0)}px`;
  }

  function redraw() {
    if (element.clientWidth === 0) return;
    box = { left: 52, right: element.clientWidth - 20, top: 10, bottom: element.clientHeight - 26 };
    const drawing = draw(box);
    fill(plot, ...axes(box, drawing), ...drawing.marks);
    stops = drawing.stops;
    rest(stops.find((stop) => stop.key === resting?.key));
  }

  /** @param {PointerEvent} event */
  function point({ clientX, clientY }) {
    const { left, top } = element.getBoundingClientRect();
    const away = (/** @type {Stop} */ { x, y }) => Math.hypot(clientX - left - x, kind === "scatter" ? clientY - top - y : 0);
    const nearest = stops.reduce((best, stop) => (away(stop) < away(best) ? stop : best), stops[0]);
    rest(nearest && away(nearest) < 48 ? nearest : undefined);
  }

  element.addEventListener("pointermove", point);
  element.addEventListener("pointerdown", point);
  element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || rest(undefined));
  element.addEventListener("blur", () => rest(undefined));
  element.addEventListener("keydown", (event) => {
    const [at, last] = [resting ? stops.indexOf(resting) : -1, stops.length - 1];
    /** @type {Record<string, number>} */
    const moves = { ArrowRight: Math.min(at + 1, last), ArrowLeft: at < 0 ? last : Math.max(at - 1, 0), Home: 0, End: last, Escape: -1 };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    rest(stops[moves[event.key]]);
  });
  new ResizeObserver(redraw).observe(element);
  return { element, redraw };
}
