// The page's state in its address, so that a reload or a link shows the same.

/** @param {string} page @param {Record<string, string | undefined>} values Empty ones are left out. */
export function linkTo(page, values = {}) {
  const query = new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

export function readAddress() {
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { name: name || "overview", query: new URLSearchParams(query) };
}

/**
 * Changes these values of the address, with no new entry in the history.
 * @param {string} page Nothing changes once another page is open. @param {Record<string, string | undefined>} values
 */
export function remember(page, values) {
  const { name, query } = readAddress();
  const next = linkTo(name, { ...Object.fromEntries(query), ...values });
  if (name === page && next !== (location.hash || linkTo(name))) history.replaceState(null, "", next);
}

/** Sets each control from the address, and the address from the control. @param {Record<string, HTMLInputElement | HTMLSelectElement>} controls */
export function bind(controls) {
  const { name: page, query } = readAddress();
  for (const [name, control] of Object.entries(controls)) {
    const [usual, given] = [control.value, query.get(name)];
    const isChoice = !(control instanceof HTMLSelectElement) || [...control.options].some(({ value }) => value === given);
    if (given !== null && isChoice) control.value = given;
    control.addEventListener("input", () => remember(page, { [name]: control.value === usual ? undefined : control.value }));
  }
}
