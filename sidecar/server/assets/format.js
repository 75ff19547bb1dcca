// Figures and times in words. An unknown figure is a dash.

const UNKNOWN = "–";
/** @typedef {number | null | undefined} Figure */

/** @param {Intl.NumberFormatOptions} options */
function style(options) {
  const format = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (/** @type {Figure} */ value) =>
    value != null && Number.isFinite(value) ? format.format(value).replace("-", "−") : UNKNOWN;
}

/** @param {number} digits */
const dollarsTo = (digits) =>
  style({ style: "currency", currency: "USD", minimumFractionDigits: digits, maximumFractionDigits: digits });
const [toDollar, toCent, toHundredthCent] = [0, 2, 4].map(dollarsTo);

export const whole = style({ maximumFractionDigits: 0 });
export const decimal = style({ maximumFractionDigits: 1 });
export const compact = style({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = style({ style: "percent", maximumFractionDigits: 1 });
export const change = style({ style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
export const roundDollars = style({ style: "currency", currency: "USD", notation: "compact", maximumSignificantDigits: 3 });

/** @param {Figure} value */
export const hourly = (value) => (Math.abs(value ?? 0) < 10 ? toHundredthCent : toCent)(value);
/** @param {Figure} value */
export const dollars = (value) => (Math.abs(value ?? 0) < 1000 ? toCent : toDollar)(value);
/** @param {number} hourlyPrice */
export const monthly = (hourlyPrice) => dollars(hourlyPrice * 730);
/** @param {number} hourlyChange */
export const signedMonthly = (hourlyChange) => `${hourlyChange * 730 >= 0.005 ? "+" : ""}${monthly(hourlyChange)}`;
/** @param {number | string} bytes */
export const gibibytes = (bytes) => `${decimal(Number(bytes) / 2 ** 30)}\u00a0GiB`;
/** @param {number} count @param {string} noun */
export const quantity = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
/** A tilde marks an estimate, as in the terminal. @param {string} text @param {boolean} estimated */
export const marked = (text, estimated) => (estimated ? `~${text}` : text);
/** A name, such as "shop/web" or "c7a.large", stays as it is. @param {string} text */
export const capitalised = (text) => (/^\S*[/.\d]\w/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));

/** @param {number} seconds */
export function span(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return quantity(Math.floor(Math.max(seconds, 0) / size), unit);
}

/** @param {Intl.DateTimeFormatOptions} options */
function clock(options) {
  const format = new Intl.DateTimeFormat("en-US", { hourCycle: "h23", ...options });
  return (/** @type {number | string} */ time) => format.format(new Date(time));
}

export const toMinute = clock({ hour: "2-digit", minute: "2-digit" });
export const toSecond = clock({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const toDay = clock({ month: "short", day: "numeric" });
/** @param {number | string} time */
export const moment = (time) => `${toDay(time)}, ${toSecond(time)}`;
