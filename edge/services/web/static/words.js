// Numbers and times as people say them. Times go by the device's clock, which may not be the reader's.

let skew = 0;

export const setClock = (instant) => (skew = Date.parse(instant) - Date.now());
export const now = () => Date.now() + skew;
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/** Rounded down, so that only certainty reads as 100%. */
export const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;
export const hour = (number) => `${String(number).padStart(2, "0")}:00`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const UNITS = [[172_800, 86_400, "day"], [5400, 3600, "hour"], [90, 60, "minute"], [0, 1, "second"]];

export function relative(instant) {
  const seconds = (Date.parse(instant) - now()) / 1000;
  const [, size, unit] = UNITS.find(([least]) => Math.abs(seconds) >= least);
  return RELATIVE.format(Math.round(seconds / size), unit).replace(".", "");
}

// The device lists the kinds of alert, so that a new one needs no change here.
let kinds = {}, endings = [];
export const setKinds = (status) => ({ kinds, endings } = status);
export const alertKind = (kind) => [endings.includes(kind) ? "good" : "bad", kinds[kind] ?? kind];
