// Plans pasted manifests on the server's market.

import { remember } from "../address.js";
import { messageOf, readExample } from "../api.js";
import { fill, h } from "../dom.js";
import { checkSize } from "../editor.js";
import { action, busy, card, code, heading, notice, stack } from "../parts.js";
import { whatIfForm } from "../plan/form.js";
import { adopt, linkedPlan, ownWhatIf, ownWhatIfId, planWhatIf } from "../plan/source.js";
import { planView, verdict } from "../plan/view.js";
import { haveMoved } from "../prices.js";
import { lostLink } from "../share.js";

/** @import { Page, Visit } from "../main.js" */
/** @import { Planned } from "../plan/source.js" */
/** @import { Status } from "../replies" */

/** Kept, so that a look at another page loses nothing. @type {ReturnType<typeof build> | undefined} */
let page;

/** @param {Visit} visit @returns {Page} */
export function whatIf({ query }) {
  page ??= build();
  page.follow(query.get("plan"));
  return page;
}

function build() {
  /** @type {Status | undefined} */
  let status;
  /** @type {AbortController | undefined} */
  let search;
  /** @type {Planned | undefined} */
  let shown;
  /** @type {string | null} */
  let linked = null;
  let isNew = true;
  const submit = h("button", { class: "primary" }, "Plan");
  const cancel = action("Cancel", () => {
    search?.abort();
    submit.focus();
    cancel.hidden = true;
    fill(state, notice("info", "Cancelled."));
  });
  const form = whatIfForm(submit, cancel);
  const [link, state, view] = [stack(), h("div", { class: "stack result", role: "status" }), planView()];
  const [outdated, again] = [h("div", { class: "stack outdated", role: "status" }), action("Plan again", () => form.element.requestSubmit())];
  view.element.hidden = cancel.hidden = true;

  /** What has changed since the plan that is shown. */
  function causes() {
    if (!shown || !status || view.element.hidden) return [];
    const { prices, context } = shown.view;
    const moved = [status.region !== prices.region && "the region", haveMoved(prices, status) && "the prices"];
    return [...form.changesSince(context?.fields ?? {}, shown.request?.manifests), ...moved.flatMap((cause) => cause || [])];
  }

  function markOutdated() {
    const changed = causes();
    fill(outdated, changed.length > 0 && notice("warn", "Outdated.", `Changed since this plan: ${changed.join("; ")}.`, again));
    for (const part of [state, view.element]) part.classList.toggle("stale", changed.length > 0);
  }

  /** @param {Planned} planned */
  function show(planned) {
    shown = planned;
    view.show(planned);
    view.element.hidden = false;
    fill(state, h("h2", {}, verdict(planned.view.plan)));
    remember("what-if", { plan: planned.view.id });
  }

  async function plan() {
    search?.abort();
    const { signal } = (search = new AbortController());
    [view.element.hidden, cancel.hidden] = [true, false];
    markOutdated();
    fill(link);
    fill(state, busy("Planning…"));
    try {
      const request = { ...form.request(), region: status?.region ?? undefined };
      checkSize(new Blob([JSON.stringify(request)]).size + 2 ** 16, "plan");
      show(await planWhatIf(request, form.fields(), signal));
    } catch (error) {
      if (signal.aborted) return;
      remember("what-if", { plan: undefined });
      fill(state, notice("bad", "No plan.", form.explain(messageOf(error))));
    }
    cancel.hidden = true;
    markOutdated();
    state.scrollIntoView({ block: view.element.hidden ? "nearest" : "start" });
  }

  form.element.addEventListener("input", markOutdated);
  form.element.addEventListener("submit", (event) => {
    event.preventDefault();
    void plan();
  });

  /** @param {string} id */
  async function openLink(id) {
    const found = await linkedPlan(id);
    if (typeof found === "string" || !found.request) return fill(link, lostLink("what-if", typeof found === "string" ? found : "it names a controller's plan"));
    form.restore(found.view.context?.fields ?? {}, found.request.manifests);
    show(adopt(found));
  }

  const note = h("span", {}, "Workloads, DaemonSets and NodePools, such as the output of ", code("helm template"), ". Paste them, or drop their files.");
  const element = stack(heading("What if", "Plans manifests onto new nodes. Nothing is bought or applied."), link, card("Manifests", note, form.element), outdated, state, view.element);
  form.takeDropsOn(element);

  return {
    element,
    prices: () => (view.element.hidden ? undefined : shown?.view.prices),
    follow(/** @type {string | null} */ id) {
      linked = id === ownWhatIfId() ? null : id;
      fill(link);
    },
    async load(/** @type {Status} */ now) {
      status = now;
      if (linked) await openLink(linked);
      linked = null;
      const own = await ownWhatIf();
      // Another page may have planned it again, at new prices.
      if (own && own !== shown && cancel.hidden) show(own);
      if (shown && !view.element.hidden && !link.hasChildNodes()) remember("what-if", { plan: shown.view.id });
      if (isNew && form.isEmpty()) {
        const manifests = own?.request?.manifests ?? (await readExample());
        if (form.isEmpty()) form.restore({ ...form.fields(), ...own?.view.context?.fields }, manifests);
      } else if (isNew && !own && !search && ownWhatIfId() && !link.hasChildNodes()) {
        await plan();
        fill(link, notice("info", "Planned again.", "The server no longer held your last what-if."));
      }
      isNew = false;
      markOutdated();
    },
  };
}
