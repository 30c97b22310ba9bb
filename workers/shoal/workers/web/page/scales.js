// Where values lie along an axis, and which of them to mark between two places.

const RADIANS = Math.PI / 180;
const NEAR_POLE = 89.99; // degrees; the poles themselves have no place
const spread = (values) => Math.max(...values) - Math.min(...values);
const eastwards = (degrees) => (degrees + 360) % 360;

/** Given longitudes that lie closer together across 180, it runs on past 180. */
export function linearScale(longitudes) {
  const wraps = longitudes && spread(longitudes.map(eastwards)) < spread(longitudes) - 1;
  return {
    place: (value, shift = 0) => (wraps ? eastwards(value) : value) + shift,
    ticks: (...range) => roundValues(...range).map((v) => (wraps && v > 180 ? v - 360 : v)),
  };
}

/** For latitudes. Beside longitudes at the same scale, every place keeps its shape. */
export function mercatorScale() {
  const place = (value, shift = 0) =>
    Math.asinh(Math.tan(Math.min(Math.max(value + shift, -NEAR_POLE), NEAR_POLE) * RADIANS)) / RADIANS;
  const latitude = (placed) => Math.atan(Math.sinh(placed * RADIANS)) / RADIANS;
  return { place, ticks: (low, high, wanted) => roundValues(latitude(low), latitude(high), wanted) };
}

/** It is linear within `unit` of zero, so that zero and negative values have a place too. */
export function logScale(smallest) {
  const unit = 10 ** Math.floor(Math.log10(smallest)); // round, so that it seldom changes
  const place = (value, shift = 0) => Math.asinh((value + shift) / unit);
  function ticks(low, high, wanted) {
    const every = Math.max(Math.round((high - low) / Math.LN10 / wanted), 1);
    const powers = Array.from({ length: 30 }, (_, at) => unit * 10 ** (1 + at * every));
    const inside = [0, ...powers, ...powers.map((power) => -power)]
      .filter((value) => low <= place(value) && place(value) <= high);
    if (inside.length > 1) return inside;
    return roundValues(unit * Math.sinh(low), unit * Math.sinh(high), wanted);
  }
  return { place, ticks };
}

function roundValues(low, high, wanted) {
  const rough = (high - low) / Math.max(wanted, 2);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 1.4 >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: 30 }, (_, at) => (first + at) * step).filter((value) => value <= high);
}

export function tickText(value) {
  const tidy = +value.toPrecision(10);
  return Math.abs(tidy) >= 1e6 ? tidy.toExponential().replace("+", "") : String(tidy);
}
