// Which cluster the pages are about: the controller's, or else an audited dump, or else the example.

import { linkTo, remember } from "../address.js";
import { Problem, get, getSlow, messageOf, post } from "../api.js";
import { h } from "../dom.js";
import { action, notice } from "../parts.js";
import { haveMoved } from "../prices.js";
import { lostLink } from "../share.js";

/** @import { Audited, Cluster, Status } from "../replies" */

/** This tab's last audit. Its dump is only held until a reload. @type {{audited: Audited, request?: object} | undefined} */
let own;
/** @type {{prices: string, audited: Promise<Audited>} | undefined} */
let example;

/** Audits a dump, and shows it on `page`. @param {object} request A PlanRequest. @param {string} page @param {AbortSignal} [signal] */
export async function auditDump(request, page, signal) {
  own = { audited: await post("audit", request, signal), request };
  location.hash = linkTo(page, { audit: own.audited.id });
}

/** @param {Status} status */
function auditExample(status) {
  const prices = status.prices.map(({ version }) => version).join();
  if (example?.prices !== prices) {
    example = { prices, audited: getSlow("audit") };
    example.audited.catch(() => (example = undefined));
  }
  return example.audited;
}

/** @param {string} page @param {URLSearchParams} query */
export function fleetSource(page, query) {
  let linked = query.get("audit");
  let lost = "";
  const leave = action("Close it", () => {
    [own, location.hash] = [undefined, linkTo(page)];
  });
  const again = action("Audit again", async () => {
    again.textContent = "Auditing…";
    await auditDump(own?.request ?? {}, page).catch((error) => (again.textContent = `Failed: ${messageOf(error)}. Try again`));
  });

  return {
    /** With neither, the replica has nothing to show. @param {Status} status @returns {Promise<{cluster?: Cluster, audited?: Audited}>} */
    async read(status) {
      if (linked && own?.audited.id !== linked) {
        try {
          const audited = await get("kept", { id: linked });
          if (!audited.audit) throw new Problem("it names a plan", 410);
          own = { audited };
        } catch (error) {
          if (!(error instanceof Problem && error.status === 410)) throw error;
          [linked, lost] = [null, error.message];
        }
      }
      if (own && (linked || !(status.cluster || lost))) {
        remember(page, { audit: own.audited.id });
        return { audited: own.audited };
      }
      if (status.cluster) return { cluster: (status.leader && (await get("cluster"))) || undefined };
      return status.region === null || lost ? {} : { audited: await auditExample(status) };
    },
    isLost: () => lost !== "",
    /** What the reader must know of where the figures come from. @param {Audited | undefined} audited @param {Status} status */
    notices(audited, status) {
      const yours = h("a", { href: "#/overview", "data-key": "yours" }, "Audit your own");
      const isDump = audited && (!audited.example || linked);
      return [
        lost && lostLink("audit", lost),
        audited?.example && notice("info", "An example.", "This cluster is made up. ", page !== "overview" && yours),
        isDump && notice("info", "An audit of a dump,", "not a live cluster.", leave),
        isDump && haveMoved(audited.prices, status) && notice("warn", "Outdated.", "Prices have changed since this audit. ", own?.request ? again : "Give the dump again."),
      ];
    },
  };
}

/** A link to another page about the same cluster. @param {string} page @param {Audited | undefined} audited @param {string} [find] */
export const linkAbout = (page, audited, find) => linkTo(page, { audit: audited?.example ? undefined : audited?.id, find });

/** What no pod requests of a node's price, in dollars an hour. @param {{price: number | null, fill: number}} node */
export const idleCost = ({ price, fill }) => (price ?? 0) * (1 - fill);
