// One key's clusters, events and outliers, as lists.

import { boxed, button, html, note, pill, row } from "./elements.js";
import { clock, count, measure, metres, percent, shown } from "./format.js";
import { colour } from "./plot.js";

const badge = (id) => html("span", { class: "badge", style: { background: colour(id) } }, id);

/** Centres and radii are in the `fields` that are drawn, given by their places. */
export function clusterTable(snapshot, events, fields, zoomTo) {
  const { clusters, noise, window, omitted_clusters: omitted, omitted_points: omittedPoints } = snapshot;
  // All of a key's first clusters are novel, which is no news.
  const novel = new Set(events.filter((event) => event.novel && event.points_seen > window.points).map((event) => event.cluster));
  const size = (points, background) => {
    const width = percent(points / Math.max(window.points, 1));
    return html("div", { class: "size", title: width }, count(points),
      html("span", { class: "bar" }, html("span", { style: { width, background } })));
  };
  const line = (cluster) => {
    const { id, points, center, bounds, radius_m: radius, times_denser: denser, categories = {} } = cluster;
    const halves = fields.map((field) => Math.abs(bounds.max[field] - bounds.min[field]) / 2);
    const commonest = Object.entries(categories).map(([name, shares]) => `${name}: ${Object.keys(shares)[0] ?? "none"}`);
    return row("td", [
      fields.length ? button(badge(id), () => zoomTo(cluster), { "aria-label": `Zoom to ${id}` }) : badge(id),
      size(points, colour(id)),
      fields.map((field, at) => measure(center[field], Math.min(halves[at], Math.abs(center[field])))).join(", "),
      radius == null ? halves.map((half) => measure(half)).join(", ") : metres(radius),
      boxed(novel.has(id) && pill("wary", "novel"), " ", denser != null && `${measure(denser)}× denser `, commonest.join(" · ")),
    ]);
  };
  const names = fields.map((field) => snapshot.fields[field]).join(", ");
  return html("table", {}, row("th", ["Id", "Points", boxed(`Centre: ${names}`), "Radius", ""]), clusters.map(line),
    omitted > 0 && row("td", [note(`${count(omitted)} more`), size(omittedPoints), "", "", ""]),
    row("td", [note("noise"), size(noise), "", "", ""]));
}

export const eventItems = (events) => events.filter((event) => event.type !== "regridded").reverse().map(eventItem);

function eventItem({ type, cluster, others, novel, resembles, time, points_seen: seen }) {
  const [one, rest] = [badge(cluster), others.map(badge)];
  const born = [one, "born", novel && pill("wary", "novel"), resembles != null && [" like", badge(resembles)]];
  const words = { merged: [rest, "merged into", one], split: [rest, "split from", one], born }[type];
  return html("li", { class: type }, html("span", {}, words ?? [one, type]),
    html("time", {}, time == null ? `point ${count(seen)}` : clock(time)));
}

export const outlierItems = (labels) => labels.map(({ outlier_score: score, point, time, source, partition, offset }) =>
  html("li", { title: `${source}, partition ${partition}, offset ${offset}` },
    html("span", {}, html("b", {}, score.toFixed(2)), time != null && html("time", {}, clock(time))),
    boxed(shown(point.filter((value) => value != null).map((v) => (typeof v === "number" ? +v.toPrecision(7) : v))))));
