// A model of entities: a tab to search and read them, and one to review pairs.

import { onScreen, repeat } from "./api.js";
import { button, fill, html } from "./elements.js";
import { entityView } from "./entity.js";
import { count, percent, sum } from "./format.js";
import { reviewView } from "./review.js";
import { searchBox } from "./search.js";

export function entitiesCard(card, { fields }, ask, choices) {
  const entity = entityView(ask, fields, choices, (id) => {
    search.mark(id);
    search.refresh();
  });
  const search = searchBox("Search", ask, fields, {
    text: choices.get("q") ?? "",
    pick: (hit, member) => entity.open(hit.id, hit, member),
    found(best, member, isNew, text) {
      choices.set({ q: text || null });
      if (isNew || (best && choices.get("entity") === null)) entity.open(best?.id, best, member);
    },
  });
  const review = reviewView(ask, fields, (id) => {
    showTab(null);
    entity.open(id);
  });
  const [tabs, browse] = [html("div", { class: "tabs" }), html("div", { class: "browse" }, search.node, entity.node)];

  function showTab(tab) {
    choices.set({ tab });
    [browse.hidden, review.node.hidden] = [tab === "review", tab !== "review"];
    fill(tabs, button("Search", () => showTab(null), { "aria-pressed": String(!browse.hidden) }),
      button("Review", () => showTab("review"), { "aria-pressed": String(browse.hidden) }));
    if (!browse.hidden) return;
    review.node.focus({ preventScroll: true });
    review.refresh();
  }
  card.append(tabs, browse, review.node);
  showTab(choices.get("tab"));
  repeat(1000, async () => onScreen(browse) && entity.refresh());
  repeat(3000, async () => onScreen(browse) && search.refresh());
  repeat(2000, async () => onScreen(review.node) && review.refresh());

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
