// The small pieces that pages are made of.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Status } from "./replies" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @param {string} title @param {Child} lead */
export const heading = (title, lead) =>
  h("header", { class: "heading" }, h("h1", { tabindex: -1 }, title), h("p", {}, lead));

/** @param {Child} title @param {Child} note @param {Child[]} body */
export const card = (title, note, ...body) =>
  h("section", { class: "card" }, h("header", {}, h("h2", {}, title), note && h("p", {}, note)), ...body);

/** @param {Child[]} children */
export const stack = (...children) => h("div", { class: "stack" }, ...children);

/** One figure, in a `dl` of class `tiles`. @param {string} label @param {string} figure @param {Child} note @param {Tone} tone */
export const tile = (label, figure, note, tone = "plain") =>
  h("div", {}, h("dt", {}, label), h("dd", { class: `figure ${tone}` }, figure), h("dd", {}, note));

/** A relative change too small to print is neither good nor bad. @param {number | null | undefined} gain @returns {Tone} */
export const toneOf = (gain) => (!gain || Math.abs(gain) < 0.0005 ? "plain" : gain > 0 ? "good" : "bad");

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** @param {Tone} tone @param {string} title @param {Child[]} body */
export const notice = (tone, title, ...body) =>
  h("p", { class: `notice ${tone}` }, h("strong", {}, title), " ", ...body);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** A line with a smaller one under it. @param {Child} text @param {string} note */
export const noted = (text, note) => h("div", { class: "noted" }, text, " ", note && h("small", {}, note));

/** @param {string} text @param {() => void} onClick */
export function action(text, onClick) {
  const button = h("button", { type: "button" }, text);
  button.addEventListener("click", onClick);
  return button;
}

/** @param {string} text */
export const busy = (text) => h("p", { class: "busy" }, text);

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, ...advice));

/**
 * Why a replica has no cluster's data to show, or `null` on the leader.
 * @param {Status} status @param {string} what Such as "Savings are measured".
 */
export function notLeading(status, what) {
  if (!status.cluster) {
    const whatIf = h("a", { href: "#/what-if" }, "plan your own manifests");
    return empty("No cluster", `${what} in a cluster. Run `, code("spotwright serve --cluster"), ", or ", whatIf, " without one.");
  }
  return status.leader ? null : empty("Nothing on this replica", `${what} on the leader.`);
}

/** Why there is no fleet to show. @param {Status} status @param {string} what */
export function noCluster(status, what) {
  if (status.region === null) return empty("No market yet", "The first prices have not arrived. The server's log says what it is waiting for.");
  return notLeading(status, what) ?? empty("Reading the cluster", "The figures come once the controller has listed its nodes and pods.");
}

/** @param {string} label */
export function searchInput(label) {
  const input = h("input", { type: "search", placeholder: "Any word", autocapitalize: "none", spellcheck: "false" });
  return { input, element: h("div", { class: "controls" }, field(label, input)) };
}

/** @param {string} label @param {Child} control */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/** @param {Record<string, string>} options Labels by value. */
export const select = (options) =>
  h("select", {}, ...Object.entries(options).map(([value, label]) => h("option", { value }, label)));

/** @param {[string, string][]} entries A mark's classes and its meaning. */
export const legend = (entries) =>
  h("ul", { class: "legend" }, ...entries.map(([mark, text]) => h("li", {}, h("i", { class: mark }), text)));

/** @param {[string, Child][]} rows */
export const facts = (rows) =>
  h("dl", { class: "facts" }, ...rows.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]));

/** A share from 0 to 1, beside its figure. @param {number} share @param {string} text @param {string} series @param {number} [limit] Drawn as a mark. */
export function bar(share, text, series = "series-1", limit) {
  const filled = h("i", { class: series });
  filled.style.width = `${Math.min(Math.max(share || 0, 0), 1) * 100}%`;
  const mark = limit !== undefined && h("b");
  if (mark) mark.style.left = `${limit * 100}%`;
  return h("span", { class: "bar-figure" }, h("span", { class: "track" }, filled, mark), h("span", {}, text));
}

/** What became of a plan. @param {string} outcome */
export function outcomeBadge(outcome) {
  /** @type {Record<string, Tone>} */
  const tones = { Claimed: "good", Rebalanced: "good", LaunchedAhead: "good", Observed: "info" };
  return badge(outcome.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`), tones[outcome] ?? "warn");
}

/** @param {string[]} names @param {number} most */
export const someOf = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
