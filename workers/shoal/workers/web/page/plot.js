// Draws a snapshot's clusters as their cells, with the trail of each centre.

import { svg } from "./elements.js";
import { linearScale, logScale, tickText } from "./scales.js";

const MARGIN = { left: 48, right: 10, top: 10, bottom: 38 };
const LEAST_CELL_PX = 4;
const TRAIL = 20;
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

  draw(snapshot, fields, logarithmic) {
    const subject = JSON.stringify([snapshot?.key, fields, logarithmic]);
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
    const x = this.#axis(0, fields[0], clusters, width, logarithmic);
    const y = this.#axis(1, fields[1], clusters, height, logarithmic);
    const at = (point) => [x.px(point[x.field]), height - y.px(point[y.field])];
    this.#drawAxes(x, y, box, snapshot.fields);

    this.#shapes.replaceChildren(...clusters.flatMap((cluster, rank) => {
      const d = cluster.shape.cells.map((cell) => {
        const [[left, w], [low, h]] = [x, y].map((axis) => axis.span(cell, cluster.shape.cell_size));
        return `M${left} ${height - low}h${w}v${-h}h${-w}z`;
      }).join("");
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
  #axis(which, field, clusters, length, logarithmic) {
    const edges = clusters.flatMap(({ bounds }) => [bounds.min[field], bounds.max[field]]);
    const unit = Math.min(...clusters.map(({ shape }) => shape.cell_size[field]));
    const scale = logarithmic ? logScale(unit) : linearScale(field === this.#longitude && edges);
    const [least, most] = [Math.min, Math.max].map((end) => end(...edges.map((e) => scale.place(e))));
    let [low, high] = this.#ranges[which] ?? [Infinity, -Infinity];
    const room = (most - least) * 0.06 || Math.abs(most) * 0.06 || 1;
    if (least < low) low = least - room;
    if (most > high) high = most + room;
    if (most - least < (high - low) / 2) [low, high] = [least - room, most + room];
    this.#ranges[which] = [low, high];
    const px = (value, shift) => ((scale.place(value, shift) - low) * length) / (high - low);
    const span = (cell, sizes) => {
      const [from, to] = [-0.5, 0.5].map((side) => px(cell[field], side * sizes[field]));
      const size = Math.max(to - from - 1, LEAST_CELL_PX);
      return [(from + to - size) / 2, size];
    };
    const ticks = scale.ticks(low, high, length / 90).map((v) => ({ px: px(v), text: tickText(v) }));
    return { field, ticks, px, span };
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
