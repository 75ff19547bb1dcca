// A field for YAML or JSON: it numbers its lines, takes files, and leads to the line that an error names.

import { messageOf } from "./api.js";
import { fill, h } from "./dom.js";
import { whole } from "./format.js";
import { field, notice } from "./parts.js";
import { prose } from "./wording.js";

/** @import { Place } from "./wording.js" */

/** The server's limit on a request. */
const MOST_BYTES = 16 * 2 ** 20;

/** @param {number} bytes @param {string} command The one that has no such limit. */
export function checkSize(bytes, command) {
  if (bytes > MOST_BYTES) throw new Error(`this is over the dashboard's limit of ${MOST_BYTES / 2 ** 20} MiB; run \`spotwright ${command} FILE\``);
}

/** Gzipped or not, in UTF-8 or, as PowerShell saves it, UTF-16. @param {File} file @param {string} command */
async function textOf(file, command) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const reader = (first === 0x1f && second === 0x8b ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream()).getReader();
  let [text, decoder] = ["", /** @type {TextDecoder | undefined} */ (undefined)];
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    decoder ??= new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[/** @type {number} */ (read.value[0])] ?? "utf-8");
    text += decoder.decode(read.value, { stream: true });
    checkSize(text.length, command);
  }
  return text;
}

/** @param {string} label @param {{rows: number, command: string, placeholder?: string}} options */
export function editor(label, { rows, command, placeholder }) {
  const input = h("textarea", { rows, placeholder, "aria-label": label, wrap: "off", spellcheck: "false", autocapitalize: "none" });
  const gutter = h("pre", { "aria-hidden": "true" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const choose = h("button", { type: "button" }, "Choose a file");
  const problem = h("div", { class: "stack", role: "alert" });
  const lineHeight = () => parseFloat(getComputedStyle(input).lineHeight);
  let lines = 1;

  /** Only the lines in view, since a dump has hundreds of thousands. */
  function number() {
    if (!input.isConnected) return;
    const first = Math.floor(input.scrollTop / lineHeight());
    const length = Math.min(Math.ceil(input.clientHeight / lineHeight()) + 1, lines - first);
    fill(gutter, Array.from({ length }, (_, at) => first + at + 1).join("\n"));
    gutter.style.translate = `0 ${first * lineHeight() - input.scrollTop}px`;
  }
  input.addEventListener("input", () => {
    lines = input.value.split("\n").length;
    number();
  });
  input.addEventListener("scroll", number);
  new ResizeObserver(number).observe(input);

  /** @param {string} text */
  function set(text) {
    input.value = text;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** @param {File[]} files */
  async function take(files) {
    fill(problem);
    try {
      set((await Promise.all(files.map((file) => textOf(file, command)))).join("\n---\n"));
      input.form?.requestSubmit();
    } catch (error) {
      fill(problem, notice("bad", `${files.map((file) => file.name).join(", ")} cannot be read:`, prose(messageOf(error))));
    }
  }
  choose.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => void take([...(picker.files ?? [])]).finally(() => (picker.value = "")));

  /** @param {number} line */
  function goTo(line) {
    const all = input.value.split("\n");
    const start = all.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    input.closest("details")?.setAttribute("open", "");
    input.focus();
    input.setSelectionRange(start, start + (all[line - 1]?.length ?? 0));
    input.scrollTo(0, (line - 0.5) * lineHeight() - input.clientHeight / 2);
  }

  return {
    element: h("div", { class: "stack" }, field(label, h("div", { class: "editor" }, h("div", {}, gutter), input)), problem, picker),
    input,
    choose,
    set,
    /** @param {HTMLElement} area */
    takeDropsOn(area) {
      area.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
      area.addEventListener("drop", (event) => {
        if (!event.dataTransfer?.files.length) return;
        event.preventDefault();
        void take([...event.dataTransfer.files]);
      });
    },
    /** `message` with a way to its line, if it is about this text. @param {string} message @param {string} name What the server calls the text. @param {Place} place */
    explain(message, name, place) {
      const [, source, line, rest] = message.match(/^(\w+):(\d+)(?::\d+)?: (.*)$/s) ?? [];
      if (source !== name) return undefined;
      const button = h("button", { type: "button" }, `Go to line ${whole(Number(line))}`);
      button.addEventListener("click", () => goTo(Number(line)));
      return h("span", {}, `Line ${whole(Number(line))} of “${label}”: `, h("span", { class: "verbatim" }, prose(rest, place)), button);
    },
  };
}
