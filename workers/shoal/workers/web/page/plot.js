// Draws a snapshot's clusters as their cells, with the trail of each centre.

import { svg } from "./elements.js";

const MARGIN = { left: 48, right: 10, top: 10, bottom: 38 };
const LEAST_CELL_PX = 4;
const TRAIL = 40;
const LABELLED = 30;

// Steps of the golden angle keep ids that are close apart in hue.
export const colour = (id) => `oklch(0.76 0.14 ${(205 + id * 137.508) % 360})`;

export class Plot {
  node = svg("svg", { class: "plot", role: "img", "aria-label": "Clusters" });
  #axes = this.node.appendChild(svg("g", { class: "axes" }));
  #inside = this.node.appendChild(svg("svg"));
  #shapes = this.#inside.appendChild(svg("g"));
  #labels = this.#inside.appendChild(svg("g"));
  #marks = new Map(); // by cluster id: its label, and the centres it has had
  #ranges = [];
  #subject;
  #longitude;

  constructor(longitude) {
    this.#longitude = longitude;
  }

  draw(snapshot, ...fields) {
    const subject = JSON.stringify([snapshot?.key, fields]);
    if (subject !== this.#subject) {
      [this.#subject, this.#ranges] = [subject, []];
      this.#keepOnly([]);
    }
    const clusters = snapshot?.clusters ?? [];
    this.#keepOnly(clusters.slice(0, LABELLED).map((cluster) => cluster.id));
    const width = this.node.clientWidth - MARGIN.left - MARGIN.right;
    const height = this.node.clientHeight - MARGIN.top - MARGIN.bottom;
    if (!clusters.length || width <= 0) {
      return [this.#axes, this.#shapes].forEach((group) => group.replaceChildren());
    }
    const box = { x: MARGIN.left, y: MARGIN.top, width, height };
    for (const name in box) this.#inside.setAttribute(name, box[name]);
    const x = this.#axis(0, fields[0], clusters, width);
    const y = this.#axis(1, fields[1], clusters, height);
    const at = (point) => [x.px(point[x.field]), height - y.px(point[y.field])];
    this.#drawAxes(x, y, box, snapshot.fields);

    this.#shapes.replaceChildren(...clusters.flatMap((cluster, rank) => {
      const [w, h] = [x, y].map((axis) =>
        Math.max(cluster.shape.cell_size[axis.field] * axis.scale - 1, LEAST_CELL_PX));
      const d = cluster.shape.cells.map(at)
        .map(([cx, cy]) => `M${cx - w / 2} ${cy - h / 2}h${w}v${h}h${-w}z`).join("");
      const cells = svg("path", { class: "cells", d, fill: colour(cluster.id) },
        svg("title", {}, `Cluster ${cluster.id}: ${cluster.points} points`));
      return rank < LABELLED ? [cells, this.#follow(cluster, at)] : [cells];
    }));
  }

  /** Moves the cluster's label, and returns its trail. */
  #follow({ id, center }, at) {
    if (!this.#marks.has(id)) {
      const label = svg("g", { class: "label" },
        svg("circle", { r: 11, stroke: colour(id) }), svg("text", {}, id));
      this.#marks.set(id, { label: this.#labels.appendChild(label), trail: [] });
    }
    const { label, trail } = this.#marks.get(id);
    if (String(trail.at(-1)) !== String(center) && trail.push(center) > TRAIL) trail.shift();
    label.style.transform = `translate(${at(center).join("px,")}px)`;
    return svg("polyline", { class: "trail", points: trail.map(at).join(" "), stroke: colour(id) });
  }

  #keepOnly(ids) {
    for (const [id, { label }] of this.#marks) {
      if (!ids.includes(id) && this.#marks.delete(id)) label.remove();
    }
  }

  /** A range stays put while the clusters fit and fill half of it, so that movement shows. */
  #axis(which, field, clusters, length) {
    const edges = clusters.flatMap(({ bounds }) => [bounds.min[field], bounds.max[field]]);
    const spread = (values) => Math.max(...values) - Math.min(...values);
    const eastwards = (degrees) => (degrees + 360) % 360;
    const wraps = field === this.#longitude && spread(edges.map(eastwards)) < spread(edges) - 1;
    const place = wraps ? eastwards : Number;
    const [least, most] = [Math.min, Math.max].map((end) => end(...edges.map(place)));
    let [low, high] = this.#ranges[which] ?? [Infinity, -Infinity];
    const room = (most - least) * 0.06 || Math.abs(most) * 0.06 || 1;
    if (least < low) low = least - room;
    if (most > high) high = most + room;
    if (most - least < (high - low) / 2) [low, high] = [least - room, most + room];
    this.#ranges[which] = [low, high];
    const scale = length / (high - low);
    const ticks = roundValues(low, high, length / 90).map((value) => ({
      px: (value - low) * scale,
      text: tickText(wraps && value > 180 ? value - 360 : value),
    }));
    return { field, scale, ticks, px: (value) => (place(value) - low) * scale };
  }

  #drawAxes(x, y, { x: left, y: top, width, height }, names) {
    const bottom = top + height;
    this.#axes.replaceChildren(
      svg("rect", { x: left, y: top, width, height, rx: 6 }),
      ...x.ticks.flatMap(({ px, text }) => [
        svg("path", { d: `M${left + px} ${top}v${height}` }),
        svg("text", { x: left + px, y: bottom + 12 }, text)]),
      ...y.ticks.flatMap(({ px, text }) => [
        svg("path", { d: `M${left} ${bottom - px}h${width}` }),
        svg("text", { transform: `translate(${left - 12} ${bottom - px})rotate(-90)` }, text)]),
      svg("text", { class: "name", x: left + width / 2, y: bottom + 29 }, names[x.field]),
      svg("text", { class: "name", transform: `translate(${left - 32} ${top + height / 2})rotate(-90)` }, names[y.field]),
    );
  }
}

function roundValues(low, high, wanted) {
  const rough = (high - low) / Math.max(wanted, 2);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 1.4 >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: 30 }, (_, at) => (first + at) * step).filter((value) => value <= high);
}

function tickText(value) {
  const tidy = +value.toPrecision(10);
  return Math.abs(tidy) >= 1e7 ? tidy.toExponential() : String(tidy);
}
