// The server words its messages for the command line. Here they name what the reader has at hand.

import { h } from "./dom.js";
import { code } from "./parts.js";
import { withZoneNames } from "./prices.js";

/** @typedef {"form" | "policy" | "dump"} Place Where the reader changes a setting. */

/** The what-if form's labels, by the flag that does the same. */
export const LABELS = {
  objective: "Objective",
  budget: "Budget, $ an hour",
  arch: "Architectures",
  "capacity-type": "Capacity",
  "max-premium": "Most over cheapest, %",
  "max-pool-share": "Most in one pool, %",
  "spread-replicas": "Replicas apart",
  include: "Only these types",
  timeout: "Search time, seconds",
  exclude: "Never these types",
  "allow-burstable": "Burstable types",
  replicas: "Replicas to plan for",
  disk: "Disk of a node",
  "node-cost": "Fee for a node, $ an hour",
  policy: "SpotPolicy",
};

/** Advice with a flag that takes no mere renaming. @type {[RegExp, string][]} */
const PHRASES = [
  [/give yours with --nodepool/, "add yours to the manifests"],
  [/give --prometheus-url/, "run `spotwright audit --prometheus-url URL`"],
  [/use --cluster/, "run `spotwright plan --cluster`"],
  [/--arch amd64 --arch arm64/, "allow both in --arch"],
  [/--replicas hpa-m\w+( or hpa-max)?/, "--replicas"],
  [/^why-not: /, ""],
];

/** @param {string} flag Without its dashes. @param {Place} place */
function nameOf(flag, place) {
  if (!Object.hasOwn(LABELS, flag)) return `\`--${flag}\``;
  const isOnForm = place === "form" || (place === "dump" && ["timeout", "policy"].includes(flag));
  if (isOnForm) return `“${LABELS[/** @type {keyof typeof LABELS} */ (flag)]}”`;
  return `the SpotPolicy's \`${flag.replace(/-(.)/g, (_, letter) => letter.toUpperCase())}\``;
}

/** The setting that an error begins with, if it does. @param {string} message */
export const settingIn = (message) => Object.keys(LABELS).find((flag) => message.startsWith(`${flag}: `));

/** One of the server's sentences, with its `commands` set as code. @param {string} text @param {Place} place */
export function prose(text, place = "policy") {
  const setting = settingIn(text);
  const phrased = PHRASES.reduce((result, [from, to]) => result.replace(from, to), setting ? `--${text}` : text);
  const named = phrased.replace(/`[^`]+`|(?<![\w-])--([a-z][a-z-]*)(?:=\w+)?/g, (whole, flag) => (flag ? nameOf(flag, place) : whole));
  return h("span", {}, ...named.split(/`([^`]+)`/).map((part, at) => (at % 2 ? code(part) : withZoneNames(part))));
}
