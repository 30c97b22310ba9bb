// A search box and its hits.

import { ifMissing, live } from "./api.js";
import { button, fill, html, note } from "./elements.js";
import { counted, nameOf, shown } from "./format.js";

const TYPING_PAUSE_MS = 150;
const [HITS, MOST_HITS] = [30, 1000];
const GIST = 8; // fields, of which as many show as fit
const mayBeAnId = (text) => /[\d/]/.test(text) && !/[\s@]/.test(text);

/** The fields that these records hold: the declared ones first, and then any name or title. */
export function fieldsOf(records, declared) {
  const held = new Set(records.flatMap(Object.keys));
  const naming = [...held].filter((field) => /name|title/i.test(field));
  return [...new Set([...declared.filter((field) => held.has(field)), ...naming, ...held])];
}

export const gist = (record, declared) => fieldsOf([record], declared).slice(0, GIST).map((field) => shown(record[field]));

/** `pick` gets the hit that is clicked, and `found` the best if there is one. Both also get the
 * member that the text names; and `found`, whether the search is new, and its text. */
export function searchBox(label, ask, declared, { pick, found = () => {}, text = "" }) {
  const list = html("div", { class: "results" });
  let [searched, limit, typing, picked] = [text, HITS, null, null];
  const namedIn = (hit, text) => hit?.members.find((one) => one.id === text || nameOf(one) === text);

  async function load(text) {
    if (text !== searched) limit = HITS;
    const hits = await ask(["entities"], { q: text, limit });
    const member = namedIn(hits[0], text);
    const mayBeUnlisted = hits[0]?.size > hits[0]?.members.length;
    const isUnknown = mayBeAnId(text) && !member && !mayBeUnlisted &&
      !(hits.length && (await ask(["entities", text], { limit: 1 }).catch(ifMissing(null))));
    return { hits, member, isUnknown };
  }
  function show({ hits, member, isUnknown }, text) {
    const none = text ? "No such record, and nothing has these words." : "No records yet.";
    const more = limit < MOST_HITS ? button("More", showMore, { class: "link" }) : note("There may be more. Add a word.");
    fill(list, hits.length ? [isUnknown && note("No such record. These have it as words:"), hits.map(hit)] : note(none),
      hits.length >= limit && more);
    if (text !== searched) list.scrollTop = 0;
    found(isUnknown ? null : hits[0], member, text !== searched, text);
    searched = text;
  }
  function showMore() {
    limit = Math.min(4 * limit, MOST_HITS);
    refresh();
  }
  function hit(entity) {
    const [first, ...rest] = gist(entity.record, declared);
    return button([html("b", {}, first), html("span", {}, rest.join(" · ")), html("small", {}, counted(entity.size, "record"))],
      () => pick(entity, namedIn(entity, searched)), { "data-id": entity.id, "aria-pressed": String(entity.id === picked) });
  }
  const search = live(list, load, show, (error) => fill(list, note(error)));
  const refresh = () => search(box.value.trim());
  const box = html("input", {
    type: "search",
    value: text,
    "aria-label": label,
    placeholder: "Words, a record's id, SOURCE/ID, or an entity's id",
    input() {
      clearTimeout(typing);
      typing = setTimeout(refresh, TYPING_PAUSE_MS);
    },
    keydown({ key }) {
      if (key !== "Enter") return;
      searched = null; // so that its best hit opens again
      refresh();
    },
  });
  function mark(id) {
    picked = id;
    for (const one of list.querySelectorAll("[data-id]")) one.ariaPressed = String(one.dataset.id === id);
  }
  return { node: html("div", { class: "search" }, box, list), box, refresh, mark };
}
