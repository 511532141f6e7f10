// Numbers and times as a person reads them.

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : noun.endsWith("sh") ? "es" : "s"}`;

/** @param {number} micros */
export function duration(micros) {
  if (micros < 995) return `${Math.round(micros)} µs`;
  if (micros < 999_500) return `${(micros / 1000).toFixed(micros < 9950 ? 1 : 0)} ms`;
  return `${(micros / 1e6).toFixed(1)} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

const relative = new Intl.RelativeTimeFormat("en");

/** @param {string} time */
export function ago(time) {
  const minutes = Math.round((Date.parse(time) - Date.now()) / 60_000);
  if (minutes === 0) return "just now";
  if (Math.abs(minutes) < 90) return relative.format(minutes, "minute");
  return Math.abs(minutes) < 2880 ? relative.format(Math.round(minutes / 60), "hour") : relative.format(Math.round(minutes / 1440), "day");
}

/** The local time of day, after the date unless that is today. @param {string} time */
export function clock(time) {
  const at = new Date(time);
  const day = at.toDateString();
  return (day === new Date().toDateString() ? "" : day.slice(4, 11)) + at.toTimeString().slice(0, 8);
}

/** Puts a plugin's name before what it can do. @param {string} name @param {string} predicate */
export const sentence = (name, predicate) => (predicate.startsWith("its ") ? `${name}'s ${predicate.slice(4)}` : `${name} ${predicate}`);

/** What a person has typed as a list. @param {string} text */
export const words = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1) || path;
