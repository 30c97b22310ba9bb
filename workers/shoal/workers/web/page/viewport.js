// The part of the plane that a plot shows: a range for each axis, in the units of its scale.

const ROOM = 0.08; // around what is fitted, as a share of its size
const NARROWEST = 1e-9; // of a range's distance from zero, short of where numbers run out of digits

const middle = ([low, high]) => (low + high) / 2;
const size = ([low, high]) => high - low;

export function padded(range) {
  const room = ROOM * (size(range) || Math.abs(range[0])) || 1;
  return [range[0] - room, range[1] + room];
}

/** A range stays put while what it shows fits and fills half of it, so that movement shows. */
export function fitted(range, extent) {
  const [low, high] = padded(extent);
  if (!range || size(extent) < size(range) / 2) return [low, high];
  return [extent[0] < range[0] ? low : range[0], extent[1] > range[1] ? high : range[1]];
}

/** Widens one of two ranges, so that a unit is as long on both axes. */
export function inProportion(ranges, lengths) {
  const unitsAPixel = Math.max(...ranges.map((range, axis) => size(range) / lengths[axis]));
  return ranges.map((range, axis) => [-0.5, 0.5].map((side) => middle(range) + side * unitsAPixel * lengths[axis]));
}

/** `shares` say where along each range the point lies that stays. */
export function zoomed(ranges, factor, shares = [0.5, 0.5]) {
  if (factor > 1 && ranges.some((range) => size(range) < NARROWEST * (Math.abs(range[0]) || 1))) return ranges;
  return ranges.map((range, axis) => {
    const fixed = range[0] + shares[axis] * size(range);
    return range.map((end) => fixed + (end - fixed) / factor);
  });
}

export const moved = (ranges, shares) =>
  ranges.map((range, axis) => range.map((end) => end + shares[axis] * size(range)));

export function parseRanges(text) {
  const [a, b, c, d] = (text ?? "").split(",").map(Number);
  return a < b && c < d && Number.isFinite((b - a) * (d - c)) ? [[a, b], [c, d]] : null;
}
