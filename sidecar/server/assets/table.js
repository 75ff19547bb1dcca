// A table that sorts, searches, and shows its rows a few at a time.

import { fill, h } from "./dom.js";
import { whole } from "./format.js";

/** @import { Child } from "./dom.js" */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string | null | undefined} [order] Makes it sortable. Unknown values come last.
 * @property {"number" | "name" | "prose"} [kind]
 * @property {boolean} [lead] On a phone it stands beside the first cell, and the others go below.
 */

const MORE_ROWS = 50;

/** As people type it. @param {string} text */
const typed = (text) => text.toLowerCase().replaceAll("−", "-").replaceAll("×", "x");

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {{sortBy?: string, first?: number, none?: string, search?: HTMLInputElement}} options `search` leaves the rows that show each of its words.
 */
export function table(label, columns, { sortBy, first = 10, none = "None.", search } = {}) {
  /** @type {Row[]} */
  let rows = [];
  let sorted = columns.find((column) => column.title === sortBy);
  let [descending, limit] = [true, first];

  const headers = columns.map((column) => {
    if (!column.order) return h("th", { scope: "col", class: column.kind }, column.title);
    const button = h("button", { type: "button" }, column.title);
    button.addEventListener("click", () => {
      descending = sorted === column ? !descending : column.kind === "number";
      sorted = column;
      draw();
    });
    return h("th", { scope: "col", class: column.kind }, button);
  });
  const body = h("tbody");
  const grid = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...headers)), body);
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, grid);
  const count = h("span");
  const more = h("button", { type: "button" }, "Show more");
  const foot = h("p", { class: "table-foot" }, count, more);
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    draw();
    if (more.hidden) scroller.focus({ preventScroll: true });
  });

  /** @param {Row} a @param {Row} b */
  function compare(a, b) {
    const [x, y] = [sorted?.order?.(a), sorted?.order?.(b)];
    if (x == null || y == null) return Number(x == null) - Number(y == null);
    return (x < y ? -1 : x > y ? 1 : 0) * (descending ? -1 : 1);
  }

  /** @type {Map<Row, string>} */
  let texts = new Map();

  function matching() {
    const words = typed(search?.value ?? "").split(/\s+/).filter(Boolean);
    if (words.length === 0) return rows;
    const textOf = (/** @type {Row} */ row) => typed(h("p", {}, ...columns.flatMap((column) => [column.cell(row), " "])).textContent ?? "");
    if (texts.size === 0) texts = new Map(rows.map((row) => [row, textOf(row)]));
    return rows.filter((row) => words.every((word) => texts.get(row)?.includes(word)));
  }
  search?.addEventListener("input", draw);

  function draw() {
    const found = matching();
    headers.forEach((header, at) => {
      header.ariaSort = columns[at] !== sorted ? null : descending ? "descending" : "ascending";
    });
    const line = (/** @type {Row} */ row) =>
      h("tr", {}, ...columns.map((column) => h("td", { class: [column.kind, column.lead && "lead"].filter(Boolean).join(" "), "data-label": column.title }, column.cell(row))));
    fill(body, ...found.toSorted(compare).slice(0, limit).map(line));
    fill(count, found.length ? `${whole(Math.min(limit, found.length))} of ${whole(found.length)}` : rows.length ? "No row has all of these words." : none);
    scroller.hidden = found.length === 0;
    more.hidden = found.length <= limit;
    foot.hidden = more.hidden && found.length > 0;
  }

  return {
    element: h("div", { class: "table" }, scroller, foot),
    show(/** @type {Row[]} */ next) {
      if (next !== rows) texts = new Map();
      rows = next;
      draw();
    },
  };
}
