"""Customers, voters and historical figures, with their relatives, moves and marriages."""

from collections import defaultdict
from functools import cache
from random import Random

from shoal.engine.scmr.compare.folding import to_ascii
from shoal.schemas.values import words
from training.entities import language
from training.entities.language import date_format, day, digits, letters, rate, some, spread, zipf
from training.entities.worlds import Fields, Style, Thing, World
from training.entities.worlds.contacts import Contacts, address_layout

_CONTACTS = {"address", "phone", "email"}


@cache
def _homophones() -> list[list[str]]:
    by_sound = defaultdict(list)
    for character in map(chr, range(0x4E00, 0x5A00)):
        by_sound[to_ascii(character)].append(character)
    return list(by_sound.values())


class People(World):
    _CUSTOMERS = 0.7

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        known, names = rng.choice((0, 0.3, 0.6, 0.9)), sorted(words.nicknames())
        self._is_chinese = rng.random() < 0.04

        def name(known: float) -> str:
            if self._is_chinese:
                return rng.choice(rng.choice(_homophones()[:80]))
            return rng.choice(names) if rng.random() < known else language.word(rng)

        self._given = zipf(rng, spread(rng, 60, 3000), rng.uniform(0.4, 1.1), lambda _: name(known))
        self._family = zipf(rng, spread(rng, 50, 50_000), rng.uniform(0.4, 1), lambda _: name(0.05))
        self._contacts, self._jobs = Contacts(rng), zipf(rng, spread(rng, 5, 500), 1)
        self._domains = zipf(rng, spread(rng, 2, rng.choice((12, 2000))), 1)
        self._handles = rate(rng, 0.4, 0.05, 0.4)
        self._is_customer = is_customer = rng.random() < self._CUSTOMERS
        self.missed = 0.8 if is_customer else World.missed
        reach = 0.7 if is_customer else 0.1
        self._has = some(
            rng, born=0.75, address=0.85 if is_customer else 0.35, phone=reach, email=reach, id=0.2
        )
        self._has |= some(rng, middle=0.35, sex=0.25, job=0.15, town=0.3, balance=0.1, title=0.08)
        if not self._has & {"born", "address", "phone", "email", "id"}:
            self._has.add(rng.choice(("born", "email", "address")))
        if "address" in self._has and is_customer:
            self.telling = "full_name", "first_name", "last_name", "born", "year"
        self._layouts = self._choose_layouts()
        self._households = rate(rng, 0 if is_customer else 0.55, 0.02, 0.7)
        if is_customer and rng.random() < 0.25:  # a list of whole households
            self._households, self.has_few_copies = rng.uniform(0.5, 0.95), True
        self._twins, self._juniors = spread(rng, 0.08, 0.35), spread(rng, 0.08, 0.3)
        self._namesakes, self._shared_email = rate(rng, 0.3, 0.005, 0.08), rate(rng, 0.2, 0.1, 0.6)
        self._shared_phone, self._years = rng.uniform(0.3, 1), int(spread(rng, 30, 200))
        self._moves, self._new_contacts = rate(rng, 0.1, 0.03, 0.4), rate(rng, 0.15, 0.03, 0.3)
        self._marriages, self._nicknames = rate(rng, 0.2, 0.01, 0.12), rate(rng, 0.15, 0.03, 0.4)
        if not is_customer and rng.random() < 0.5:  # a register, in which only slips occur
            self._moves = self._marriages = self._nicknames = 0
        self._aliases = rate(rng, 0.5, 0.02, 0.2) * (not is_customer) * (self._nicknames > 0)
        self.has_large_groups = rng.random() < (0.5 if self._aliases else 0.03)
        self._ranked, self._has_middle_column = rng.uniform(0.4, 1), rng.random() < 0.5
        self._initials = rate(rng, 0.3, 0.01, 0.15)

    def _choose_layouts(self) -> tuple[str, str, str]:
        names = self.rng.choices(("whole", "parts", "both"), (5, 6, 0.6))[0]
        in_parts = 1 if self._is_customer else 6
        born = self.rng.choices(("date", "parts", "year"), (10, in_parts, 1))[0]
        return names, born, address_layout(self.rng)

    def _email(self, person: Thing) -> str:
        rng, given, family = self.rng, to_ascii(person["given"]), to_ascii(person["family"])
        boxes = f"{given}.{family}", f"{given}_{family}", given + family, family + given
        box = rng.choice((*boxes, given[0] + family, given + family[0], family + given[0]))
        box = language.word(rng) + language.word(rng) if rng.random() < self._handles else box
        number = rng.choice(("", "", digits(rng, 2), digits(rng, 2), digits(rng, 3)))
        return f"{box}{number}@{self._domains()}.com".replace(" ", "")

    def _person(self, **known: object) -> Thing:
        rng = self.rng
        person = {
            "given": self._given() + (self._given() if self._is_chinese else ""),
            "family": self._family(),
            "middle": self._given() if rng.random() < 0.6 else "",
            "rank": "",
            "born": day(rng, 2010 - self._years, 2010),
            "address": self._contacts.address(),
            "phone": self._contacts.phone(),
            "id": digits(rng, 9),
            "sex": rng.choice("MF"),
            "job": self._jobs(),
            "balance": f"{spread(rng, 10, 9999):.2f}",
        } | known
        return {"email": self._email(person)} | person

    def family(self) -> list[Thing]:
        rng, head = self.rng, self._person()
        people = [head]
        while rng.random() < (0.45 if people[1:] else self._households) and len(people) < 6:
            shared = ["address"] + ["family"] * (rng.random() < 0.85)
            shared += ["phone"] * (rng.random() < self._shared_phone)
            shared += ["email"] * (rng.random() < self._shared_email)
            known, chance = {name: head[name] for name in shared}, rng.random()
            known["born"] = day(rng, *[head["born"][0] + rng.choice((-2, 1, 3, 25, 30))] * 2)
            if chance < self._twins:
                known["born"] = people[-1]["born"]
            elif chance < self._twins + self._juniors and len(people) == 1:
                year = head["born"][0] + rng.randint(18, 42)
                known |= {name: head[name] for name in ("given", "family", "sex")}
                known["born"] = day(rng, year, year)
                if "born" not in self._has or rng.random() < 0.4:
                    head["rank"], known["rank"] = rng.choice(
                        (("Sr", "Jr"), ("", "Jr"), ("II", "III"))
                    )
            people.append(self._person(**known))
        if rng.random() < self._namesakes:
            people.append(self._person(given=head["given"], family=head["family"]))
        return people

    def changed(self, person: Thing) -> Thing:
        given = person["given"]
        changes = [{"given": self.rng.choice(words.nicknames().get(given, [given]))}]
        if len(self._has & {"born", "phone", "email", "id"}) > 1:
            changes += {"address": self._contacts.address()}, {"given": given[0]}
            changes += {"phone": self._contacts.phone()}, {"email": self._email(person)}
            changes += [{"family": self._family()}] * 2
        return person | self.rng.choice(changes)

    def twin(self, person: Thing) -> Thing | None:
        given = self._given()
        return person | {"given": given} if given[0] != person["given"][0] else None

    def _later(self, person: Thing) -> Thing:
        """Life changes a person's record for good."""
        rng = self.rng
        if person.setdefault("written", False):
            has_moved = rng.random() < self._moves
            if has_moved:
                person["address"] = self._contacts.address()
            elif rng.random() < self._marriages and person["sex"] == "F":
                person["family"] = rng.choice(("", "", person["family"] + "-")) + self._family()
            if rng.random() < self._new_contacts * (1 + has_moved / 2):
                person["phone"] = self._contacts.phone()
            elif rng.random() < self._new_contacts:
                person["email"] = self._email(person)
        person["written"] = True
        return person

    def _names(self, person: Thing, layout: str, is_reversed: bool) -> Fields:
        rng, given, family = self.rng, person["given"], person["family"]
        if self._is_chinese:
            return {"full_name": family + given}
        if rng.random() < self._nicknames:
            given = rng.choice(words.nicknames().get(given) or [given, given, given[:4]])
        elif rng.random() < self._aliases:
            given = rng.choice(("", person["middle"], given[::-1]))
        elif rng.random() < self._initials:
            given = given[0]
        middle = rng.choice((person["middle"], person["middle"][:1], "")) * ("middle" in self._has)
        rank = person["rank"] * (rng.random() < (self._ranked if "born" in self._has else 1))
        title = {"M": "Mr", "F": "Mrs"}[person["sex"]] * ("title" in self._has) * rng.randint(0, 1)
        order = (family + ",", given, middle) if is_reversed else (title, given, middle, family)
        whole = {"full_name": " ".join(filter(None, (*order, rank))).title()}
        parts = {
            "first_name": given,
            "middle_name": middle,
            "last_name": f"{family} {rank}".strip(),
        }
        if not self._has_middle_column:
            parts["first_name"] = f"{given} {parts.pop('middle_name')[:1]}".strip()
        return {"whole": whole, "parts": parts, "both": whole | parts}[layout]

    def style(self, own_fields: bool) -> Style:
        rng = self.rng
        names, born, home = self._choose_layouts() if own_fields else self._layouts
        # A feed such as a shop's or a help desk's knows only some things about a customer.
        kept = rng.choice((0.9, 0.6)) if own_fields and self._is_customer else 0.85
        needed = "born" if kept > 0.6 else rng.choice(sorted(self._has & _CONTACTS) or ["born"])
        has = {n for n in sorted(self._has) if not own_fields or n == needed or rng.random() < kept}
        address, phone = self._contacts.address_style(), self._contacts.phone_style()
        date, prefix = date_format(rng), letters(Random(self.size), 2)
        reversing = rng.choice((0, 0, 0, 0.4, 1))
        id_form = ("{}{}{}", "{}-{}-{}", prefix + "{}{}{}")[self.size % 3]

        def write(person: Thing) -> Fields:
            person = self._later(person)
            fields = self._names(person, names, rng.random() < reversing)
            if "born" in has and born == "date":
                fields["born"] = date(person["born"])
            elif "born" in has:
                parts = ("year", "month", "day")[: 3 if born == "parts" else 1]
                fields |= zip(parts, map(str, person["born"]), strict=False)
            if "address" in has:
                fields |= address(person["address"], home)
            id = person["id"]
            others = {
                "phone": phone(person["phone"]),
                "id": id_form.format(id[:3], id[3:5], id[5:]),
                "town": person["address"]["town"],
                **{name: person[name] for name in ("email", "sex", "job", "balance")},
            }
            return fields | {name: value for name, value in others.items() if name in has}

        return write


class Registers(People):
    """Little but common names and a birth date."""

    _CUSTOMERS = 0

    def _choose_layouts(self) -> tuple[str, str, str]:
        self._has = {"born"} | some(self.rng, middle=0.5, sex=0.3, town=0.3)
        return "parts", self.rng.choice(("date", "parts", "parts")), "parts"
