"""A matching problem from a seed: a world, its sources, their faults, and an order of arrival."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from training.entities.contrasts import contrasts
from training.entities.language import day, digits, rate, spread, typo, word, zipf
from training.entities.worlds import Fields, Thing, World
from training.entities.worlds.firms import Firms, Institutions
from training.entities.worlds.listings import Listings
from training.entities.worlds.people import People, Registers
from training.entities.worlds.places import Dwellings, Payments, Towns
from training.entities.worlds.products import Catalogues, Products
from training.entities.worlds.tables import Tables
from training.entities.worlds.works import Films, Papers, Songs
from training.generated_records import Labelled

WORLDS: dict[type[World], float] = {
    People: 32,
    Registers: 5,
    Firms: 14,
    Institutions: 5,
    Products: 30,
    Catalogues: 6,
    Listings: 6,
    Papers: 7,
    Songs: 8,
    Films: 4,
    Towns: 2.5,
    Dwellings: 3.5,
    Payments: 2,
    Tables: 9,
}
_INSISTED_ON = {"email", "phone", "born", "vat"}  # by forms, so that clerks make values up


class Problem(NamedTuple):
    records: list[Labelled]
    unique: set[str]
    contrasts: list[tuple[Labelled, ...]]
    declares_kinds: bool  # as `shoal init` does
    missed: float  # see `World`


class _Faults:
    """What goes wrong in any table, at rates of its own for each field."""

    def __init__(self, rng: Random, world: World) -> None:
        self._rng, self._rates, self._seen = rng, dict[str, tuple[float, ...]](), dict[str, str]()
        is_typed = isinstance(world, People | Tables | Songs | Firms)
        self._typos = rate(rng, 0.1, 0.02, 0.35) if is_typed else rate(rng, 0.4, 0.005, 0.1)
        self._gaps, self._wrong = rate(rng, 0.15, 0.02, 0.4), rate(rng, 0.7, 0.03, 0.25) * is_typed
        self._stock, self._misplaced = rate(rng, 0.6, 0.005, 0.1), rate(rng, 0.85, 0.02, 0.4)
        self._blank_forms = rate(rng, 0.85, 0.003, 0.05)
        self.has_wrong_values = self._wrong > 0
        self._stock_values, self._lead = dict[str, str](), ""
        # In some sets, each copy has one fault and the original none.
        self.has_originals = rng.random() < 0.4
        self._is_one_each = rng.random() < is_typed * (0.6 if isinstance(world, Registers) else 0.2)
        self._slips_in_digits = 1 if self._is_one_each else is_typed * rng.choice((0, 0.2, 1))
        self._bookkeeping = [self._column() for _ in range(rng.choice((0,) * 9 + (1, 1, 2, 3, 5)))]

    def _column(self) -> Callable[[], str]:
        rng, states = self._rng, zipf(self._rng, spread(self._rng, 2, 12), 0.8)
        return rng.choice(
            (
                lambda: "-".join(f"{rng.getrandbits(4 * n):x}" for n in (8, 4, 4, 4, 12)),
                lambda: digits(rng, 6),
                lambda: "{}-{:02}-{:02}".format(*day(rng, 2020, 2024)),
                lambda: "{}-{:02}-{:02}T10:{}:00Z".format(
                    *day(rng, 2024, 2024), rng.randint(10, 59)
                ),
                lambda: f"{spread(rng, 1, 5000):.2f}",
                states,
                states,
            )
        )

    def _rates_of(self, name: str) -> tuple[float, ...]:
        rng, self._lead = self._rng, self._lead or name
        gaps = self._gaps * (0.15 if name == self._lead else rng.choice((0, 0.5, 1, 1, 2)))
        stock = self._stock * (name in _INSISTED_ON or rng.random() < 0.15)
        rates = gaps, stock, self._wrong * rng.random(), self._typos * rng.uniform(0.3, 1.3)
        return self._rates.setdefault(name, rates)

    def spoil(self, fields: Fields, is_original: bool) -> Fields:
        rng, spoiled = self._rng, {}
        is_blank = len(fields) > 2 and rng.random() < self._blank_forms
        slipping = rng.choice(list(fields)) if self._is_one_each else None
        for name, value in fields.items():
            gaps, stock, wrong, typos = self._rates.get(name) or self._rates_of(name)
            if not value or rng.random() < gaps:
                continue
            other, self._seen[name] = self._seen.get(name, value), value
            typos = float(name == slipping) if slipping else typos
            if rng.random() < (0.7 if is_blank else stock):
                is_worded = value[0].isalpha() and name not in _INSISTED_ON
                value = self._stock_values.setdefault(name, word(rng) if is_worded else value)
            elif not is_original and rng.random() < wrong:
                value = other
            elif not is_original:
                while rng.random() < typos and value.isascii():
                    slipped, typos = typo(rng, value), min(typos / 2, 0.2)
                    in_digits = [*filter(str.isdigit, slipped)] != [*filter(str.isdigit, value)]
                    value = (
                        value if in_digits and rng.random() >= self._slips_in_digits else slipped
                    )
            spoiled[name] = value
        if len(spoiled) > 1 and rng.random() < self._misplaced:
            first, other = next(iter(spoiled)), rng.choice(list(spoiled)[1:])
            if "first_name" in spoiled and "last_name" in spoiled:
                spoiled |= {"first_name": spoiled["last_name"], "last_name": spoiled["first_name"]}
            else:
                spoiled[first] += f" {spoiled.pop(other)}"
        return self.keep_books(spoiled or fields)

    def keep_books(self, fields: Fields) -> Fields:
        return fields | {f"kept {n}": make() for n, make in enumerate(self._bookkeeping)}


def _holders(rng: Random, world: World, size: int) -> tuple[int, bool, Callable[[], list[int]]]:
    """The count of sources, whether they are unique, and a draw of those that hold one thing."""
    if world.has_large_groups:
        sources = 1
    elif world.has_two_sides:
        sources = rng.choices((1, 2, 3), (1, 10, 1))[0]
    else:
        sources = rng.choices((1, 2, 3, 4, 5), (14, 4, 4, 1, 1.5))[0]
    rare, common = spread(rng, 0.01, 0.15), rng.uniform(0.15, 0.8)
    repeated = rng.choices((0, rare, common, 1), (1, 3, 6, 2.5))[0]
    more = rng.choice((0, 0.2, 0.4, 0.5, 0.6, 0.75))
    if world.has_large_groups or rng.random() < 0.06:
        repeated, more = rng.uniform(0.7, 1.2), rng.uniform(0.75, 0.93)
    repeated *= rng.choice((0, 0.1, 1)) if world.has_few_copies else 1
    repeated = rng.uniform(0.2, 0.7) if size < 30 else repeated

    def copies() -> int:
        copies = 1 + (rng.random() < repeated)
        while copies > 1 and rng.random() < more and copies < 80:
            copies += 1
        return copies

    shares = [spread(rng, 0.15, 1) for _ in range(sources)]
    if sources == 1 or rng.random() < (0.05 if world.has_two_sides else 0.4):
        return sources, False, lambda: rng.choices(range(sources), shares, k=copies())
    overlap = rng.choices((spread(rng, 0.02, 0.3), rng.uniform(0.3, 0.95), 1), (3, 5, 2))[0]
    is_subset = sources == 2 and rng.random() < 0.25

    def holders() -> list[int]:
        if rng.random() < overlap:
            return rng.sample(range(sources), rng.randint(2, sources))
        return [0] if is_subset else rng.choices(range(sources), shares)

    return sources, True, holders


def _things(world: World) -> Iterator[Thing]:
    while True:
        yield from world.family()


def make(seed: int, size: int, sort: type[World] | None = None) -> Problem:
    rng = Random(seed)
    world = (sort or rng.choices(list(WORLDS), list(WORLDS.values()))[0])(rng, size)
    faults, (sources, are_unique, holders) = _Faults(rng, world), _holders(rng, world, size)
    own_fields = sources > 1 and rng.random() < (0.65 if isinstance(world, People) else 0.35)
    habits = 1 if sources > 1 else rng.choice((1, 2, 4, 8))
    styles = [[world.style(own_fields) for _ in range(habits)] for _ in range(sources)]
    # Field names mostly say nothing, and some sources' fields are not aligned yet.
    is_named = rng.random() < 0.4
    unaligned = [sources > 1 and rng.random() < 0.06 for _ in range(sources)]
    names: dict[tuple[str, int], str] = {}

    def record(source: int, written: Fields, truth: int) -> Labelled:
        fields = {}
        for name, value in written.items():
            key = name, source if unaligned[source] else -1
            plain = name if is_named and key[1] < 0 else f"c{len(names)}"
            if value.strip():
                fields[names.setdefault(key, plain)] = value
        return Labelled(f"s{source}", fields, truth)

    copied, records, things = rate(rng, 0.5, 0.05, 0.5), [], enumerate(_things(world))
    while len(records) < size:
        (truth, thing), written = next(things), None
        for copy, source in enumerate(holders()):
            if not written or sources > 1 or rng.random() >= copied:
                written = rng.choice(styles[source])(thing)
            is_original = faults.has_originals and not copy
            records.append(record(source, faults.spoil(written, is_original), truth))
    rng.shuffle(records)
    if sources > 1 and rng.random() < 0.2:
        records.sort(key=lambda record: record.source)
    unique = {record.source for record in records} if are_unique and rng.random() < 0.8 else set()

    pairs, count = [], 0 if faults.has_wrong_values else min(6 + size // 10, 70)
    for left, right, are_one in contrasts(world, styles[0], styles[-1 if own_fields else 0], count):
        truth += 2
        pair = (
            (0, faults.keep_books(left), truth),
            (sources - 1, faults.keep_books(right), truth - (not are_one)),
        )
        pairs.append(tuple(record(*side) for side in pair))
    return Problem(records, unique, pairs, rng.random() < 0.2, world.missed)
