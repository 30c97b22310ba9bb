"""A marketplace: many sellers list the same goods, and stuff their titles with search words."""

from random import Random

from training.entities.language import digits, letters, prose, rate, reword, spread, word, zipf
from training.entities.worlds import Fields, Style, Thing, World

_UNITS = "ml", "gr", "cm", "pcs", "kg", "%", " in 1", "", ""
_MARKS = "+", "&", "/", "#1", "100%"


class Listings(World):
    """Goods of one sort are told apart by little, as each is named from that sort's few words. Some
    sellers copy another's title and touch it up, and the rest word it in their own way, with their
    own name and stock number, and whichever measures they think worth giving."""

    missed = 4.0  # few pairs are ever sure, and a buyer would rather see a doubtful offer than none

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self.has_large_groups, self._words = rng.random() < 0.5, prose(rng)
        self._sorts = zipf(rng, 2 + size / spread(rng, 8, 100), 0.6, self._sort)
        self._brands, self._branded = zipf(rng, spread(rng, 30, 3000), 0.7), rng.uniform(0.2, 0.9)
        self._named, self._rewording = rng.uniform(0.3, 0.9), spread(rng, 0.25, 0.7)
        self._copying, self._jargon = rate(rng, 0.15, 0.15, 0.55), rng.uniform(0, 0.6)
        self._stuffing = spread(rng, 0.5, 4)
        self._pitch = zipf(rng, spread(rng, 20, 500), 1, self._catchword)
        self._measured, self._coded = rng.uniform(0.1, 0.7), rate(rng, 0.15, 0.03, 0.3)
        self._sellers = zipf(rng, 2 + size / spread(rng, 3, 30), 0.7)
        self._signed = rate(rng, 0.2, 0.03, 0.3)

    def _measure(self) -> str:
        rng = self.rng
        amount = rng.choice((1, 1, 2, 3, 4, 5, 10, 12, 20, 50, 100, 250, int(spread(rng, 2, 999))))
        return f"{amount}{rng.choice(('', ' '))}{rng.choice(_UNITS)}"

    def _catchword(self, rng: Random) -> str:
        return rng.choices((word(rng), self._measure(), rng.choice(_MARKS)), (16, 2, 1))[0]

    def _sort(self, rng: Random) -> str:
        count = rng.randint(6, 22)
        return " ".join(
            word(rng) if rng.random() < self._jargon else self._words() for _ in range(count)
        )

    def _code(self) -> str:
        return letters(self.rng, self.rng.randint(0, 3)) + digits(self.rng, self.rng.randint(2, 5))

    def family(self) -> list[Thing]:
        rng, topic = self.rng, self._sorts().split()
        brand = [self._brands()] * (rng.random() < self._branded)
        things = []
        for _ in range(rng.choice((1, 1, 1, 1, 1, 2, 3))):
            own = [self._words() for _ in range(rng.randint(1, 2) * (rng.random() < self._named))]
            own += [self._code()] * (rng.random() < self._coded)
            usual = dict.fromkeys((*topic[:2], *rng.choices(topic, k=rng.randint(1, 4))))
            measures = [self._measure() for _ in range(3) if rng.random() < self._measured]
            title = [*brand, *usual, *own]
            things.append({"title": title, "topic": topic, "measures": measures, "listed": []})
        return things

    def style(self, own_fields: bool) -> Style:
        rng, stuffing = self.rng, self._stuffing * self.rng.uniform(0.3, 1.7)
        repeats = rate(rng, 0.5, 0.1, 0.5)

        def write(thing: Thing) -> Fields:
            def other() -> str:
                return rng.choice(thing["topic"]) if rng.random() < 0.6 else self._pitch()

            if thing["listed"] and rng.random() < self._copying:
                copied = rng.choice(thing["listed"]).split()
                return {"title": reword(rng, copied, rng.choice((0, 0.05, 0.15, 0.3)), other)}
            parts = [reword(rng, thing["title"], self._rewording, other)]
            parts += (measure for measure in thing["measures"] if rng.random() < 0.5)
            for _ in range(int(2 * stuffing * rng.random())):
                parts.insert(len(parts) * (rng.random() < 0.75), other())
            parts += ["/", *thing["title"][:2], other()] * (rng.random() < repeats)
            for share, make in (self._signed, self._sellers), (self._coded, self._code):
                if rng.random() < share:
                    parts.insert(len(parts) * rng.randint(0, 1), make())
            thing["listed"].append(title := " ".join(parts))
            return {"title": title}

        return write
