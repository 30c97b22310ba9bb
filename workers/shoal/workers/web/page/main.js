// The page: the pipeline's health, a card for each model, and the sources.

import { get, newest, repeat } from "./api.js";
import { clustersCard } from "./clusters.js";
import { figures, fill, html } from "./elements.js";
import { entitiesCard } from "./entities.js";
import { count, sum } from "./format.js";
import { sourcesCard } from "./sources.js";

const CARDS = { clusters: clustersCard, entities: entitiesCard };

const STATES = {
  starting: "is joining the group or restoring its state",
  stalled: "has stalled",
  kafka_errors: "has trouble reaching Kafka; its log says why",
  unreachable: "does not answer, so its sources are missing from these figures",
};
const part = (id) => document.getElementById(id);
const showSources = sourcesCard(part("sources"));
const cards = new Map();
let layout;

function showHealth(text, tone, troubles) {
  Object.assign(part("health"), { textContent: text, className: `pill ${tone}` });
  fill(part("troubles"), troubles.map((trouble) => html("p", { class: tone }, trouble)));
}

function show(status) {
  const models = Object.entries(status.models);
  const current = JSON.stringify(models.map(([name, m]) => [name, m.type, m.fields, m.key]));
  if ((layout ??= current) !== current) return location.reload();

  const sources = Object.values(status.sources);
  const unwell = status.workers.filter((worker) => worker.state !== "ready");
  const paused = Object.entries(status.sources).filter(([, source]) => source.paused);
  const troubles = [
    ...unwell.map(({ url, state }) => `The worker at ${url} ${STATES[state]}.`),
    ...paused.map(([name, source]) => `Source ${name} is paused: ${source.paused}.`),
  ];
  if (paused.length || unwell.some((worker) => worker.state !== "starting")) {
    showHealth("Needs attention", "bad", troubles);
  } else {
    showHealth(...(unwell.length ? ["Starting", "wary"] : ["Running", "good"]), troubles);
  }
  document.title = `${status.pipeline} · Shoal`;
  fill(part("pipeline"), status.pipeline);
  fill(part("totals"), figures({
    "messages/s": count(sum(sources, "messages_per_second")),
    lag: count(sum(sources, "lag")),
    "dead letters": count(sum(sources, "dead_letters")),
    workers: `${status.workers.length - unwell.length} of ${status.workers.length}`,
  }));
  showSources(status.sources);
  for (const [name, model] of models) {
    if (!cards.has(name)) cards.set(name, addCard(name, model));
    cards.get(name)(Object.values(model.metrics));
  }
}

/** Returns the function that shows the model's metrics, given one object for each partition. */
function addCard(name, model) {
  const totals = html("dl", { class: "figures" });
  const title = html("h2", {}, name, html("span", { class: "tag" }, model.type));
  const card = html("section", { class: `card ${model.type}`, "aria-label": name },
    html("div", { class: "head" }, title, totals));
  part("models").append(card);
  const summarise = CARDS[model.type]?.(card, name, model) ?? (() => ({}));
  return (metrics) => fill(totals, metrics.length ? figures(summarise(metrics)) : []);
}

repeat(1000, newest(() => get(["status"]), show, (error) =>
  showHealth("No answer", "bad", [`The worker does not answer: ${error.message}.`])));
