// Asks the worker that served the page, and keeps what is shown up to date.

import { since } from "./format.js";

// Relative to the page, so that it works under a proxy's prefix.
const BASE = location.origin + location.pathname;
const PATIENCE_MS = 15000; // longer than a worker waits for a model

// A long number in a record, such as a barcode, would lose digits as a JavaScript number.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? context.source
    : value;

/** An error has the reply's `status`, if the worker gave one. */
export async function request(parts, query = {}, { body, patienceMs = PATIENCE_MS } = {}) {
  const url = new URL(`api/${parts.map(encodeURIComponent).join("/")}`, BASE);
  url.search = new URLSearchParams(query);
  const posting = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  let response, value;
  try {
    response = await fetch(url, { ...posting, signal: AbortSignal.timeout(patienceMs) });
    value = JSON.parse(await response.text(), keepDigits);
  } catch {
    throw new Error("The page's worker does not answer");
  }
  if (response.ok) return value;
  const text = response.status === 401 ? "The worker refuses this token. Reload the page to give another" : value.error;
  throw Object.assign(new Error(text), { status: response.status });
}

/** For `catch`: gives `value` if there is no such thing. */
export const ifMissing = (value) => (error) => (error.status === 404 ? value : Promise.reject(error));

/** Runs `step` again and again, one at a time, while the tab is visible. */
export async function repeat(everyMs, step) {
  for (;;) {
    if (!document.hidden) await step().catch(reportError);
    await new Promise((resolve) => setTimeout(resolve, everyMs));
  }
}

/** Returns a function that shows what `load` gives for a subject. Only its latest call counts.
 * If what `node` shows of that subject cannot be renewed, it stays, marked with its age. */
export function live(node, load, show, showError) {
  let [asked, shown, shownAt] = [0, null, 0];
  return async (...subject) => {
    const turn = ++asked;
    node.ariaBusy = shown !== null && shown !== JSON.stringify(subject);
    const { value, error } = await load(...subject).then((value) => ({ value }), (error) => ({ error }));
    if (turn !== asked) return;
    node.ariaBusy = false;
    delete node.dataset.stale;
    if (!error) {
      [shown, shownAt] = [JSON.stringify(subject), Date.now()];
      show(value, ...subject);
    } else if (error.status !== 404 && shown === JSON.stringify(subject)) {
      node.dataset.stale = `As of ${since(shownAt)}. ${error.message}.`;
    } else {
      shown = null;
      showError(`${error.message}.`);
    }
  };
}

export function onScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return node.checkVisibility() && bottom > -innerHeight && top < 2 * innerHeight;
}
