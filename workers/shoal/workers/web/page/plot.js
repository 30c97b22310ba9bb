// Draws a snapshot's clusters as their cells, with the trail of each centre, and outliers as crosses.

import { fill, svg } from "./elements.js";
import { linearScale, logScale, mercatorScale, tickText } from "./scales.js";
import { fitted, inProportion, moved, padded, zoomed } from "./viewport.js";

const MARGIN = { left: 48, right: 10, top: 10, bottom: 38 };
const LEAST_CELL_PX = 4;
const LABEL_PX = 22;
const TICK_PX = 75; // apart, about
const TRAIL = 20;
const LABELLED = 100;

// Steps of the golden angle keep ids that are close apart in hue.
export const colour = (id) => `oklch(0.76 0.14 ${(205 + id * 137.508) % 360})`;

export class Plot {
  node = svg("svg", { class: "plot", role: "img", "aria-label": "Clusters" });
  zoom = null; // the ranges that a person has chosen
  #geo;
  #picture;
  #subject;
  #trails = new Map(); // by cluster id
  #fitted = [];
  #shown; // the ranges, their lengths in pixels, and the scales

  /** `geo` has the places of longitude and latitude among the fields. */
  constructor(geo) {
    this.#geo = geo;
    const zoomAt = (event, factor) => {
      event.preventDefault();
      const { left, bottom } = this.node.getBoundingClientRect();
      const shares = this.#shares(event.clientX - left - MARGIN.left, bottom - MARGIN.bottom - event.clientY);
      this.zoomBy(factor, shares);
    };
    // A pinch on a touchpad comes as a wheel with Ctrl. A plain wheel scrolls the page.
    this.node.addEventListener("wheel", (e) => e.ctrlKey && zoomAt(e, 1.005 ** -e.deltaY), { passive: false });
    this.node.ondblclick = (event) => zoomAt(event, 4);
    this.node.onpointermove = ({ buttons, movementX, movementY }) =>
      buttons && this.zoom && this.#change((ranges) => moved(ranges, this.#shares(-movementX, movementY)));
    new ResizeObserver(() => this.#redraw()).observe(this.node);
  }

  zoomBy = (factor, shares) => this.#change((ranges) => zoomed(ranges, factor, shares));
  zoomTo = (cluster) => this.#change(() => this.#shown.scales.map((scale) => padded(extent([cluster], scale))));
  fit = () => this.#change(() => null);

  /** `picture` has a `snapshot`, `outliers`, the places of one or two `fields`, and the `scaling`. */
  draw(picture) {
    const subject = JSON.stringify([picture.snapshot?.key, picture.fields, picture.scaling]);
    if (subject !== this.#subject) [this.#subject, this.#fitted, this.#trails] = [subject, [], new Map()];
    this.#trails = new Map((picture.snapshot?.clusters ?? []).slice(0, LABELLED).map(({ id, center }) => {
      const trail = this.#trails.get(id) ?? [];
      return [id, String(trail.at(-1)) === String(center) ? trail : [...trail, center].slice(-TRAIL)];
    }));
    this.#picture = picture;
    this.#redraw();
  }

  #shares = (...pixels) => pixels.map((px, axis) => px / this.#shown?.lengths[axis]);

  #change(rangesFrom) {
    this.zoom = this.#shown ? rangesFrom(this.#shown.ranges) : null;
    this.#redraw();
  }

  #scale(field, { snapshot: { clusters }, fields, scaling }) {
    const [longitude, latitude] = this.#geo;
    if (scaling === "log") return logScale(Math.min(...clusters.map(({ shape }) => shape.cell_size[field])));
    if (scaling === "true" && field === latitude && fields.includes(longitude)) return mercatorScale();
    return linearScale(field === longitude && edges(clusters, field));
  }

  #redraw() {
    const { snapshot, outliers, fields, scaling } = this.#picture ?? {};
    const width = this.node.clientWidth - MARGIN.left - MARGIN.right;
    const height = this.node.clientHeight - MARGIN.top - MARGIN.bottom;
    this.#shown = null;
    this.node.classList.toggle("zoomed", Boolean(this.zoom));
    if (!snapshot?.clusters.length || width <= 0) return fill(this.node);

    const [{ clusters }, lengths] = [snapshot, [width, height]];
    const scales = [fields[0], fields.at(-1)].map((field) => ({ field, ...this.#scale(field, this.#picture) }));
    this.#fitted = scales.map((scale, axis) => fitted(this.#fitted[axis], extent(clusters, scale)));
    const wanted = this.zoom ?? this.#fitted;
    const ranges = scaling === "true" ? inProportion(wanted, lengths) : wanted;
    this.#shown = { ranges, lengths, scales };
    const [x, y] = scales.map((scale, at) => (at < fields.length ? axis(scale, ranges[at], lengths[at]) : band(height)));
    const at = (point) => [x.px(point[x.field]), height - y.px(point[y.field])];
    const onTheEdge = (place) => (this.zoom ? place : place.map((px, i) => Math.min(Math.max(px, 4), lengths[i] - 4)));
    const cells = ({ id, points, shape }) => {
      const d = shape.cells.map((cell) => {
        const [[left, w], [low, h]] = [x, y].map((one) => one.span(cell, shape.cell_size));
        return `M${left} ${height - low}h${w}v${-h}h${-w}z`;
      }).join("");
      return svg("path", { class: "cells", d, fill: colour(id) }, svg("title", {}, `Cluster ${id}: ${points} points`));
    };
    fill(this.node, svg("g", { class: "axes" }, axes(x, y, width, height, snapshot.fields)),
      svg("svg", { x: MARGIN.left, y: MARGIN.top, width, height },
        svg("g", {}, clusters.map(cells)),
        svg("g", {}, [...this.#trails].map(([id, trail]) =>
          svg("polyline", { class: "trail", points: trail.map(at).join(" "), stroke: colour(id) }))),
        svg("path", { class: "crosses", d: outliers.map((point) => `M${onTheEdge(at(point))}m-3-3l6 6m0-6l-6 6`).join("") }),
        svg("g", {}, labels(clusters.slice(0, LABELLED), at, lengths, fields.length > 1 ? LEAST_CELL_PX : LABEL_PX))));
  }
}

const edges = (clusters, field) => clusters.flatMap(({ bounds }) => [bounds.min[field], bounds.max[field]]);

function extent(clusters, { field, place }) {
  const places = edges(clusters, field).map((edge) => place(edge));
  return [Math.min(...places), Math.max(...places)];
}

function axis({ field, place, ticks }, [low, high], length) {
  const px = (value, shift) => ((place(value, shift) - low) * length) / (high - low);
  const span = (cell, sizes) => {
    const [from, to] = [-0.5, 0.5].map((side) => px(cell[field], side * sizes[field]));
    const size = Math.max(to - from - 1, LEAST_CELL_PX);
    return [(from + to - size) / 2, size];
  };
  return { field, px, span, ticks: ticks(low, high, length / TICK_PX).map((v) => ({ px: px(v), text: tickText(v) })) };
}

/** Stands for the second axis, where there is one field. */
const band = (height) => ({ px: () => height / 2, span: () => [height / 2 - LABEL_PX / 2, LABEL_PX], ticks: [] });

function axes(x, y, width, height, names) {
  const [{ left, top }, bottom] = [MARGIN, MARGIN.top + height];
  return [
    svg("rect", { x: left, y: top, width, height, rx: 6 }),
    x.ticks.map(({ px, text }) => [
      svg("path", { d: `M${left + px} ${top}v${height}` }),
      svg("text", { x: left + px, y: bottom + 12 }, text)]),
    y.ticks.map(({ px, text }) => [
      svg("path", { d: `M${left} ${bottom - px}h${width}` }),
      svg("text", { transform: `translate(${left - 12} ${bottom - px})rotate(-90)` }, text)]),
    svg("text", { class: "name", x: left + width / 2, y: bottom + 29 }, names[x.field]),
    svg("text", { class: "name", transform: `translate(${left - 32} ${top + height / 2})rotate(-90)` }, names[y.field]),
  ];
}

/** A label covers no other, and no small cluster. One that finds no place is left to the list. */
function labels(clusters, at, lengths, leastPx) {
  const box = (middle, halves) => ({ middle, halves });
  const overlap = (a, b) => [0, 1].every((i) => Math.abs(a.middle[i] - b.middle[i]) < a.halves[i] + b.halves[i]);
  const boxes = clusters.map(({ bounds }) => {
    const [from, to] = [at(bounds.min), at(bounds.max)];
    return box([0, 1].map((i) => (from[i] + to[i]) / 2), [0, 1].map((i) => (Math.abs(to[i] - from[i]) + leastPx) / 2));
  });
  const taken = boxes.filter(({ halves }) => Math.max(...halves) < 1.5 * LABEL_PX);
  return clusters.map(({ id, center }, rank) => {
    const [[x, y], [dx, dy]] = [boxes[rank].middle, boxes[rank].halves.map((half) => half + LABEL_PX / 2 + 1)];
    const free = [at(center), [x, y - dy], [x + dx, y], [x - dx, y], [x, y + dy]]
      .filter((place) => place.every((px, i) => LABEL_PX / 2 <= px && px <= lengths[i] - LABEL_PX / 2))
      .map((place) => box(place, [LABEL_PX / 2, LABEL_PX / 2]))
      .find((label) => !taken.some((other) => overlap(label, other)));
    if (!free) return null;
    taken.push(free);
    return svg("g", { class: "label", transform: `translate(${free.middle})` },
      svg("circle", { r: LABEL_PX / 2 - 1, stroke: colour(id) }), svg("text", {}, id));
  });
}
