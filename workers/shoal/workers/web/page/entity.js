// The open entity: its members side by side, why two records match, and splitting or joining them.

import { ifMissing, live } from "./api.js";
import { boxed, button, chooser, fill, html, note, prose, row } from "./elements.js";
import { counted, nameOf, shown } from "./format.js";
import { decide, evidenceTable, recordTitle, verdict } from "./pairs.js";
import { fieldsOf, searchBox } from "./search.js";

const PAGE = 20;
const OPTION_CHARS = 26;

const namesIn = ({ center, members }) => [...new Set([center, ...members].map(nameOf))];

/** `changed` is told the entity's id, whenever another is opened or it has a new version. */
export function entityView(ask, declared, choices, changed) {
  const [members, pair, why, outcome] = ["members", "controls", "why", "outcome"].map((c) => html("div", { class: c }));
  const others = searchBox("Join with", ask, declared, {
    pick: ({ center }, member) => choose({ left: choices.get("left") ?? nameOf(current.center), right: nameOf(member ?? center) }),
  });
  function toggle() {
    if (!joining.open) return;
    others.box.focus();
    others.refresh();
  }
  const joining = html("details", { class: "joining", toggle },
    html("summary", {}, "Join with another entity"),
    note(prose("Where `scope`, `must_agree` or `unique` keeps two entities apart, only the two records are joined.")), others.node);
  const node = html("div", { class: "entity", hidden: true }, members, joining, pair, why, outcome);
  let current;

  async function load(id, page, left, right) {
    if (id === null) return {};
    const offset = /^\d{1,7}$/.test(page) ? page * PAGE : 0;
    let entity = await ask(["entities", id], { limit: PAGE, offset });
    if (!entity.records.length) entity = await ask(["entities", id], { limit: PAGE }); // it has shrunk
    const explain = (left, right) =>
      left?.includes("/") && right?.includes("/") && ask(["explain"], { left, right }).catch(ifMissing(null));
    const names = namesIn(entity);
    const explanation = (await explain(left, right ?? names.find((name) => name !== left))) || (await explain(...names));
    return { entity, explanation, offset: offset < entity.size ? offset : 0 };
  }
  function show({ entity, explanation, offset }) {
    if (entity?.id !== current?.id || entity?.version !== current?.version) changed(entity?.id);
    [current, node.hidden, joining.hidden] = [entity, !entity, false];
    if (!entity) return;
    fill(members, heading(entity, offset, (page) => choose({ page })), sideBySide(entity, declared));
    if (!explanation) return [pair, why].forEach((part) => fill(part));
    const [left, right] = [explanation.left, explanation.right].map(nameOf);
    const names = [...new Set([...namesIn(entity), ...entity.records.map(nameOf), left, right])];
    const options = names.map((name, at) => [name, `${at + 1}. ${shortened(name)}`]);
    const [action, type] = explanation.matched ? ["Split them", "cannot-link"] : ["Join them", "must-link"];
    fill(pair, chooser("Compare", options, left, (left) => choose({ left, right })),
      chooser("with", options, right, (right) => choose({ left, right })),
      left !== right && [button(action, () => rule(type, explanation)),
        button("Withdraw", () => rule("forget", explanation), { class: "link", title: "Forget any ruling on these two" })]);
    fill(why, html("p", {}, verdict(explanation), prose(explanation.reason)), evidenceTable(explanation));
  }
  const update = live(node, load, show, (text) => {
    [current, node.hidden, joining.hidden] = [null, false, true];
    fill(members, note(text));
    [pair, why].forEach((part) => fill(part));
  });
  const refresh = () => update(...["entity", "page", "left", "right"].map(choices.get));
  function choose(values) {
    choices.set(values);
    refresh();
  }

  async function rule(type, { left, right }) {
    choices.set({ left: nameOf(left), right: nameOf(right) });
    fill(outcome, "Sending…");
    const { words, entity } = await decide(ask, type, [left, right], open)
      .catch((error) => ({ words: html("span", { class: "bad" }, `${error.message}.`) }));
    fill(outcome, words);
    if (entity && choices.get("left") === nameOf(left)) choices.set({ entity });
    await refresh();
  }

  /** With a `member` of the hit, on its page and in the comparison. */
  function open(id, hit, member) {
    const page = member && Math.floor(namesIn(hit).indexOf(nameOf(member)) / PAGE);
    joining.open = false;
    fill(outcome);
    choose({ entity: id, page: page || null, left: member && nameOf(member), right: null });
  }
  return { node, open, refresh };
}

/** Ids that begin alike differ at their ends. */
const shortened = (name) => (name.length > OPTION_CHARS ? `${name.slice(0, 8)}…${name.slice(9 - OPTION_CHARS)}` : name);

function heading({ id, size, density, records }, offset, turnTo) {
  const page = offset / PAGE;
  return html("div", { class: "head" },
    html("h3", {}, `Entity ${id}`, html("small", {}, `${counted(size, "record")} · density ${density.toFixed(2)}`)),
    size > PAGE && html("div", { class: "pager" },
      button("‹", () => turnTo(page - 1 || null), { "aria-label": "Earlier members", disabled: !page }),
      note(`${offset + 1} to ${offset + records.length}`),
      button("›", () => turnTo(page + 1), { "aria-label": "Later members", disabled: offset + PAGE >= size })));
}

function sideBySide({ record, sources, records, aligned }, declared) {
  const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);
  const renamed = records.map(({ source, fields }) =>
    Object.fromEntries(Object.entries(fields).map(([name, value]) => [own(aligned[source], name) ?? name, { name, value }])));
  const line = (field) => {
    const merged = own(record, field);
    const isKept = (value) => shown(value) === shown(merged) || [value].flat().every((item) => [merged].flat().includes(item));
    return html("tr", {}, html("th", { scope: "row" }, boxed(field)),
      html("td", { class: "merged", title: own(sources, field) }, boxed(shown(merged))),
      renamed.map((fields) => {
        const { name = field, value } = own(fields, field) ?? {};
        return html("td", { class: value != null && !isKept(value) && "differs" },
          boxed(shown(value)), name !== field && html("small", {}, boxed(`as ${name}`)));
      }));
  };
  return html("div", { class: "wide" },
    html("table", { class: "fields", style: { minWidth: `calc(${records.length + 1.7} * var(--column))` } },
      row("th", ["", "merged", ...records.map(recordTitle)]), fieldsOf([record, ...renamed], declared).map(line)));
}
