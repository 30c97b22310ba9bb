"""Towns on a map, dwellings, and payments that two banks saw."""

from datetime import date, timedelta
from random import Random

from training.entities.language import digits, letters, rate, some, spread, zipf
from training.entities.worlds import Fields, Style, Thing, World
from training.entities.worlds.contacts import Contacts, address_layout


class Towns(World):
    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._names = zipf(rng, size * spread(rng, 1, 50), 0.5)
        self._prefixes, self._regions = zipf(rng, 12, 1), zipf(rng, spread(rng, 5, 100), 0.8)
        self._extent, self._is_one_field = spread(rng, 0.5, 60), rng.random() < 0.3

    def family(self) -> list[Thing]:
        rng, name, region = self.rng, self._names(), self._regions()
        north, east = (rng.uniform(-self._extent, self._extent) for _ in range(2))
        names = {f"{self._prefixes()} {name}" if rng.random() < 0.3 else name}
        names |= {f"{self._prefixes()} {name}" for _ in range(2) if rng.random() < 0.05}
        return [
            {"name": one, "region": region, "at": (rng.gauss(north, 0.1), rng.gauss(east, 0.1))}
            for one in sorted(names)
        ]

    def style(self, own_fields: bool) -> Style:
        rng = self.rng
        form = rng.choice(("{0}", "{0}", "{0}, {1}", "{0} ({1:.4})"))
        error, unplaced = self._extent * spread(rng, 1e-6, 3e-4), rate(rng, 0.5, 0.05, 0.6)

        def write(town: Thing) -> Fields:
            fields = {"name": form.format(town["name"], town["region"])}
            north, east = (f"{rng.gauss(degrees, error):.4f}" for degrees in town["at"])
            at = {"at": f"{north}, {east}"} if self._is_one_field else {"lat": north, "lon": east}
            return fields if rng.random() < unplaced else fields | at

        return write


class Dwellings(World):
    telling = "address", "number", "street"

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._contacts, self._layout = Contacts(rng), address_layout(rng)
        self._neighbours, self._sorts = spread(rng, 0.03, 0.8), zipf(rng, 5, 1)
        self._has_sort = rng.random() < 0.3

    def family(self) -> list[Thing]:
        homes = [self._contacts.address() | {"sort": self._sorts()}]
        while self.rng.random() < self._neighbours:
            home = self._contacts.next_door(homes[-1])
            homes += [home] * (home not in homes)
        return homes

    def style(self, own_fields: bool) -> Style:
        write = self._contacts.address_style()
        layout = address_layout(self.rng) if own_fields else self._layout
        return lambda home: write(home, layout) | {"sort": home["sort"] * self._has_sort}


class Payments(World):
    has_two_sides = True

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        makers = [lambda _: " ".join(letters(rng, rng.randint(2, 4)))] * rng.randint(0, 1)
        self._payers = zipf(rng, size * spread(rng, 0.2, 20), 0.6, *makers)
        self._ways, self._days = zipf(rng, spread(rng, 4, 40), 0.8), int(spread(rng, 30, 700))
        self._has, self._repeats = some(rng, way=0.6), rate(rng, 0.5, 0.03, 0.3)
        self._references, self._fees = rate(rng, 0.2, 0.1, 0.9), rate(rng, 0.3, 0.2, 0.9)
        self._delay, self._fee = spread(rng, 0.5, 10), spread(rng, 0.002, 0.06)

    def family(self) -> list[Thing]:
        rng, payer, amount = self.rng, self._payers(), spread(self.rng, 2, 50_000)
        first = date(2020, 1, 1) + timedelta(rng.randrange(self._days))
        return [
            {
                "payer": payer,
                "amount": amount,
                "day": first + timedelta(30 * month),
                "reference": digits(rng, rng.randint(3, 8)) * (rng.random() < self._references),
                "way": self._ways(),
            }
            for month in range(rng.randint(2, 5) if rng.random() < self._repeats else 1)
        ]

    def style(self, own_fields: bool) -> Style:
        rng, width = self.rng, self.rng.choice((10, 15, 18, 40))

        def write(payment: Thing) -> Fields:
            way = payment["way"] if rng.random() < 0.6 else self._ways()
            memo = (
                payment["payer"],
                payment["reference"] * (rng.random() < 0.8),
                way * len(self._has),
            )
            fee = rng.gauss(0, self._fee) * (rng.random() < self._fees)
            return {
                "memo": " ".join(filter(None, memo))[:width].strip(),
                "day": str(payment["day"] + timedelta(int(rng.expovariate(1 / self._delay)))),
                "amount": f"{payment['amount'] * (1 + fee):.2f}",
            }

        return write
