// One key's clusters, events and outliers, as lists.

import { boxed, button, html, note, pill, row } from "./elements.js";
import { clock, count, measure, metres, percent } from "./format.js";
import { colour } from "./plot.js";

const badge = (id) => html("span", { class: "badge", style: { background: colour(id) } }, id);

/** The oldest events are mostly a key's first clusters, which are all novel, and that is no news. */
const isNews = (event, events) => event.novel === true && event.points_seen > events[0].points_seen;

const commonest = (shares) => Object.entries(shares).sort(([, a], [, b]) => b - a)[0]?.[0] ?? "none";

/** Centres and radii are in the `fields` that are drawn, given by their places. */
export function clusterTable(snapshot, events, fields, zoomTo) {
  const { clusters, noise, window, omitted_clusters: omitted, omitted_points: omittedPoints } = snapshot;
  const novel = new Set(events.filter((event) => isNews(event, events)).map((event) => event.cluster));
  const size = (points, background) => {
    const width = percent(points / Math.max(window.points, 1));
    return html("div", { class: "size", title: width }, count(points),
      html("span", { class: "bar" }, html("span", { style: { width, background } })));
  };
  const ifDrawn = (...cells) => (fields.length ? cells : []);
  const line = (cluster) => {
    const { id, points, center, bounds, radius_m: radius, times_denser: denser, categories = {} } = cluster;
    const halves = fields.map((field) => Math.abs(bounds.max[field] - bounds.min[field]) / 2);
    return row("td", [
      fields.length ? button(badge(id), () => zoomTo(cluster), { "aria-label": `Zoom to ${id}` }) : badge(id),
      size(points, colour(id)),
      ...ifDrawn(
        fields.map((field, at) => measure(center[field], Math.min(halves[at], Math.abs(center[field])))).join(", "),
        radius == null ? halves.map((half) => measure(half)).join(", ") : metres(radius)),
      boxed(novel.has(id) && pill("wary", "novel"), " ", denser != null && `${measure(denser)}× denser `,
        Object.entries(categories).map(([name, shares]) => `${name}: ${commonest(shares)}`).join(" · ")),
    ]);
  };
  const names = fields.map((field) => snapshot.fields[field]).join(", ");
  const rest = (text, points) => row("td", [note(text), size(points), ...ifDrawn("", ""), ""]);
  return html("table", {}, row("th", ["Id", "Points", ...ifDrawn(boxed(`Centre: ${names}`), "Radius"), ""]),
    clusters.map(line), omitted > 0 && rest(`${count(omitted)} more`, omittedPoints), rest("noise", noise));
}

export const eventItems = (events) => events.filter(({ type }) => type !== "regridded").reverse().map((event) => {
  const { type, cluster, others, resembles, time, points_seen: seen } = event;
  const [one, rest] = [badge(cluster), others.map(badge)];
  const born = [one, "born", isNews(event, events) && pill("wary", "novel"), resembles != null && [" like", badge(resembles)]];
  const words = { merged: [rest, "merged into", one], split: [rest, "split from", one], born }[type];
  return html("li", { class: type }, html("span", {}, words ?? [one, type]),
    html("time", {}, time == null ? `point ${count(seen)}` : clock(time)));
});

export const numbersOf = ({ point }) => point.filter((value) => typeof value === "number");

/** `fields` are the names of the numbers. */
export const outlierItems = (labels, fields) => labels.map((label) => {
  const { outlier_score: score, point, time, source, partition, offset } = label;
  const values = [...numbersOf(label).map((value, at) => `${fields[at]}\u00a0${+value.toPrecision(7)}`),
    ...point.filter((value) => typeof value === "string")];
  const place = `${source}, partition ${partition}, offset ${offset}`;
  return html("li", { title: place }, html("b", {}, score.toFixed(2)), time != null && html("time", {}, clock(time)),
    boxed(values.join(", ") || place));
});
