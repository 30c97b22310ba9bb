// Asks the worker that served the page.

// Relative to the page, so that it works under a proxy's prefix.
const BASE = location.origin + location.pathname;

// A long number in a record, such as a barcode, would lose digits as a JavaScript number.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? context.source
    : value;

export async function get(parts, query = {}) {
  const url = new URL(`api/${parts.map(encodeURIComponent).join("/")}`, BASE);
  url.search = new URLSearchParams(query);
  const response = await fetch(url, { signal: AbortSignal.timeout(15000) });
  const value = JSON.parse(await response.text(), keepDigits);
  if (!response.ok) throw Object.assign(new Error(value.error), { status: response.status });
  return value;
}

/** Runs `step` again and again, one at a time, while the tab is visible. */
export async function repeat(everyMs, step) {
  for (;;) {
    if (!document.hidden) await step().catch(reportError);
    await new Promise((resolve) => setTimeout(resolve, everyMs));
  }
}

/** Shows what `load` gives, or its error, unless a later call has already shown its own. */
export function newest(load, show, showError) {
  let [asked, answered] = [0, 0];
  return async (...inputs) => {
    const turn = ++asked;
    const finish = await load(...inputs).then((v) => () => show(v), (e) => () => showError(e));
    if (turn > answered) {
      answered = turn;
      finish();
    }
  };
}

export function onScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > -innerHeight && top < 2 * innerHeight;
}
