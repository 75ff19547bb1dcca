// Asks for the server's token.

import { fill, h } from "../dom.js";
import { code, field, heading, notice, stack } from "../parts.js";

/** @param {(token: string) => Promise<boolean>} tryToken False if the server refuses it. */
export function signIn(tryToken) {
  const token = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", title: "One word of printable ASCII", autocomplete: "current-password" });
  const refusal = h("div", { class: "stack", role: "alert" });
  const form = h(
    "form",
    { class: "card sign-in" },
    heading("Sign in", h("span", {}, "Use the token of ", code("--token-file"), ". It is kept until this tab closes.")),
    !isSecureContext &&
      notice("warn", "This connection is not encrypted.", "Others on the network could read the token. Use ", code("kubectl port-forward"), " or a TLS proxy."),
    field("Token", token),
    refusal,
    h("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    fill(refusal);
    if (await tryToken(token.value.trim())) return;
    fill(refusal, notice("bad", "That token was not accepted."));
    token.select();
  });
  return stack(form);
}
