// The what-if form: its fields, the request that they make, and its draft, which lasts as long as the tab.

import { h } from "../dom.js";
import { editor } from "../editor.js";
import { field, select, stack } from "../parts.js";
import { LABELS, prose, settingIn } from "../wording.js";

/** @typedef {keyof typeof LABELS} Name */
/** @typedef {Partial<Record<Name, string>>} Fields Each control's value. */

const DRAFT = "spotwright-what-if-draft";

/** @param {string} placeholder */
const numberInput = (placeholder) => h("input", { type: "number", step: "any", inputmode: "decimal", placeholder });
/** @param {string} placeholder */
const textInput = (placeholder) => h("input", { placeholder, autocapitalize: "none", spellcheck: "false" });

/** The labels of the fields that differ. @param {Fields} before @param {Fields} after */
export const changedFields = (before, after) =>
  /** @type {Name[]} */ (Object.keys(LABELS)).filter((name) => (before[name] ?? "") !== (after[name] ?? "")).map((name) => `“${LABELS[name]}”`);

/** @param {HTMLButtonElement[]} buttons */
export function whatIfForm(...buttons) {
  const manifests = editor("YAML or JSON", { rows: 16, command: "plan" });
  const policy = editor(LABELS.policy, { rows: 4, command: "plan", placeholder: "For your discounts and commitments." });
  const usual = {
    objective: select({ "": "Automatic", "work-per-dollar": "Most work per dollar", cost: "Lowest cost", work: "Most work in the budget" }),
    budget: numberInput("None"),
    arch: select({ "": "Default", amd64: "amd64", arm64: "arm64", "amd64,arm64": "amd64 and arm64" }),
    "capacity-type": select({ "": "Default", spot: "Spot only", "on-demand": "On-demand only" }),
    "max-premium": numberInput("No limit"),
    "max-pool-share": numberInput("A third"),
    "spread-replicas": select({ "": "Default", true: "Always", false: "Not needed" }),
    include: textInput("c7*, m8g.*"),
    timeout: numberInput("2"),
  };
  const rare = {
    exclude: textInput("*.metal"),
    "allow-burstable": select({ "": "Default", true: "Allowed", false: "Never" }),
    replicas: select({ "": "As in the manifests", "hpa-min": "Each HPA's minimum", "hpa-max": "Each HPA's maximum" }),
    disk: textInput("100Gi"),
    "node-cost": numberInput("0"),
  };
  const controls = { ...usual, ...rare, policy: policy.input };
  const names = /** @type {Name[]} */ (Object.keys(controls));
  const grid = (/** @type {Partial<typeof controls>} */ some) => h("div", { class: "settings" }, ...names.map((name) => some[name] && field(LABELS[name], some[name])));
  const more = h("details", {}, h("summary", {}, "More settings"), stack(grid(rare), policy.element));
  const actions = h("div", { class: "actions" }, ...buttons, manifests.choose, h("span", {}, h("kbd", {}, "Ctrl"), " ", h("kbd", {}, "Enter"), " plans"));
  const element = h("form", { class: "what-if", novalidate: true }, manifests.element, stack(grid(usual), more, actions));

  /** @returns {Fields} */
  const fields = () => Object.fromEntries(names.map((name) => [name, controls[name].value]));

  /** @param {Fields} values @param {string} text */
  function restore(values, text) {
    for (const name of names) controls[name].value = values[name] ?? "";
    more.open = names.some((name) => !(name in usual) && controls[name].value);
    policy.set(values.policy ?? "");
    manifests.set(text);
  }

  /** @param {Name} name */
  function number(name) {
    const { value, validity } = controls[name];
    if (validity.badInput) throw new Error(`${name}: write a number`);
    return value === "" ? undefined : Number(value);
  }

  function request() {
    const given = (/** @type {Name} */ name) => controls[name].value.trim() || undefined;
    const listed = (/** @type {Name} */ name) => controls[name].value.split(/[\s,]+/).filter(Boolean);
    const chosen = (/** @type {Name} */ name) => given(name) && given(name) === "true";
    // The server takes a share from 0 to 1, so its advice would mislead here.
    const percent = number("max-pool-share");
    if (percent !== undefined && !(percent > 0 && percent <= 100)) {
      throw new Error(`max-pool-share: ${percent} is out of range; write a percentage above 0 and up to 100, such as 25`);
    }
    if (!manifests.input.value.trim()) throw new Error("“YAML or JSON” is empty");
    return {
      manifests: manifests.input.value,
      policyFile: given("policy") && { name: "policy", text: policy.input.value },
      timeoutSeconds: number("timeout"),
      settings: {
        objective: given("objective"),
        budgetUsd: number("budget"),
        architectures: listed("arch"),
        capacityTypes: listed("capacity-type"),
        maxPremiumPercent: number("max-premium"),
        maxPoolShare: percent && percent / 100,
        spreadReplicas: chosen("spread-replicas"),
        include: listed("include"),
        exclude: listed("exclude"),
        allowBurstable: chosen("allow-burstable"),
        replicas: given("replicas"),
        disk: given("disk"),
        nodeCostUsd: number("node-cost"),
      },
    };
  }

  const draft = JSON.parse(sessionStorage.getItem(DRAFT) ?? "null");
  if (draft) restore(draft.fields, draft.manifests);
  element.addEventListener("input", ({ target }) => {
    if (target instanceof Element) target.ariaInvalid = null;
    try {
      sessionStorage.setItem(DRAFT, JSON.stringify({ fields: fields(), manifests: manifests.input.value }));
    } catch {
      // It is over the browser's quota. A reload then takes the last plan's manifests from the server.
      sessionStorage.removeItem(DRAFT);
    }
  });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    element.requestSubmit();
  });

  return {
    element,
    fields,
    restore,
    request,
    takeDropsOn: manifests.takeDropsOn,
    isEmpty: () => manifests.input.value === "",
    /** @param {Fields} values @param {string | undefined} text */
    changesSince: (values, text) => [...(text === manifests.input.value ? [] : ["the manifests"]), ...changedFields(values, fields())],
    /** An error in the form's words. It marks the field at fault. @param {string} message */
    explain(message) {
      for (const name of names) controls[name].ariaInvalid = name === settingIn(message) ? "true" : null;
      more.open ||= more.querySelector("[aria-invalid]") !== null;
      return manifests.explain(message, "manifests", "form") ?? policy.explain(message, "policy", "form") ?? prose(message, "form");
    },
  };
}
