// A model of clusters: one key's clusters over two fields, and their history.

import { get, newest, onScreen, repeat } from "./api.js";
import { fill, html, labelled, note } from "./elements.js";
import { bytes, clock, count, counted, percent, sum } from "./format.js";
import { colour, Plot } from "./plot.js";

const LISTED = 7;
const KEYS_LISTED = 100;

export function clustersCard(card, name, model) {
  const { fields, geo } = model;
  const ask = (what, query) => get(["models", name, what], query);
  const plot = new Plot(geo ? fields.indexOf(geo.longitude) : -1);
  const [sizes, history] = [html("ul", { class: "sizes" }), html("ol", { class: "history" })];
  const caption = html("p", { class: "note caption" });
  let [key, snapshot] = [model.key ? null : "", null];

  const draw = () => plot.draw(fields.length ? snapshot : null, [across.selectedIndex, up.selectedIndex], log.checked);
  const log = html("input", { type: "checkbox", change: draw });
  const chooser = (chosen) => html("select", { change: draw },
    fields.map((field) => html("option", { selected: field === chosen }, field)));
  const across = chooser(geo?.longitude ?? fields[0]);
  const up = chooser(geo?.latitude ?? fields[1]);

  function show(found, events, text) {
    snapshot = found;
    draw();
    fill(caption, text);
    fill(sizes, found && sizeItems(found));
    fill(history, events.filter((event) => event.type !== "regridded").reverse().map(eventItem));
  }
  const refresh = newest(
    async () => {
      if (key === null) throw new Error("No points yet");
      return Promise.all([ask("clusters", { key }), ask("history", { key })]);
    },
    ([found, events]) => show(found, events, describeWindow(found)),
    (error) => show(null, [], `${error.message}.`),
  );

  const choose = ({ target }) => refresh((key = target.value));
  const keys = html("select", { change: choose });
  const otherKey = html("input", { change: choose, placeholder: "Another key", "aria-label": "Another key", hidden: true });
  async function listKeys() {
    const live = (await ask("keys", { limit: KEYS_LISTED }).catch(() => [])).map((k) => k.key);
    key ??= live[0] ?? null;
    otherKey.hidden &&= live.length < KEYS_LISTED;
    if (key === null || (keys === document.activeElement && keys.length)) return;
    fill(keys, [...new Set([key, ...live])].sort().map((value) => html("option", { value }, value)));
    keys.value = key;
  }

  card.append(
    html("div", { class: "controls" }, model.key && [labelled(model.key, keys), otherKey],
      labelled("Across", across), labelled("Up", up), labelled("Log scale", log)),
    html("div", { class: "panes" }, html("div", {}, plot.node, caption),
      html("div", { class: "side" }, html("h3", {}, "Points"), sizes, html("h3", {}, "History"), history)),
  );
  new ResizeObserver(draw).observe(plot.node);
  let round = 0;
  repeat(500, async () => {
    if (!onScreen(card)) return;
    if (model.key && (key === null || round++ % 8 === 0)) await listKeys();
    await refresh();
  });

  return (metrics) => ({
    clusters: count(sum(metrics, "clusters")),
    ...(model.key && { keys: count(sum(metrics, "keys")) }),
    points: count(sum(metrics, "points")),
    late: count(sum(metrics, "late_points")),
    memory: bytes(sum(metrics, "memory_bytes")),
  });
}

function describeWindow({ window: { points, start, end }, clusters, omitted_clusters: omitted }) {
  const span = end == null ? "" : `, ${clock(start)} to ${clock(end)}`;
  return `${counted(clusters.length + omitted, "cluster")} in ${counted(points, "point")}${span}`;
}

const badge = (id) => html("span", { class: "badge", style: { background: colour(id) } }, id);

function sizeItems({ clusters, noise, window, omitted_points: omitted }) {
  const item = (label, points, background) => {
    const width = percent(points / Math.max(window.points, 1));
    return html("li", { title: width }, label,
      html("span", { class: "bar" }, html("span", { style: { width, background } })), count(points));
  };
  const others = sum(clusters.slice(LISTED), "points") + omitted;
  return [
    clusters.slice(0, LISTED).map(({ id, points }) => item(badge(id), points, colour(id))),
    others > 0 && item(note("others"), others),
    item(note("noise"), noise),
  ];
}

function eventItem({ type, cluster, others, resembles, time, points_seen: seen }) {
  const [one, rest] = [badge(cluster), others.map(badge)];
  const born = resembles == null ? null : [one, "born, like", badge(resembles)];
  const words = { merged: [rest, "merged into", one], split: [rest, "split from", one], born }[type];
  return html("li", { class: type }, html("span", {}, words ?? [one, type]),
    html("time", {}, time == null ? `point ${count(seen)}` : clock(time)));
}
