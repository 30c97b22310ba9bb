// Pairs that are worth a decision, answered from the keyboard, and what the answers changed.

import { ifMissing, live } from "./api.js";
import { boxed, button, fill, html, note } from "./elements.js";
import { clock, counted, nameOf } from "./format.js";
import { decide, evidenceTable, verdict } from "./pairs.js";
import { gist } from "./search.js";

const TOGETHER = 5; // as many as a model learns from at once
const MOST_ASKED_FOR = 100;
const LISTED = 50;

const pairOf = ({ left, right }) => JSON.stringify([left, right].map(nameOf).sort());

export function reviewView(ask, declared, open) {
  const [asked, trouble] = [html("div", { class: "why asked" }), html("p", { class: "bad", role: "alert" })];
  const [answers, learned] = ["answers", "learned"].map((name) => html("ol", { class: name }));
  const [seen, answered] = [new Set(), []];
  let [waiting, isBusy, learnedBefore] = [[], false, null];

  async function answer(type, text) {
    if (!waiting.length) return;
    learnedBefore ??= (await ask(["learned"], { limit: 1 }))[0]?.time ?? 0;
    await rule(type, text, waiting[0]);
    answered.push(waiting.shift());
  }
  async function undo() {
    if (!answered.length) return;
    await rule("forget", "Withdrawn.", answered.at(-1));
    waiting.unshift(answered.pop());
  }
  async function rule(type, text, { left, right }) {
    const { words } = await decide(ask, type, [left, right], open);
    answers.prepend(html("li", {}, html("span", {}, html("b", {}, text), words), html("time", {}, clock(Date.now())),
      boxed(html("small", {}, gist(left.fields, declared).join(" · ")))));
  }
  const actions = new Map([
    ["y", ["The same", () => answer("must-link", "The same.")]],
    ["n", ["Different", () => answer("cannot-link", "Different.")]],
    ["s", ["Skip", () => waiting.shift()]],
    ["u", ["Undo", undo]],
  ]);

  /** A key that is pressed meanwhile is dropped, as it was meant for a pair that has gone. */
  async function step(action) {
    if (isBusy) return;
    node.ariaBusy = isBusy = true;
    try {
      await action();
      if (!waiting.length) {
        const limit = Math.min(TOGETHER + seen.size - answered.length, MOST_ASKED_FOR);
        waiting = (await ask(["review"], { limit })).filter((one) => !seen.has(pairOf(one))).slice(0, TOGETHER);
        waiting.forEach((one) => seen.add(pairOf(one)));
      }
      fill(trouble);
    } catch (error) {
      fill(trouble, `${error.message}.`);
    }
    node.ariaBusy = isBusy = false;
    show(waiting[0]);
  }
  const show = (question) => fill(asked, question
    ? [html("p", {}, verdict(question), "Are these the same?"), evidenceTable(question)]
    : note("There is nothing to ask now."));

  /** Its records may have changed or gone, and answers may have moved them. */
  async function renew(question) {
    const sides = { left: nameOf(question.left), right: nameOf(question.right) };
    const fresh = await ask(["explain"], sides).catch(ifMissing(null)).catch(() => question);
    if (question === waiting[0]) fresh ? show(fresh) : await step(() => waiting.shift());
  }

  const showLearned = live(learned, () => ask(["learned"], { limit: LISTED }), (events) => {
    const items = events.filter(({ time }) => time > learnedBefore).map(({ type, entity, moved, time }) =>
      html("li", {}, html("span", {}, counted(moved, "record"), type === "merged" ? " joined" : " left",
        button(entity, () => open(entity), { class: "link" })), html("time", {}, clock(time))));
    fill(learned, items.length ? items : note("Nothing yet."));
  }, (text) => fill(learned, note(text)));

  const node = html("div", {
    class: "review",
    tabindex: 0,
    keydown({ key, repeat, ctrlKey, metaKey, altKey }) {
      const action = actions.get(key.toLowerCase());
      if (action && !(repeat || ctrlKey || metaKey || altKey)) step(action[1]);
    },
  }, html("div", { class: "controls" }, [...actions].map(([key, [text, action]]) =>
    button([html("kbd", {}, key.toUpperCase()), text], () => step(action)))), trouble, asked,
  html("div", { class: "changes" }, html("div", {}, html("h3", {}, "Your answers"), answers),
    html("div", {}, html("h3", {}, "Learned since", html("small", {}, "from answers and new records")), learned)));

  async function refresh() {
    await (waiting.length ? renew(waiting[0]) : step(() => {}));
    if (learnedBefore !== null) await showLearned();
  }
  return { node, refresh };
}
