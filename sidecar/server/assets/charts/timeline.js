// Lines over time, from zero. A line breaks where there is no data.

import { h, svg } from "../dom.js";
import { moment, toDay, toMinute, toSecond } from "../format.js";
import { facts, legend } from "../parts.js";
import { frame, linear, roundSteps } from "./frame.js";

/** @import { Box } from "./frame.js" */
/** @typedef {{at: number, values: (number | null)[]}} Sample A time in milliseconds, and a value for each series. */
/**
 * @typedef {object} Options
 * @property {[string, string][]} series Each one's classes and name.
 * @property {(value: number | null) => string} figure
 * @property {(value: number) => string} tick
 * @property {string} [event] What a mark on the time axis stands for.
 * @property {boolean} [counts] Whole numbers, drawn as steps in a shorter chart.
 */

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const STEPS = [1000, 2000, 5000, 10_000, 15_000, 30_000, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 8 * HOUR, 12 * HOUR, DAY, 2 * DAY];

/** Round local times. @param {number} from @param {number} to @param {Box} box */
function roundTimes(from, to, box) {
  const room = Math.max((box.right - box.left) / 90, 3.5);
  const step = STEPS.find((step) => (to - from) / step <= room) ?? Math.ceil((to - from) / room / DAY) * DAY;
  const offset = new Date(to).getTimezoneOffset() * MINUTE;
  const times = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time <= to; time += step) {
    const format = step < MINUTE ? toSecond : (time - offset) % DAY === 0 ? toDay : toMinute;
    times.push({ time, text: format(time) });
  }
  return times;
}

/** @param {string} label @param {Options} options */
export function timeline(label, { series, figure, tick, event, counts = false }) {
  /** @type {Sample[]} */
  let samples = [];
  /** @type {number[]} */
  let events = [];
  const { element, redraw } = frame(label, counts ? "timeline short" : "timeline", (box) => {
    const [from, to] = [samples[0]?.at ?? 0, samples.at(-1)?.at ?? 0];
    const most = Math.max(0, ...samples.flatMap((sample) => sample.values.map((value) => value ?? 0)));
    const levels = roundSteps(most, counts ? Math.max(most / 3, 1) : 0);
    const [x, y] = [linear(from, to, box.left, box.right), linear(0, levels[levels.length - 1], box.bottom, box.top)];

    const line = (/** @type {number} */ which) =>
      samples.map(({ at, values }, index) => {
        const value = values[which];
        if (value == null) return "";
        // A stroke of no length shows a sample that has no neighbours.
        if (samples[index - 1]?.values[which] == null) return `M${x(at)},${y(value)}h0`;
        return counts ? `H${x(at)}V${y(value)}` : `L${x(at)},${y(value)}`;
      });
    const describe = (/** @type {Sample} */ { at, values }) => [
      h("strong", {}, moment(at)),
      facts(series.map(([, name], which) => [name, figure(values[which])])),
    ];
    return {
      marks: [
        ...series.map(([mark], which) => svg("path", { class: mark, d: line(which).join("") })),
        ...events.filter((at) => at >= from && at <= to).map((at) => svg("circle", { class: "dot chosen", cx: x(at), cy: box.bottom, r: 5 })),
      ],
      stops: samples.map((sample) => ({ key: String(sample.at), x: x(sample.at), y: box.top, describe: () => describe(sample) })),
      xTicks: samples.length ? roundTimes(from, to, box).map(({ time, text }) => ({ at: x(time), text })) : [],
      yTicks: levels.map((level) => ({ at: y(level), text: tick(level) })),
    };
  });
  return {
    element: h("div", {}, legend(event ? [...series, ["dot series-2", event]] : series), element),
    show(/** @type {Sample[]} */ next, /** @type {number[]} */ times = []) {
      [samples, events] = [next, times];
      redraw();
    },
  };
}
