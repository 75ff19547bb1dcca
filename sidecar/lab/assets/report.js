// Fills the page from its embedded report and, while an experiment runs, from newer ones.
/** @import { Report, Run } from "./types" */
import { SIDES, clock, html } from "./elements.js";
import { goals, machines, narrative, settings } from "./story.js";
import { timelines } from "./timelines.js";
import { chip, headlines, verdicts } from "./verdicts.js";

const POLL_MS = 1000;

/** @param {string} id */
function part(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @type {{live: boolean, report: Report}} */
const state = JSON.parse(part("data").textContent ?? "");
/** The run that the reader chose. Until then a live page follows the newest. @type {number | undefined} */
let chosenRun;
/** @type {Map<string, string>} */
const shown = new Map();

/**
 * Rebuilds a part only when its data has changed, so that focus and selections survive a poll.
 * @param {string} id @param {unknown} data @param {() => (Node | string)[]} build
 */
function fill(id, data, build) {
  const text = JSON.stringify(data);
  if (shown.get(id) !== text) part(id).replaceChildren(...build());
  shown.set(id, text);
}

/** @param {Run} run @param {number} index */
function seedButton(run, index) {
  const button = html("button", { type: "button" }, `Seed ${run.seed}`);
  button.addEventListener("click", () => {
    chosenRun = index;
    show();
  });
  return button;
}

function show() {
  const { report } = state;
  const judged = report.runs.some((run) => run.finished);
  document.title = `${report.title} · Spotwright`;
  fill("title", report.title, () => [report.title]);
  fill("summary", report.summary, () => (judged ? [chip(report.verdict), ` ${report.summary}`] : [report.summary]));
  fill("headlines", report.metrics, () => (judged ? headlines(report) : []));
  part("judged").hidden = !judged;
  fill("rule", report.rule, () => [`${report.rule} Under each mean are the lowest and the highest seed.`]);
  fill("verdicts", report.metrics, () => [verdicts(report.metrics)]);
  fill("agents", [report.agents, report.metrics], () => [goals(report)]);
  fill("settings", report.setup, () => [settings(report.setup.settings)]);
  fill("limits", report.limits, () => report.limits.map((limit) => html("li", {}, limit)));

  const index = chosenRun ?? (state.live ? report.runs.length - 1 : 0);
  const run = report.runs[index];
  part("run").hidden = !run;
  if (!run) return;
  fill("seeds", report.runs.map(({ seed }) => seed), () => report.runs.map(seedButton));
  [...part("seeds").children].forEach((button, at) => button.setAttribute("aria-pressed", String(at === index)));
  const source = report.setup.trace ? ` The trace is ${report.setup.trace}.` : "";
  fill("script", [run.script, run.started], () => [`${run.script}${source} Started ${run.started}.`]);
  fill("timelines", run, () => timelines(run, Math.round(run.baseline.samples.at(-1)?.second ?? 0)));
  for (const side of SIDES) {
    fill(`${side}-story`, run[side].narrative, () => [narrative(run[side].narrative)]);
    fill(`${side}-nodes`, run[side].nodes, () => [machines(run[side].nodes)]);
  }
}

/** @param {string} look @param {string} text @param {string} detail Changes too often to be announced. */
function announce(look, text, detail = "") {
  fill("status", text, () => [html("span", { class: `chip ${look}` }, text, html("span", { id: "elapsed", "aria-hidden": "true" }))]);
  part("elapsed").textContent = detail;
}

async function poll() {
  try {
    const reply = await fetch("report.json");
    state.report = await reply.json();
    const run = state.report.runs.find(({ finished }) => !finished);
    const elapsed = `, ${clock(run?.baseline.samples.at(-1)?.second ?? 0)} of at most ${clock(state.report.setup.seconds)}`;
    if (run) announce("live", `Live: seed ${run.seed}`, elapsed);
    else announce("live", "Live: setting up or cleaning up");
  } catch {
    announce("not-compared", "The command has ended; this is its last state");
  }
  show();
  setTimeout(poll, POLL_MS);
}

show();
if (state.live) poll();
