"""Firms and their sites, and institutions as authors write them."""

from random import Random

from shoal.schemas.values import words
from training.entities.language import (
    digits,
    letters,
    phrase,
    rate,
    reword,
    shorten,
    some,
    spread,
    word,
    zipf,
)
from training.entities.worlds import Fields, Style, Thing, World
from training.entities.worlds.contacts import Contacts, address_layout

_FORMS = (
    ("Ltd", "Limited", "Ltd."),
    ("Inc", "Incorporated", "Inc."),
    ("Co", "Company", "Comp"),
    ("Corp", "Corporation"),
    ("LLC", "L.L.C."),
    ("GmbH",),
    ("SA", "S.A."),
    ("PLC",),
)
_NUMERALS = ("I", "II", "III", "IV", "V", "VI"), tuple("123456"), ("North", "South", "East", "West")


class Firms(World):
    telling = ("company",)
    missed = 1.3

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._names = zipf(rng, spread(rng, 500, 100_000), rng.uniform(0.3, 0.9))
        self._trades = zipf(rng, spread(rng, 15, 600), 0.9, lambda _: word(rng) + word(rng)[:4])
        self._contacts, self._kinds = Contacts(rng), zipf(rng, spread(rng, 3, 80), 1)
        self._has = some(rng, address=0.8, phone=0.5, vat=0.5, site=0.35, kind=0.3, town=0.2)
        self._layout, self._formal = address_layout(rng), rng.choice((0, 0.3, 0.9, 1, 1))
        self._groups, self._neighbours = rate(rng, 0, 0.02, 0.3), rate(rng, 0.3, 0.02, 0.3)
        # A chain's branches are things of their own, where nothing but a place can be meant.
        is_of_sites = "address" in self._has and "vat" not in self._has and rng.random() < 0.5
        self._chains = spread(rng, 0.03, 0.3) * is_of_sites
        self._moves = rate(rng, 0.1, 0.03, 0.35) * (not is_of_sites) * (len(self._has) > 1)
        self._new_phones, self._rewording = rate(rng, 0.2, 0.03, 0.3), rate(rng, 0.3, 0.02, 0.4)
        self.has_large_groups = rng.random() < 0.1

    def _firm(self, **known: object) -> Thing:
        rng = self.rng
        own = [self._names() for _ in range(rng.choice((1, 1, 1, 2, 2)))]
        own = [letters(rng, 3)] if rng.random() < 0.08 else own
        trades = [self._trades() for _ in range(rng.choice((0, 1, 1, 1, 2, 3)))]
        if len(trades) > 1 and rng.random() < 0.5:
            trades.insert(-1, "and")
        return {
            "own": own,
            "trades": trades,
            "form": rng.choice(_FORMS) if rng.random() < self._formal else ("",),
            "address": self._contacts.address(),
            "phone": self._contacts.phone(),
            "vat": digits(rng, 9),
            "site": "".join(own + trades * rng.randint(0, 1))
            + rng.choice((".com", ".org", "group.com")),
            "kind": self._kinds(),
            "is_sister": False,  # whose name is written with care, as it alone tells it apart
        } | known

    def family(self) -> list[Thing]:
        rng, first = self.rng, self._firm()
        firms, count = [first], rng.choice((1, 1, 2, 3, 5))

        def same(*names: str) -> Thing:
            return {name: first[name] for name in names}

        if rng.random() < self._groups:
            shared = same(
                "own", "form", "kind", *("address", "site", "phone")[: rng.choice((0, 1, 3, 3))]
            )
            shared["is_sister"] = first["is_sister"] = rng.random() < 0.8
            if rng.random() < 0.5:
                ranks, trades = rng.choice(_NUMERALS)[: count + 1], first["trades"]
                return [self._firm(**shared, trades=[*trades, rank]) for rank in ranks]
            first["trades"] = first["trades"] or [self._trades()]
            others = {self._trades() for _ in range(count)} - set(first["trades"])
            firms += (self._firm(**shared, trades=[trade]) for trade in sorted(others))
        elif rng.random() < self._chains:
            for _ in range(count * rng.randint(1, 3)):
                trades = first["trades"] + [self._contacts.towns()] * rng.randint(0, 1)
                firms.append(self._firm(**same("own", "form", "kind", "site"), trades=trades))
        elif rng.random() < self._neighbours:
            firms += (self._firm(**same("address")) for _ in range(count))
        return firms

    def changed(self, firm: Thing) -> Thing:
        has_moved = "vat" in self._has and self.rng.random() < 0.5
        return firm | ({"address": self._contacts.address()} if has_moved else {})

    def style(self, own_fields: bool) -> Style:
        rng = self.rng
        has = {name for name in sorted(self._has) if not own_fields or rng.random() < 0.8}
        layout = address_layout(rng) if own_fields else self._layout
        address, phone = self._contacts.address_style(), self._contacts.phone_style()
        informal, brief = rng.choice((0, 0.1, 0.3, 0.8)), rate(rng, 0.4, 0.05, 0.6)
        vat_form = rng.choice(("GB{}{}{}", "GB {} {} {}", "GB{}{}{}", "{}{}{}"))

        def write(firm: Thing) -> Fields:
            if rng.random() < self._moves:
                firm["address"] = self._contacts.address()
            if rng.random() < self._new_phones:
                firm["phone"] = self._contacts.phone()
            trades = [shorten(rng, one) if rng.random() < brief else one for one in firm["trades"]]
            name = " ".join([*firm["own"], *trades])
            if rng.random() < self._rewording and not firm["is_sister"]:
                name = f"{firm['own'][0]} {reword(rng, name.split(), 0.5, self._trades)}"
                name = " ".join(dict.fromkeys(name.split()))
            name = "The " * (rng.random() < 0.08) + name.replace(
                " and ", rng.choice((" & ", " and "))
            )
            form, vat = "" if rng.random() < informal else rng.choice(firm["form"]), firm["vat"]
            others = {
                "phone": phone(firm["phone"]),
                "vat": vat_form.format(vat[:3], vat[3:7], vat[7:]),
                "town": firm["address"]["town"],
                "site": rng.choice(("", "www.", "http://www.")) + firm["site"],
                "kind": firm["kind"] if rng.random() < 0.8 else self._kinds(),
            }
            fields = {"company": f"{name} {form}".strip()}
            fields |= address(firm["address"], layout) if "address" in has else {}
            return fields | {name: value for name, value in others.items() if name in has}

        return write


