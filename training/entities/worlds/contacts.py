"""Addresses and telephones, which people, firms and places share."""

from collections.abc import Callable
from random import Random

from shoal.schemas.values import words
from training.entities.language import digits, letters, rate, spread, word, zipf
from training.entities.worlds import Fields, Thing

_WAYS = [group[:2] for group in words.STREETS if len(group) > 1]
_DIRECTIONS = words.DIRECTIONS[:4]


class Contacts:
    def __init__(self, rng: Random) -> None:
        self._rng, self._is_british = rng, rng.random() < 0.4
        self._streets = zipf(rng, spread(rng, 60, 20_000), 0.7)
        self.towns = zipf(rng, spread(rng, 2, 3000), rng.uniform(0.5, 1.2))
        self._numbers, self._ways = int(spread(rng, 60, 9999)), _WAYS[: rng.randint(2, len(_WAYS))]
        self._flats, self._directed = rate(rng, 0.3, 0.05, 0.6), rate(rng, 0.5, 0.1, 1)
        self._doors = rate(rng, 0.5, 0.1, 0.5)
        self._known_ways = rng.random() < 0.85
        self._areas = zipf(rng, spread(rng, 2, 300), 0.8, lambda _: str(rng.randint(201, 989)))
        self._of_town: dict[str, tuple[str, str]] = {}
        self._regions = zipf(rng, spread(rng, 2, 50), 0.7, lambda _: letters(rng, 2))

    def address(self) -> Thing:
        rng, town = self._rng, self.towns()
        start = letters(rng, 2) + digits(rng, 1) if self._is_british else digits(rng, 4)
        start, region = self._of_town.setdefault(town, (start, self._regions()))
        end = f" {digits(rng, 1)}{letters(rng, 2)}" if self._is_british else digits(rng, 1)
        return {
            "number": rng.randint(1, self._numbers),
            "direction": rng.choice(_DIRECTIONS) if rng.random() < self._directed else None,
            "street": self._streets() + (f" {word(rng)}" if rng.random() < 0.1 else ""),
            "way": rng.choice(self._ways) if self._known_ways else ("", ""),
            "flat": rng.randint(1, 40) if rng.random() < self._flats else None,
            "door": letters(rng, 1) if rng.random() < self._doors else "",
            "town": town,
            "region": region,
            "postcode": start + end,
        }

    def next_door(self, address: Thing) -> Thing:
        rng = self._rng
        if address["flat"] and rng.random() < 0.7:
            return address | {"flat": address["flat"] + rng.randint(1, 9)}
        if address["direction"] and rng.random() < 0.4:
            others = [group for group in _DIRECTIONS if group != address["direction"]]
            return address | {"direction": rng.choice(others)}
        return address | {"number": address["number"] + rng.choice((1, 1, 2, 2, 4, 10, 37))}

    def phone(self) -> str:
        return self._areas() + digits(self._rng, 7)

    def address_style(self) -> Callable[[Thing, str], Fields]:
        """The second argument lays it out in a `line`, in `parts`, or with its `number` apart."""
        rng = self._rng
        long, careless = rng.choice((0, 0.5, 1)), rate(rng, 0.4, 0.02, 0.3)
        unit = rng.choice(("Apt ", "Flat ", "#", "Unit ", "Suite "))
        has_region, extended = rng.random() < 0.5, rate(rng, 0.7, 0.05, 0.5)

        def write(address: Thing, layout: str) -> Fields:
            form = int(rng.random() < long)
            direction = address["direction"][form] + " " if address["direction"] else ""
            way = "" if rng.random() < careless else address["way"][form]
            flat = (
                f" {unit}{address['flat']}{address['door']}"
                if address["flat"] and rng.random() > careless
                else ""
            )
            street = f"{direction}{address['street']} {way}{flat}".title()
            rest = {"town": address["town"].title(), "postcode": address["postcode"]}
            if rest["postcode"].isdigit() and rng.random() < extended:
                rest["postcode"] += f"-{digits(rng, 4)}"
            if layout == "number":
                return {"number": str(address["number"]), "street": street, **rest}
            street = f"{address['number']} {street}"
            if layout == "line":
                region = f"{address['region']} " * has_region
                return {"address": f"{street}, {rest['town']}, {region}{rest['postcode']}"}
            return {"address": street} | (rest if layout == "parts" else {})

        return write

    def phone_style(self) -> Callable[[str], str]:
        forms = "({}) {}-{}", "{}-{}-{}", "{}{}{}", "+1{}{}{}", "{}.{}.{}", "1-{}-{}-{}", "0{} {}{}"
        form = self._rng.choices((*forms, "{1}{2}"), (3, 3, 3, 2, 1, 1, 2, 0.5))[0]
        return lambda phone: form.format(phone[:3], phone[3:6], phone[6:])


def address_layout(rng: Random) -> str:
    return rng.choices(("line", "parts", "number", "street"), (3, 5, 1, 2))[0]
