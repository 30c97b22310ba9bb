// The page: the pipeline's health, a card for each model, and the sources.

import { choicesOf } from "./address.js";
import { repeat, request } from "./api.js";
import { clustersCard } from "./clusters.js";
import { figures, fill, html, prose } from "./elements.js";
import { entitiesCard } from "./entities.js";
import { count, since, sum } from "./format.js";
import { sourcesCard } from "./sources.js";

const CARDS = { clusters: clustersCard, entities: entitiesCard };
const PATIENCE_MS = 5000; // longer than a worker waits for the status of the others

const part = (id) => document.getElementById(id);
const showSources = sourcesCard(part("sources"));
const cards = new Map();
let layout, shownAt;

function showHealth(text, tone, troubles) {
  fill(Object.assign(part("health"), { className: `pill ${tone}` }), text);
  fill(part("troubles"), troubles.map((trouble) => html("p", { class: tone }, prose(trouble))));
}

function show(status) {
  const models = Object.entries(status.models);
  const current = JSON.stringify(models.map(([name, model]) => [name, { ...model, metrics: null }]));
  if ((layout ??= current) !== current) return location.reload();

  shownAt = Date.now();
  document.body.classList.remove("stale");
  const [sources, lost] = [Object.values(status.sources), Object.entries(status.lost_workers)];
  const unwell = status.workers.filter((worker) => worker.state !== "ready");
  const paused = Object.entries(status.sources).filter(([, source]) => source.paused);
  const troubles = [
    ...unwell.map(({ url, cause, since: at }) =>
      `The worker at ${url} ${cause}${at ? `, since ${since(at)}. These figures lack its share` : ""}.`),
    ...lost.map(([url, at]) => `The worker at ${url} was lost at ${since(at)}. The others have its partitions.`),
    ...paused.map(([name, source]) => `Source ${name} is paused: ${source.paused}.`),
  ];
  if (paused.length || lost.length || unwell.some((worker) => worker.state !== "starting")) {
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
    workers: `${status.workers.length - unwell.length} of ${status.workers.length + lost.length}`,
  }));
  showSources(status);
  for (const [name, model] of models) {
    if (!cards.has(name)) cards.set(name, addCard(name, model));
    cards.get(name)(Object.values(model.metrics));
  }
}

function showStale({ status, message }) {
  document.body.classList.add("stale");
  const age = shownAt ? ` These figures are from ${since(shownAt)}.` : "";
  showHealth(status ? "Refused" : "No answer", "bad", [`${message}.${age}`]);
}

/** Returns the function that shows the model's metrics, given one object for each partition. */
function addCard(name, model) {
  const totals = html("dl", { class: "figures" });
  const title = html("h2", {}, name, html("span", { class: "tag" }, model.type));
  const card = html("section", { class: `card ${model.type}`, "aria-label": name },
    html("div", { class: "head" }, title, totals));
  part("models").append(card);
  const ask = (parts, ...rest) => request(["models", name, ...parts], ...rest);
  const summarise = CARDS[model.type]?.(card, model, ask, choicesOf(name)) ?? (() => ({}));
  return (metrics) => fill(totals, metrics.length ? figures(summarise(metrics)) : []);
}

repeat(1000, () => request(["status"], {}, { patienceMs: PATIENCE_MS }).then(show, showStale));
