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
