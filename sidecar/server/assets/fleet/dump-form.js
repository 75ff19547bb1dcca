// Takes a cluster's dump, pasted or dropped, and has it audited.

import { messageOf } from "../api.js";
import { fill, h } from "../dom.js";
import { checkSize, editor } from "../editor.js";
import { action, busy, card, field, notice, stack } from "../parts.js";
import { LABELS, prose } from "../wording.js";
import { auditDump } from "./source.js";

/** Kept, so that a look at another page loses no pasted text. @type {ReturnType<typeof build> | undefined} */
let kept;
export const dumpForm = () => (kept ??= build());

function build() {
  /** @type {AbortController | undefined} */
  let search;
  const dump = editor("Dump", { rows: 3, command: "audit", placeholder: "Paste it, or drop its file." });
  const policy = editor(LABELS.policy, { rows: 4, command: "audit", placeholder: "For your discounts, commitments and settings." });
  const timeout = h("input", { type: "number", step: "any", min: 0.001, inputmode: "decimal", placeholder: "2" });
  const [command, state] = [h("pre", { class: "command" }), h("div", { class: "stack", role: "status" })];
  const cancel = action("Cancel", () => search?.abort());
  cancel.hidden = true;
  const form = h(
    "form",
    { class: "pair" },
    stack(h("div", { class: "field" }, h("span", {}, "Make a dump. It reads no Secret."), command), h("details", {}, h("summary", {}, "More settings"), stack(policy.element, field(LABELS.timeout, timeout)))),
    stack(dump.element, h("div", { class: "actions" }, h("button", { class: "primary" }, "Audit"), dump.choose, cancel)),
  );

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    search?.abort();
    const own = (search = new AbortController());
    cancel.hidden = false;
    form.closest("details")?.setAttribute("open", "");
    fill(state, busy("Solving the cluster and each option…"));
    try {
      if (!dump.input.value.trim()) throw new Error("“Dump” is empty");
      const policyFile = policy.input.value.trim() ? { name: "policy", text: policy.input.value } : undefined;
      const request = { manifests: dump.input.value, policyFile, timeoutSeconds: timeout.valueAsNumber || undefined };
      checkSize(new Blob([JSON.stringify(request)]).size, "audit");
      await auditDump(request, "overview", own.signal);
      fill(state);
    } catch (error) {
      if (own !== search) return;
      const message = messageOf(error);
      const why = dump.explain(message, "manifests", "dump") ?? policy.explain(message, "policy", "dump") ?? prose(message, "dump");
      fill(state, !own.signal.aborted && notice("bad", "No audit.", why));
    }
    cancel.hidden = true;
  });

  return {
    element: card("Audit your own cluster", "Nothing is installed or changed. The dump goes to this server only, which does not keep it.", form, state),
    takeDropsOn: dump.takeDropsOn,
    setCommand: (/** @type {string} */ text) => fill(command, `${text} > dump.json`),
  };
}
