// The first page: the bill now, the best possible one, what has been saved, and what blocks the rest.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { auditView } from "../fleet/audit-view.js";
import { dumpForm } from "../fleet/dump-form.js";
import { clusterNotices, liveView } from "../fleet/live-view.js";
import { fleetSource } from "../fleet/source.js";
import { busy, heading, noCluster, stack } from "../parts.js";

/** @import { Page, Visit } from "../main.js" */
/** @import { Audited } from "../replies" */

/** @param {Visit} visit @returns {Page} */
export function overview({ query }) {
  /** @type {Audited | undefined} */
  let shown;
  const [source, audit, live, form] = [fleetSource("overview", query), auditView(), liveView(), dumpForm()];
  const [state, early, late] = [stack(busy("Adding up the bill…")), stack(), stack()];
  const folded = h("details", { hidden: true }, h("summary", {}, "Price further savings, such as arm64 or smaller requests, by auditing a dump"));
  const element = stack(heading("Overview", "What the nodes cost, and what they could cost."), state, live.tiles, audit.tiles, early, live.element, audit.element, late, folded);
  for (const part of [live.tiles, live.element, audit.tiles, audit.element]) part.hidden = true;
  form.takeDropsOn(element);

  return {
    element,
    prices: () => shown?.prices,
    async load(status) {
      // The form is there at once, since the example takes some seconds to solve.
      const place = query.has("audit") && !status.cluster ? late : status.cluster ? folded : early;
      if (form.element.parentNode !== place) place.append(form.element);
      form.setCommand(status.dumpCommand);

      const { cluster, audited } = await source.read(status);
      if (cluster) live.show(cluster, ...(await Promise.all([get("savings"), get("waves")])));
      if (audited && audited !== shown) audit.show(audited);
      shown = audited;
      folded.hidden = !status.cluster;
      live.tiles.hidden = live.element.hidden = !cluster;
      audit.tiles.hidden = audit.element.hidden = !audited;
      fill(state, ...source.notices(audited, status), ...(cluster ? clusterNotices(cluster) : [!audited && !source.isLost() && noCluster(status, "The bill is added up")]));
    },
  };
}
