// A model of clusters: one key's clusters over two fields, their history, and its outliers.

import { ifMissing, live, onScreen, repeat } from "./api.js";
import { clusterTable, eventItems, numbersOf, outlierItems } from "./cluster-lists.js";
import { button, chooser, fill, html, labelled, note, prose } from "./elements.js";
import { bytes, clock, count, counted, sum } from "./format.js";
import { Plot } from "./plot.js";
import { parseRanges } from "./viewport.js";

const SCALINGS = [["true", "True proportions"], ["fill", "Fill the plot"], ["log", "Logarithmic"]];
const ALIKE = 4; // fields whose extents differ by less than this factor are taken to share a unit
const NOTHING = { snapshot: null, events: [], outliers: [] };

export function clustersCard(card, model, ask, choices) {
  const { fields, geo } = model;
  const geoFields = geo ? [geo.longitude, geo.latitude] : [];
  const plot = new Plot(geoFields.map((field) => fields.indexOf(field)));
  const [settings, table] = [html("div", { class: "settings" }), html("div", { class: "listed" })];
  const [history, outliers] = ["history", "outliers"].map((name) => html("ol", { class: name }));
  const caption = html("p", { class: "note caption" });
  const key = () => (model.key ? choices.get("key") || null : "");
  let [found, usualScaling] = [NOTHING, null];
  plot.zoom = parseRanges(choices.get("zoom"));

  function choose(values) {
    [plot.zoom, usualScaling] = [null, null];
    choices.set(values);
    "key" in values ? refresh(key()) : draw();
  }
  const keepZoom = () => choices.set({ zoom: plot.zoom });
  const zooming = (change) => (...inputs) => keepZoom(change(...inputs));

  function draw() {
    const { snapshot, events } = found;
    const names = ["across", "up"].map((axis, at) =>
      [choices.get(axis), geoFields[at], fields[at], fields[0]].find((field) => fields.includes(field)));
    const places = [...new Set(names)].filter(Boolean).map((field) => fields.indexOf(field));
    if (snapshot?.clusters.length && places.length > 1) {
      usualScaling ??= names.every((field) => geoFields.includes(field)) || haveOneUnit(snapshot, places) ? "true" : "fill";
    }
    const scalings = places.length > 1 ? SCALINGS : SCALINGS.slice(1);
    const scaling = [choices.get("scale"), usualScaling, "true", "fill"].find((one) => new Map(scalings).has(one));
    const options = fields.map((field) => [field, field]);
    fill(settings, fields.length > 1 && [
      chooser("Across", options, names[0], (across) => choose({ across })),
      chooser("Up", options, names[1], (up) => choose({ up })),
    ], fields.length > 0 && chooser("Scale", scalings, scaling, (scale) => choose({ scale })));
    if (fields.length) plot.draw({ snapshot, outliers: found.outliers.map(numbersOf), fields: places, scaling });
    fill(table, snapshot && clusterTable(snapshot, events, places, zooming(plot.zoomTo)));
    fill(history, eventItems(events));
    const none = note(model.labels ? "None lately." : prose("Set `labels: outliers` to see them."));
    fill(outliers, found.outliers.length ? outlierItems(found.outliers, fields) : none);
    keepZoom();
  }
  function show(answers, text) {
    found = answers;
    fill(caption, text);
    draw();
  }

  const zoomer = html("div", { class: "zoomer" },
    button("+", zooming(() => plot.zoomBy(2)), { "aria-label": "Zoom in" }),
    button("−", zooming(() => plot.zoomBy(0.5)), { "aria-label": "Zoom out" }), button("Fit", zooming(plot.fit)));
  const panes = html("div", { class: fields.length ? "panes" : "panes undrawn" },
    html("div", { class: "drawn" }, plot.node, html("div", { class: "head" }, caption, zoomer)),
    html("div", { class: "side" }, html("h3", {}, "History"), history, html("h3", {}, "Recent outliers"), outliers), table);
  const refresh = live(panes, async (key) => {
    if (key === null) return NOTHING;
    const [snapshot, events, outliers] = await Promise.all([
      ask(["clusters"], { key }).catch(ifMissing(null)),
      ask(["history"], { key }).catch(ifMissing(null)),
      model.labels ? ask(["outliers"], { key }) : [],
    ]);
    return { snapshot, events: events ?? [], outliers, isKnown: Boolean(events) };
  }, (answers, key) => show(answers, describe(answers, key, model)), (text) => show(NOTHING, text));

  const keys = model.key && keyBox(model.key, ask, key, (key) => choose({ key }));
  card.append(html("div", { class: "controls" }, keys?.nodes, settings), panes);
  repeat(500, async () => onScreen(card) && Promise.all([keys?.refresh(), refresh(key())]));

  return (metrics) => ({
    [`${nounOf(model)}s`]: count(sum(metrics, "clusters")),
    ...(model.key && { keys: count(sum(metrics, "keys")) }),
    points: count(sum(metrics, "points")),
    late: count(sum(metrics, "late_points")),
    memory: bytes(sum(metrics, "memory_bytes")),
  });
}

/** Takes any key, and offers the fullest. It is emptied for typing, or it would offer only its own. */
function keyBox(label, ask, key, choose) {
  const offered = html("datalist", { id: `keys-${Math.random()}` });
  const showKey = () => (box.value = box.placeholder = key() ?? "");
  const box = html("input", {
    list: offered.id,
    autocomplete: "off",
    focus: () => (box.value = ""),
    blur: showKey,
    change() {
      if (box.value) choose(box.value);
      box.blur();
    },
  });
  showKey();
  async function offer() {
    const live = (await ask(["keys"]).catch(() => [])).map((one) => one.key);
    fill(offered, live.toSorted().map((value) => html("option", { value })));
    if (key() === null && live.length) showKey(choose(live[0]));
  }
  box.addEventListener("focus", offer);
  return { nodes: [labelled(label, box), offered], refresh: () => key() === null && offer() };
}

function haveOneUnit({ clusters }, places) {
  const areAlike = (some) => {
    const [width, height] = places.map((field) =>
      Math.max(...some.map(({ bounds }) => bounds.max[field])) - Math.min(...some.map(({ bounds }) => bounds.min[field])));
    return width < ALIKE * height && height < ALIKE * width;
  };
  return areAlike(clusters) || areAlike(clusters.slice(0, 1));
}

const nounOf = (model) => (model.find === "hotspots" ? "hot-spot" : "cluster");

function describe({ snapshot, events, isKnown }, key, model) {
  if (!isKnown) return key ? "No point has had this key." : "No points yet.";
  if (!snapshot) return events.length ? "Its window is empty." : "Its window is empty, or no bucket has closed yet.";
  const { window: { points, start, end }, clusters, omitted_clusters: omitted } = snapshot;
  const span = end == null ? "" : `, ${clock(start)} to ${clock(end)}`;
  return `${counted(clusters.length + omitted, nounOf(model))} in ${counted(points, "point")}${span}`;
}
