// Plans pasted manifests on the server's market.

import { messageOf, readExample } from "../api.js";
import { fill, h } from "../dom.js";
import { monthly, quantity, whole } from "../format.js";
import { busy, card, code, field, heading, notice, select, stack } from "../parts.js";
import { billOf, planManifests } from "../plan/source.js";
import { planView } from "../plan/view.js";

/** @import { Page } from "../main.js" */

/** The server's limit on a request. */
const MOST_MEBIBYTES = 16;

/** Kept, so that a look at another page loses no pasted text. @type {Page | undefined} */
let page;
export const whatIf = () => (page ??= build());

/** @param {{min: number, max?: number, placeholder: string}} attributes */
const numberInput = (attributes) => h("input", { type: "number", step: "any", inputmode: "decimal", ...attributes });
/** @param {HTMLInputElement} input */
const given = (input, scale = 1) => (input.value === "" ? undefined : input.valueAsNumber / scale);
/** @param {HTMLInputElement | HTMLSelectElement} control */
const listed = (control) => control.value.split(/[\s,]+/).filter(Boolean);

function settingsForm() {
  const objective = select({ auto: "Automatic", "work-per-dollar": "Most work per dollar", cost: "Lowest cost", work: "Most work in the budget" });
  const architectures = select({ "": "Default", amd64: "amd64", arm64: "arm64", "amd64,arm64": "amd64 and arm64" });
  const capacity = select({ "": "Default", spot: "Spot only", "on-demand": "On-demand only" });
  const budget = numberInput({ min: 0, placeholder: "None" });
  const premium = numberInput({ min: 0, placeholder: "No limit" });
  const poolShare = numberInput({ min: 0, max: 100, placeholder: "A third" });
  const spread = select({ "": "Default", true: "Always", false: "Not needed" });
  const include = h("input", { placeholder: "c7*, m8g.*", autocapitalize: "none", spellcheck: "false" });
  const timeout = numberInput({ min: 0, placeholder: "2" });
  return {
    element: h(
      "div",
      { class: "settings" },
      field("Objective", objective),
      field("Budget, $ an hour", budget),
      field("Architectures", architectures),
      field("Capacity", capacity),
      field("Most over cheapest, %", premium),
      field("Most in one pool, %", poolShare),
      field("Replicas apart", spread),
      field("Only these types", include),
      field("Search time, seconds", timeout),
    ),
    read: () => ({
      timeoutSeconds: given(timeout),
      settings: {
        objective: objective.value,
        budgetUsd: given(budget),
        architectures: listed(architectures),
        capacityTypes: listed(capacity),
        maxPremiumPercent: given(premium),
        maxPoolShare: given(poolShare, 100),
        spreadReplicas: spread.value === "" ? undefined : spread.value === "true",
        include: listed(include),
      },
    }),
  };
}

/** @returns {Page} */
function build() {
  /** @type {string | undefined} */
  let region;
  /** @type {AbortController | undefined} */
  let search;
  let hasExample = false;
  const manifests = h("textarea", { required: true, rows: 14, wrap: "off", spellcheck: "false", autocapitalize: "none" });
  const settings = settingsForm();
  const submit = h("button", { class: "primary" }, "Plan");
  const cancel = h("button", { type: "button", hidden: true }, "Cancel");
  const actions = h("div", { class: "actions" }, submit, cancel, h("span", {}, "or ", h("kbd", {}, "Ctrl"), " ", h("kbd", {}, "Enter")));
  const form = h("form", { class: "what-if" }, field("YAML or JSON", manifests), stack(settings.element, actions));
  const state = h("div", { class: "stack", role: "status" });
  const view = planView();
  view.element.hidden = true;

  async function plan() {
    search?.abort();
    const { signal } = (search = new AbortController());
    [view.element.hidden, cancel.hidden] = [true, false];
    fill(state, busy("Planning…"));
    try {
      const request = { manifests: manifests.value, region, ...settings.read() };
      if (new Blob([JSON.stringify(request)]).size > MOST_MEBIBYTES * 2 ** 20) {
        throw new Error(`the manifests are over the server's limit of ${whole(MOST_MEBIBYTES)} MiB; use spotwright plan`);
      }
      const planned = await planManifests("what-if", request, signal);
      const { totals, market } = planned.view.plan;
      view.show(planned);
      view.element.hidden = false;
      fill(state, h("h2", {}, `${quantity(totals.nodes, "node")} in ${market.region} for ${monthly(billOf(totals))} a month`));
    } catch (error) {
      if (signal.aborted) return;
      fill(state, notice("bad", "No plan.", h("span", { class: "verbatim" }, messageOf(error))));
    }
    cancel.hidden = true;
    state.scrollIntoView({ block: "nearest" });
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void plan();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  cancel.addEventListener("click", () => {
    search?.abort();
    submit.focus();
    cancel.hidden = true;
    fill(state, notice("info", "Cancelled."));
  });

  const note = h("span", {}, "Workloads, DaemonSets and NodePools, such as the output of ", code("helm template"), ".");
  return {
    element: stack(heading("What if", "Plans manifests onto new nodes. Nothing is stored, bought or applied."), card("Manifests", note, form), state, view.element),
    async load(status) {
      region = status.region ?? undefined;
      if (hasExample) return;
      const example = await readExample();
      manifests.value ||= example;
      hasExample = true;
    },
  };
}
