// Price against score. The price axis is logarithmic, since GPU types cost a hundred times more for a vCPU.

import { svg } from "../dom.js";
import { compact, roundDollars, whole } from "../format.js";
import { frame, linear, roundSteps } from "./frame.js";

/** @import { Child } from "../dom.js" */
/** @import { Box } from "./frame.js" */
/**
 * @typedef {object} Dot
 * @property {string} key
 * @property {number} price Of one vCPU for an hour.
 * @property {number} score
 * @property {string} mark Its classes.
 * @property {string} name
 * @property {string} remark Follows the name in a label.
 * @property {number} nodes More than 0 on a chosen pool.
 * @property {() => Child[]} describe
 */
/** @typedef {(value: number) => number} Scale */

const MOST_LABELS = 12;
const LETTER_WIDTH = 7.4;

/** @param {number} low @param {number} high @param {number} room The most that fit. */
function roundPrices(low, high, room) {
  const powers = [];
  for (let exponent = Math.floor(Math.log10(low)); exponent <= Math.log10(high); exponent++) powers.push(10 ** exponent);
  let prices = powers;
  for (const multiples of [[1, 1.5, 2, 3, 4, 5, 7], [1, 2, 5], [1]]) {
    prices = powers.flatMap((power) => multiples.map((multiple) => multiple * power)).filter((price) => price >= low && price <= high);
    if (prices.length <= room) break;
  }
  return prices.filter((_, at) => at % Math.ceil(prices.length / room) === 0);
}

/** Curves of equal score per dollar. @param {Dot[]} dots @param {number} low @param {number} high @param {number} top @param {Scale} x @param {Scale} y */
function contours(dots, low, high, top, x, y) {
  const best = Number(Math.max(...dots.map((dot) => dot.score / dot.price)).toPrecision(1));
  return [best, best / 2, best / 4].flatMap((value) => {
    const end = Math.min(high, top / value);
    if (!(end > low)) return [];
    const prices = Array.from({ length: 25 }, (_, at) => low * (end / low) ** (at / 24));
    return [svg("polyline", { class: "contour", points: prices.map((price) => `${x(price)},${y(price * value)}`).join(" ") })];
  });
}

/** Sizes of one family lie on one spot, and share a label. @param {(Dot & {x: number, y: number})[]} chosen */
function spots(chosen) {
  /** @type {(typeof chosen)[]} */
  const groups = [];
  for (const dot of chosen) {
    const near = groups.find(([first]) => first.remark === dot.remark && Math.hypot(first.x - dot.x, first.y - dot.y) < 6);
    if (near) near.push(dot);
    else groups.push([dot]);
  }
  return groups.map((group) => {
    const names = new Set(group.map((dot) => dot.name));
    const name = names.size === 1 ? group[0].name : [...new Set([...names].map((name) => name.split(".")[0]))].join(", ");
    return { ...group[0], label: `${whole(group.reduce((sum, dot) => sum + dot.nodes, 0))} × ${name}${group[0].remark}` };
  });
}

/** Each label takes the first free side of its dot, or is left out. @param {(Dot & {x: number, y: number})[]} chosen @param {Box} box */
function labels(chosen, box) {
  const taken = chosen.map(({ x, y }) => ({ left: x - 6, right: x + 6, top: y - 6, bottom: y + 6 }));
  const isFree = (/** @type {Box} */ a) =>
    a.left >= box.left && a.right <= box.right && a.top >= 0 &&
    taken.every((b) => a.right < b.left || b.right < a.left || a.bottom < b.top || b.bottom < a.top);
  return spots(chosen).slice(0, MOST_LABELS).flatMap(({ x, y, label }) => {
    const width = label.length * LETTER_WIDTH;
    const sides = [[10, 0], [-10 - width, 0], ...[-17, 17, -25, 25].map((down) => [-width / 2, down])];
    const places = sides.map(([across, down]) => ({ left: x + across, right: x + across + width, top: y + down - 7, bottom: y + down + 7 }));
    const place = places.find(isFree);
    if (!place) return [];
    taken.push(place);
    const anchor = place.left > x ? { x: place.left } : place.right < x ? { x: place.right, "text-anchor": "end" } : { x, "text-anchor": "middle" };
    return [svg("text", { class: "label", y: place.bottom - 3, ...anchor }, label)];
  });
}

/** @param {string} label */
export function scatter(label) {
  /** @type {Dot[]} */
  let dots = [];
  const { element, redraw } = frame(label, "scatter", (box) => {
    if (dots.length === 0) {
      const middle = { x: (box.left + box.right) / 2, y: box.bottom / 2, "text-anchor": "middle" };
      return { marks: [svg("text", middle, "No type with a score matches.")], stops: [], xTicks: [], yTicks: [] };
    }
    const prices = dots.map((dot) => dot.price);
    const [low, high] = [Math.min(...prices) / 1.25, Math.max(...prices) * 1.25];
    const scores = roundSteps(Math.max(...dots.map((dot) => dot.score)));
    const top = scores[scores.length - 1];
    const alongLog = linear(Math.log(low), Math.log(high), box.left, box.right);
    const [x, y] = [(/** @type {number} */ price) => alongLog(Math.log(price)), linear(0, top, box.bottom, box.top)];
    const placed = dots.map((dot) => ({ ...dot, x: x(dot.price), y: y(dot.score) }));
    const [chosen, others] = [placed.filter((dot) => dot.nodes), placed.filter((dot) => !dot.nodes)];
    const circles = [...others, ...chosen].map((dot) => svg("circle", { class: dot.mark, cx: dot.x, cy: dot.y, r: dot.nodes ? 6 : 3 }));
    return {
      marks: [...contours(dots, low, high, top, x, y), ...circles, ...labels(chosen, box)],
      stops: [...chosen, ...others.sort((a, b) => a.price - b.price)],
      xTicks: roundPrices(low, high, Math.max((box.right - box.left) / 64, 2)).map((price) => ({ at: x(price), text: roundDollars(price) })),
      yTicks: scores.map((score) => ({ at: y(score), text: compact(score) })),
    };
  });
  return {
    element,
    show(/** @type {Dot[]} */ next) {
      dots = next;
      redraw();
    },
  };
}