class Institutions(World):
    """A name in one line, among a department and a place that come and go."""

    has_large_groups = True

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        bodies, known = sorted(words.BODIES), rng.choice((0, 0.8, 0.8))
        self._sorts = zipf(
            rng,
            spread(rng, 3, 40),
            1.3,
            lambda _: rng.choice(bodies) if rng.random() < known else word(rng) + word(rng),
        )
        self._sites = rate(rng, 0.2, 0.05, 0.3)
        self._subjects = zipf(rng, spread(rng, 20, 600), 1.1)
        self._towns = zipf(rng, spread(rng, 40, 3000), 0.7)
        self._lands, self._names = zipf(rng, 30, 1.5), zipf(rng, spread(rng, 2000, 50_000), 0.5)
        self._systems = spread(rng, 0.04, 0.3)
        self._parts = rng.uniform(0.1, 0.7), rng.uniform(0.3, 0.9), rate(rng, 0.3, 0.05, 0.3)

    def family(self) -> list[Thing]:
        rng, town, land, system = self.rng, self._towns(), self._lands(), self._names()
        things, is_a_city = [], rng.random() < 0.4  # whose bodies all bear its name
        for member in range(1 if rng.random() > self._systems else rng.randint(2, 5)):
            town = self._towns() if member and not is_a_city and rng.random() < 0.7 else town
            system = self._subjects() if member and is_a_city else system
            own = rng.choice(([system], [system, self._names()], [town], [system, town]))
            own = [system, town, *[self._subjects()] * rng.randint(0, 1)] if member else own
            name = rng.choice(([self._sorts(), "of", *own], [*own, self._sorts()]))
            place = [town, land[:2], digits(rng, 5), land]
            street = f"{digits(rng, 3)} {word(rng)} street"
            things.append({"name": name, "place": place, "street": street})
        return things

    def style(self, own_fields: bool) -> Style:
        rng, (departments, places, streets) = self.rng, self._parts

        def write(thing: Thing) -> Fields:
            parts = [reword(rng, thing["name"], 0.08, self._subjects)]
            if rng.random() < 0.05:
                parts = ["".join(one[0] for one in thing["name"] if one != "of").upper()]
            if rng.random() < departments:
                department = f"{self._sorts()} of {phrase(rng, self._subjects, 2)}"
                parts.insert(int(rng.random() < 0.2), department)
            parts += [thing["street"]] * (rng.random() < streets)
            if rng.random() < places:
                elsewhere = [self._towns()] * (rng.random() < self._sites)
                place = [*elsewhere, *thing["place"][len(elsewhere) :]]
                parts += (part for part in place if rng.random() < 0.65)
            return {"name": ", ".join(parts)}

        return write
