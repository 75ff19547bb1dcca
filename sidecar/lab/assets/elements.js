// Elements and figures. Strings only ever become text nodes.

/** @typedef {Node | string | null | false} Child */

export const SIDES = /** @type {const} */ (["baseline", "experimental"]);
export const SIDE_NAMES = { baseline: "Baseline", experimental: "Experimental" };

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function html(tag, attributes, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Child} text */
export function small(text) {
  return text && html("small", {}, text);
}

/**
 * A table whose rows become labelled blocks on a narrow screen. The first column heads each row.
 * @template T
 * @param {T[]} rows
 * @param {{head: string, numeric?: boolean, cell: (row: T) => Child[]}[]} columns
 */
export function table(rows, columns) {
  const alignment = (/** @type {{numeric?: boolean}} */ column) => (column.numeric ? "numeric" : "");
  const heads = columns.map((column) => html("th", { scope: "col", class: alignment(column) }, column.head));
  const cells = (/** @type {T} */ row) =>
    columns.map((column, index) =>
      index === 0
        ? html("th", { scope: "row" }, ...column.cell(row))
        : html("td", { class: alignment(column), "data-head": column.head }, ...column.cell(row)),
    );
  const body = html("tbody", {}, ...rows.map((row) => html("tr", {}, ...cells(row))));
  return html("table", {}, html("thead", {}, html("tr", {}, ...heads)), body);
}

/** Three significant digits, or a dash for what is unknown. @param {number | null | undefined} value */
export function figure(value) {
  if (value == null || !Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  return value.toLocaleString("en-US", { maximumFractionDigits: size < 1 ? 3 : size < 10 ? 2 : size < 100 ? 1 : 0 });
}

/** Minutes and seconds since the stimulus began. @param {number} second */
export function clock(second) {
  const whole = Math.round(Math.abs(second));
  return `${second <= -0.5 ? "−" : ""}${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
