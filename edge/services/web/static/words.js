// Numbers and times as people say them. Times go by the device's clock and zone, which may not be the reader's.

/** The device's latest status. */
export let site = { kinds: {}, endings: [] };
let skew = 0;

export function setSite(status) {
  [site, skew] = [status, Date.parse(status.time) - Date.now()];
}

export const now = () => Date.now() + skew;
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/** Rounded down, so that only certainty reads as 100%. */
export const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);
export const timeOfDay = (seconds) => new Date(1000 * seconds).toISOString().slice(11, 16);

const inZone = (instant, parts) => new Date(instant).toLocaleString("en-GB", { ...parts, timeZone: site.timezone });
export const day = (instant) => inZone(instant, { day: "numeric", month: "short" });
export const clock = (instant) => inZone(instant, { timeStyle: "medium" });
export const dated = (instant) => `${day(instant)}, ${inZone(instant, { timeStyle: "short" })}`;

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const UNITS = [[172_800, 86_400, "day", "d"], [5400, 3600, "hour", "h"], [90, 60, "minute", "min"], [0, 1, "second", "s"]];
const unitFor = (seconds) => UNITS.find(([least]) => Math.abs(seconds) >= least);

export function relative(instant) {
  const seconds = (Date.parse(instant) - now()) / 1000;
  const [, size, unit] = unitFor(seconds);
  return RELATIVE.format(Math.round(seconds / size), unit).replace(".", "");
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  const [, size, , symbol] = unitFor(seconds);
  return `${Number((seconds / size).toFixed(seconds / size < 10 ? 1 : 0))} ${symbol}`;
}

// The device lists the kinds of alert, so that a new one needs no change here.
export const alertKind = (kind) => [site.endings.includes(kind) ? "good" : "bad", site.kinds[kind] ?? kind];
