// A table that sorts, and shows its rows a few at a time.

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
 */

const MORE_ROWS = 50;

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {{sortBy?: string, first?: number, none?: string}} options
 */
export function table(label, columns, { sortBy, first = 10, none = "None." } = {}) {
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

  function draw() {
    headers.forEach((header, at) => {
      header.ariaSort = columns[at] !== sorted ? null : descending ? "descending" : "ascending";
    });
    const line = (/** @type {Row} */ row) =>
      h("tr", {}, ...columns.map((column) => h("td", { class: column.kind }, column.cell(row))));
    fill(body, ...rows.toSorted(compare).slice(0, limit).map(line));
    fill(count, rows.length ? `${whole(Math.min(limit, rows.length))} of ${whole(rows.length)}` : none);
    scroller.hidden = rows.length === 0;
    more.hidden = rows.length <= limit;
    foot.hidden = more.hidden && rows.length > 0;
  }

  return {
    element: h("div", { class: "table" }, scroller, foot),
    show(/** @type {Row[]} */ next) {
      rows = next;
      draw();
    },
  };
}
