// Each source's rate, mapping and recent dead letters.

import { boxed, fill, html, note, pill, prose, row, svg } from "./elements.js";
import { clock, count } from "./format.js";

const RATES_KEPT = 60;
const COLUMNS = ["Source", "Topic", "Last minute", "Messages/s", "Read", "Lag", "Dead letters"];

export function sourcesCard(card) {
  const lines = new Map();
  card.append(html("div", { class: "head" }, html("h2", {}, "Sources")),
    html("div", { class: "line titles" }, COLUMNS.map((title) => html("span", {}, title))));

  return ({ pipeline, sources }) => {
    for (const [name, source] of Object.entries(sources)) {
      if (name.endsWith(".decisions") && !source.messages && !source.paused) continue;
      if (!lines.has(name)) {
        const [summary, more] = [html("summary", { class: "line" }), html("div", { class: "more" })];
        card.append(html("details", {}, summary, more));
        lines.set(name, { summary, more, rates: [] });
      }
      const { summary, more, rates } = lines.get(name);
      if (rates.push(source.messages_per_second) > RATES_KEPT) rates.shift();
      fill(summary, cells(name, source, rates).map((cell, at) => html("span", { "data-title": COLUMNS[at] }, cell)),
        source.paused && html("p", { class: "paused bad" }, prose(`Paused: ${source.paused}.`)));
      fill(more, html("div", {}, mapping(source)), html("div", {}, deadLetters(pipeline, source)));
    }
  };
}

function cells(name, source, rates) {
  return [
    html("b", {}, name),
    [source.topic, html("span", { class: "tag" }, source.format)],
    sparkline(rates),
    count(source.messages_per_second),
    count(source.messages),
    count(source.lag),
    source.dead_letters > 0 ? pill("wary", count(source.dead_letters)) : "0",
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
        row("td", [boxed(field), path ? boxed(html("code", {}, path)) : html("i", {}, "not seen"), kinds.get(path)]))),
  ]);
}

function deadLetters(pipeline, { topic, recent_dead_letters: letters }) {
  const code = (text) => html("code", {}, text);
  const item = ({ time, partition, offset, reason, cause, key, id, record, can_be_redriven: isWhole }) =>
    html("li", {},
      boxed(html("time", {}, clock(time)), html("span", { class: "tag" }, reason), " ", prose(cause)),
      boxed(record != null && `Record ${record} of the message, `, id != null && ["id ", code(id), ", "],
        key != null && ["key ", code(key), ", "], "topic ", code(topic), `, partition ${partition}, offset ${offset}`,
        !isWhole && ". It cannot be redriven: it was cut for its size, or is the mapped row that its model refused"),
      // Kafka allows nothing in a topic's name that a shell would act on.
      note(["See it: ", code(`kcat -C -b BROKER -t ${topic} -p ${partition} -o ${offset} -c 1`)]));
  const cure = ["All are kept in the topic ", code(`${pipeline}.dead-letters`), ". Mend the pipeline, and ",
    code("shoal redrive PIPELINE"), " sends them again."];
  return [
    html("h3", {}, "Recent dead letters"),
    letters.length ? [note(cure), html("ol", { class: "letters" }, letters.map(item))] : note("None lately."),
  ];
}
