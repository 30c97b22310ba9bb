// Two records: the evidence of each field, and a person's decision on them.

import { boxed, button, html, pill, row } from "./elements.js";
import { counted, percent, shown, signed } from "./format.js";

const CONTRADICTS = "Not taken: earlier rulings that chain these two records say otherwise. Withdraw one of those first";

export const recordTitle = ({ source, id }) => [source, html("small", {}, boxed(id))];

export const verdict = ({ matched, probability }) =>
  pill(matched ? "good" : "wary", `Now ${matched ? "together" : "apart"} · chance of a match ${percent(probability)}`);

export function evidenceTable({ left, right, fields }) {
  const strongest = Math.max(...fields.map(({ evidence }) => Math.abs(evidence)), 1);
  const line = ({ field, kind, left, right, similarity, evidence, lacking }) => {
    const width = percent(Math.abs(evidence) / strongest / 2);
    const side = html("span", { class: evidence < 0 ? "against" : "for", style: { width } });
    const weighed = [html("span", { class: "bar balance" }, side), `${percent(similarity)} alike, ${signed(evidence)}`];
    return html("tr", {}, html("th", { scope: "row", title: kind }, boxed(field)),
      Object.entries({ left, right }).map(([side, value]) => html("td", { class: similarity != null && similarity < 1 && "differs" },
        side === lacking && value != null && html("i", {}, "None. Compared with"), boxed(shown(value)))),
      html("td", { title: "The evidence, in log-odds" }, similarity == null ? html("i", {}, "not compared") : weighed));
  };
  return html("table", { class: "fields evidence" },
    row("th", ["", recordTitle(left), recordTitle(right), "Against, for"]), fields.map(line));
}

/** Sends a decision. Returns the first record's `entity`, and `words` on what changed, in which an
 * entity can be clicked to `open` it. */
export async function decide(ask, type, records, open) {
  const entities = () => Promise.all(records.map(({ source, id }) =>
    ask(["records", source, id], { limit: 1 }).catch(() => null)));
  const [left, right] = records.map(({ source, id }) => ({ source, id }));
  const before = await entities();
  const { applied } = await ask(["decisions"], {}, { body: { type, left, right } }).catch((error) => {
    throw error.status === 409 ? new Error(CONTRADICTS) : error;
  });
  if (!applied) return { words: "Taken. It holds once the model comes to it." };
  const after = await entities();
  if ([...before, ...after].includes(null)) return { words: "Taken." };
  const [wereOne, areOne] = [before, after].map(([a, b]) => a.id === b.id);
  const [first, second] = after.map(({ id, size }) => button(counted(size, "record"), () => open(id), { class: "link" }));
  const isPartial = after[0].size < before[0].size + before[1].size;
  const joined = isPartial ? "A rule keeps the rest of their entities apart. These two are now in one of " : "Joined, into ";
  const words = areOne ? [wereOne ? "They stay in one entity of " : joined, first]
    : [wereOne ? "Split, into " : "They stay apart, in entities of ", first, " and ", second];
  return { words, entity: after[0].id };
}
