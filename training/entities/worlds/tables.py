"""Tables of no particular sort, so that the prior expects more than the other worlds hold."""

from random import Random

from training.entities.language import (
    Draw,
    day,
    digits,
    letters,
    phrase,
    prose,
    rate,
    reword,
    spread,
    zipf,
)
from training.entities.worlds import Fields, Style, Thing, World

_SORTS = "name", "name", "title", "label", "label", "count", "count", "date", "code", "real", "text"


class Tables(World):
    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._words, self.has_large_groups = prose(rng), rng.random() < 0.1
        lead = rng.choice((["title"], ["title"], ["name", "name"]))
        self._sorts = lead + rng.choices(_SORTS, k=int(spread(rng, 1.5, 22)) - (lead == ["title"]))
        self._draws = list(map(self._column, self._sorts))
        self._shared = [place > 0 and rng.random() < 0.5 for place in range(len(self._sorts))]
        self._changes = [
            rate(rng, 0.5, 0.02, 0.5) * (place >= len(lead)) for place in range(len(self._sorts))
        ]
        self._families, self._rewording = rate(rng, 0.3, 0.05, 0.8), rate(rng, 0.1, 0.02, 0.4)

    def _column(self, sort: str) -> Draw:
        rng = self.rng
        if sort == "name":
            return zipf(rng, spread(rng, 150, 30_000), rng.uniform(0.5, 1.1))
        if sort == "label":
            return zipf(
                rng,
                spread(rng, 2, 300),
                rng.uniform(0, 1.3),
                lambda _: phrase(rng, self._words, 1.5),
            )
        size, years = spread(rng, 2.5, 12), rng.choice((0, 10, 70))
        return {
            "title": lambda: phrase(rng, self._words, size),
            "text": lambda: phrase(rng, self._words, 4 * size),
            "count": lambda: str(rng.randint(1, int(2**size))),
            "date": lambda: "{}-{:02}-{:02}".format(*day(rng, 2020 - years, 2020)),
            "code": lambda: letters(rng, years % 4) + digits(rng, int(size / 2) + 4),
            "real": lambda: f"{spread(rng, 1, 2**size):.2f}",
        }[sort]

    def family(self) -> list[Thing]:
        rows = [[draw() for draw in self._draws]]
        while self.rng.random() < self._families:
            columns = zip(rows[0], self._shared, self._draws, strict=True)
            rows.append([value if shared else draw() for value, shared, draw in columns])
        return [{"values": row} for row in rows]

    def style(self, own_fields: bool) -> Style:
        rng, extra = self.rng, zipf(self.rng, spread(self.rng, 5, 2000), 1)
        kept = [n for n in range(len(self._sorts)) if n < 2 or not own_fields or rng.random() < 0.7]

        def write(thing: Thing) -> Fields:
            fields = {}
            for n in kept:
                value = self._draws[n]() if rng.random() < self._changes[n] else thing["values"][n]
                if self._sorts[n] in ("title", "text"):
                    value = reword(rng, value.split(), self._rewording * 2 * rng.random(), extra)
                fields[f"column {n}"] = value
            return fields

        return write
