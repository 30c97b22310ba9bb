// A model of entities: search, an entity's members side by side, and why they matched.

import { get, newest, onScreen, repeat } from "./api.js";
import { fill, html, labelled, note, row } from "./elements.js";
import { count, counted, percent, shown, signed, sum } from "./format.js";

const TYPING_PAUSE_MS = 150;
const nameOf = ({ source, id }) => `${source}/${id}`;

export function entitiesCard(card, name, model) {
  const ask = (parts, query) => get(["models", name, ...parts], query);
  const results = html("div", { class: "results" });
  const [members, pair, why] = ["members", "controls", "why"].map((c) => html("div", { class: c }));
  let [chosen, typing] = [null, null];

  const explain = newest(
    async (left, right) => left && ask(["explain"], { left, right }),
    (explanation) => fill(why, explanation && explained(explanation)),
    (error) => fill(why, note(`${error.message}.`)),
  );

  function showEntity(entity) {
    const names = entity.records.map(nameOf);
    const compare = () => explain(...[...pair.querySelectorAll("select")].map((s) => s.value));
    const chooser = (at) => html("select", { change: compare },
      names.map((value, index) => html("option", { value, selected: index === at }, value)));
    fill(members, sideBySide(entity, model.fields));
    fill(pair, names.length > 1 && [labelled("Why", chooser(0)), labelled("matches", chooser(1))]);
    compare();
  }
  const open = newest((id) => ask(["entities", id]), showEntity, (error) => {
    fill(members, note(`${error.message}.`));
    [pair, why].forEach((node) => fill(node));
  });

  function choose(id) {
    chosen = id;
    for (const button of results.querySelectorAll("button")) {
      button.ariaPressed = String(button.dataset.id === id);
    }
    open(id);
  }

  const search = newest(() => ask(["entities"], { q: query.value, limit: 30 }), (found) => {
    const none = note(query.value.trim() ? "Nothing matches." : "No records yet.");
    fill(results, found.length ? found.map((entity) => result(entity, model.fields, choose)) : none);
    if (found.length) choose(found.find((entity) => entity.id === chosen)?.id ?? found[0].id);
    else [members, pair, why].forEach((node) => fill(node));
  }, (error) => fill(results, note(`${error.message}.`)));

  const query = html("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search by words, by an entity's id, or by SOURCE/ID",
    input() {
      clearTimeout(typing);
      typing = setTimeout(search, TYPING_PAUSE_MS);
    },
    keydown: (event) => event.key === "Enter" && search(),
  });
  card.append(html("div", { class: "controls" }, query), results, members, pair, why);
  // Once someone is reading, results stay as they are. Enter searches again.
  let reading = false;
  for (const type of ["focusin", "pointerdown", "wheel"]) {
    card.addEventListener(type, () => (reading = true), { passive: true });
  }
  repeat(3000, async () => !(reading && results.querySelector("button")) && onScreen(card) && search());

  return (metrics) => ({
    records: count(sum(metrics, "records")),
    entities: count(sum(metrics, "entities")),
    largest: count(Math.max(...metrics.map((part) => part.largest_entity))),
    purity: percent(
      metrics.reduce((total, part) => total + part.purity * part.entities, 0) /
        sum(metrics, "entities") || 1,
    ),
  });
}

/** The fields that these records hold, the declared ones first. */
function fieldsOf(records, declared) {
  const held = new Set(records.flatMap(Object.keys));
  return [...new Set([...declared.filter((field) => held.has(field)), ...held])];
}

function result({ id, record, size }, declared, choose) {
  const [first, ...rest] = fieldsOf([record], declared).slice(0, 4).map((f) => shown(record[f]));
  return html("button", { type: "button", "data-id": id, click: () => choose(id) },
    html("b", {}, first), html("span", {}, rest.join(" · ")), html("small", {}, counted(size, "record")));
}

function sideBySide({ id, size, density, record, sources, records }, declared) {
  const valueOf = (fields, field) => (Object.hasOwn(fields, field) ? shown(fields[field]) : "");
  const line = (field) => html("tr", {}, html("th", { scope: "row" }, field),
    html("td", { class: "merged", title: valueOf(sources, field) }, valueOf(record, field)),
    records.map(({ fields }) => {
      const value = valueOf(fields, field);
      return html("td", { class: value && value !== valueOf(record, field) && "differs" }, value);
    }));
  const titles = records.map(({ source, id }) => [source, html("small", {}, id)]);
  const listed = size > records.length ? `, the first ${records.length} shown` : "";
  return [
    html("h3", {}, `Entity ${id}`, html("small", {}, `${counted(size, "record")}${listed} · density ${density.toFixed(2)}`)),
    html("div", { class: "wide" }, html("table", {}, row("th", ["", "merged", ...titles]),
      fieldsOf([record, ...records.map((r) => r.fields)], declared).map(line))),
  ];
}

function explained({ matched, reason, probability, fields }) {
  const strongest = Math.max(...fields.map(({ evidence }) => Math.abs(evidence)), 1);
  const line = ({ field, kind, similarity, evidence }) => {
    const width = percent(Math.abs(evidence) / strongest / 2);
    const side = html("span", { class: evidence < 0 ? "against" : "for", style: { width } });
    return row("td", [
      [field, html("span", { class: "tag" }, kind)],
      similarity == null ? html("i", {}, "no value") : percent(similarity),
      html("span", { class: "bar balance" }, side),
      signed(evidence),
    ]);
  };
  return [
    html("p", {}, html("span", { class: `pill ${matched ? "good" : "wary"}` }, `${percent(probability)} likely`), reason),
    html("table", {}, row("th", ["Field", "Similarity", "Evidence: against, for", "Log-odds"]), fields.map(line)),
  ];
}
