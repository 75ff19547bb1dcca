// Takes an answer away: as a file in one of the command line's formats, or as a link.

import { getText, messageOf } from "./api.js";
import { fill, h } from "./dom.js";
import { code, notice } from "./parts.js";

/** Each format's button and file extension. */
const FORMATS = { table: ["Table", "txt"], markdown: ["Markdown", "md"], json: ["JSON", "json"], html: ["HTML", "html"], karpenter: ["NodePools", "yaml"] };

/** @param {string} id @param {string} name Of the file. @param {(keyof typeof FORMATS)[]} formats @param {string} link */
export function shareBar(id, name, formats, link) {
  const told = h("div", { class: "stack", role: "status" });
  const downloads = formats.map((format) => {
    const [label, extension] = FORMATS[format];
    const button = h("button", { type: "button", "aria-label": `Download ${label}` }, label);
    button.addEventListener("click", async () => {
      fill(told);
      try {
        const href = URL.createObjectURL(new Blob([await getText("download", { id, format })]));
        h("a", { href, download: `spotwright-${name}.${extension}` }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60_000);
      } catch (error) {
        fill(told, notice("bad", "No download:", `${messageOf(error)}.`));
      }
    });
    return button;
  });
  const copy = h("button", { type: "button" }, "Copy link");
  copy.addEventListener("click", async () => {
    const { href } = new URL(link, location.href);
    // A page that is served without TLS has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(href).then(() => true, () => false);
    fill(told, notice("info", isCopied ? "Copied." : "The link:", code(href), " It works for as long as this server holds the answer."));
  });
  return h("div", { class: "stack" }, h("div", { class: "share" }, h("span", {}, "Download"), ...downloads, copy), told);
}

/** @param {string} what Such as "plan". @param {string} why */
export const lostLink = (what, why) => notice("bad", `The ${what} of this link cannot be shown:`, `${why}. Nothing below is what its sender saw.`);
