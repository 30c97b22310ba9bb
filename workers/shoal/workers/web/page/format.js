// Numbers, times and records' values, as text.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => (number < 1e6 ? whole : compact).format(number);
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const percent = (share) => `${+(share * 100).toFixed(1)}%`;
export const signed = new Intl.NumberFormat("en", {
  signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1,
}).format;
export const sum = (items, name) => items.reduce((total, item) => total + item[name], 0);

export function bytes(number) {
  const power = Math.min(Math.floor(Math.log2(Math.max(number, 1)) / 10), 4);
  return `${+(number / 1024 ** power).toPrecision(3)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export function clock(ms) {
  const time = new Date(ms);
  const today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString("en-GB") : time.toLocaleString("sv");
}

export const shown = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? ""));

export function since(ms) {
  const seconds = Math.max(Math.round((Date.now() - ms) / 1000), 0);
  return `${clock(ms)}, ${seconds < 120 ? `${seconds} s` : `${count(seconds / 60)} min`} ago`;
}

/** With the digits that matter beside something of this size. */
export function measure(number, size = number) {
  const digits = 3 + Math.floor(Math.log10(Math.abs(number / size)));
  return String(+number.toPrecision(Number.isFinite(digits) ? Math.min(Math.max(digits, 1), 15) : 6));
}

export const metres = (length) => (length < 1000 ? `${measure(length)} m` : `${measure(length / 1000)} km`);

export const nameOf = ({ source, id }) => `${source}/${id}`;
