// Each source's rate, mapping and recent dead letters.

import { fill, html, note, row, svg } from "./elements.js";
import { clock, count } from "./format.js";

const RATES_KEPT = 60;
const COLUMNS = ["Source", "Topic", "Last minute", "Messages/s", "Read", "Lag", "Dead letters"];

export function sourcesCard(card) {
  const lines = new Map();
  card.append(html("div", { class: "head" }, html("h2", {}, "Sources")),
    html("div", { class: "line titles" }, COLUMNS.map((title) => html("span", {}, title))));

  return (sources) => {
    for (const [name, source] of Object.entries(sources)) {
      if (name.endsWith(".decisions") && !source.messages && !source.paused) continue;
      if (!lines.has(name)) {
        const [summary, more] = [html("summary", { class: "line" }), html("div", { class: "more" })];
        card.append(html("details", {}, summary, more));
        lines.set(name, { summary, more, rates: [] });
      }
      const { summary, more, rates } = lines.get(name);
      if (rates.push(source.messages_per_second) > RATES_KEPT) rates.shift();
      // The cells are kept, or a click that spans a refresh would be lost.
      cells(name, source, rates).forEach((content, at) =>
        fill(summary.children[at] ?? summary.appendChild(html("span")), content));
      fill(more, html("div", {}, mapping(source)), html("div", {}, deadLetters(source)));
    }
  };
}

function cells(name, source, rates) {
  return [
    [html("b", {}, name), source.paused && html("span", { class: "pill bad" }, "paused")],
    [source.topic, html("span", { class: "tag" }, source.format)],
    sparkline(rates),
    count(source.messages_per_second),
    count(source.messages),
    count(source.lag),
    html("span", { class: source.dead_letters > 0 && "pill wary" }, count(source.dead_letters)),
  ];
}

function sparkline(rates) {
  const [top, first] = [Math.max(...rates, 1), RATES_KEPT - rates.length + 1];
  const points = rates.map((rate, at) => `${first + at},${19 - (16 * rate) / top}`).join(" ");
  const box = { class: "spark", viewBox: `0 0 ${RATES_KEPT} 20`, preserveAspectRatio: "none" };
  return svg("svg", box,
    svg("polygon", { points: `${first},20 ${points} ${RATES_KEPT},20` }), svg("polyline", { points }));
}

function mapping(source) {
  const kinds = new Map(Object.entries(source.kinds));
  return Object.entries(source.mapping).map(([model, paths]) => [
    html("h3", {}, `Mapping to ${model}`),
    html("table", { class: "mapping" }, row("th", ["Model's field", "Source's path", "Looks like"]),
      Object.entries(paths).map(([field, path]) =>
        row("td", [field, path ? html("code", {}, path) : html("i", {}, "not seen"), kinds.get(path)]))),
  ]);
}

function deadLetters({ recent_dead_letters: letters }) {
  const rows = letters.map(({ time, partition, offset, reason, cause }) =>
    row("td", [clock(time), `${partition}:${offset}`, reason, cause]));
  const titles = row("th", ["Time", "Partition:offset", "Reason", "Cause"]);
  return [
    html("h3", {}, "Recent dead letters"),
    rows.length ? html("table", { class: "letters" }, titles, rows) : note("None since the workers started."),
  ];
}
