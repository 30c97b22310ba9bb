"""A marketplace: many sellers list the same goods, and stuff their titles with search words."""

from random import Random

from training.entities.language import digits, phrase, prose, rate, reword, spread, zipf
from training.entities.worlds import Fields, Style, Thing, World


class Listings(World):
    """Goods of one sort are told apart by little, as each is named from that sort's few words. Some
    sellers copy another's title and touch it up, and the rest word it in their own way."""

    missed = 4.0  # few pairs are ever sure, and a buyer would rather see a doubtful offer than none

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self.has_large_groups, self._words = rng.random() < 0.5, prose(rng)
        self._sorts = zipf(
            rng, 2 + size / spread(rng, 8, 100), 0.6, lambda _: phrase(rng, self._words, 14)
        )
        self._brands, self._branded = zipf(rng, spread(rng, 30, 3000), 0.7), rng.uniform(0.2, 0.9)
        self._named, self._rewording = rng.uniform(0.3, 0.9), spread(rng, 0.25, 0.7)
        self._copying = rate(rng, 0.15, 0.15, 0.55)
        self._stuffing, self._pitch = spread(rng, 0.5, 4), zipf(rng, spread(rng, 20, 500), 1)

    def family(self) -> list[Thing]:
        rng, topic = self.rng, self._sorts().split()
        brand = [self._brands()] * (rng.random() < self._branded)
        things = []
        for _ in range(rng.choice((1, 1, 1, 1, 1, 2, 3))):
            own = [self._words() for _ in range(rng.randint(1, 2) * (rng.random() < self._named))]
            own += [digits(rng, 2) + "ml"] * (rng.random() < 0.3)
            usual = dict.fromkeys((*topic[:2], *rng.choices(topic, k=rng.randint(1, 4))))
            things.append({"title": [*brand, *usual, *own], "topic": topic, "listed": []})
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
            for _ in range(int(2 * stuffing * rng.random())):
                parts.insert(len(parts) * (rng.random() < 0.75), other())
            parts += ["/", *thing["title"][:2], other()] * (rng.random() < repeats)
            thing["listed"].append(title := " ".join(parts))
            return {"title": title}

        return write
