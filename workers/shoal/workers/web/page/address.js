// What a person has chosen, kept in the page's address. A fragment reaches no server's log.

const chosen = new URLSearchParams(location.hash.slice(1));
addEventListener("hashchange", () => location.reload()); // another address was pasted in

/** The choices of one card. A choice that has not been made is null. */
export const choicesOf = (card) => ({
  get: (name) => chosen.get(`${card}.${name}`),
  set(values) {
    const before = String(chosen);
    for (const [name, value] of Object.entries(values)) {
      if (value == null) chosen.delete(`${card}.${name}`);
      else chosen.set(`${card}.${name}`, value);
    }
    if (String(chosen) !== before) history.replaceState(null, "", `#${chosen}`);
  },
});
