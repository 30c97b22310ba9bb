"""Goods in shops' own words, in families of variants."""

from random import Random

from training.entities.language import (
    digits,
    letters,
    phrase,
    prose,
    rate,
    reword,
    some,
    spread,
    word,
    zipf,
)
from training.entities.worlds import Fields, Style, Thing, World

_UNITS = "GB", " GB", "cm", " m", "ml", "W", " pack", "kg", '"', "V"


class Products(World):
    telling = "title", "size", "colour"

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self.has_two_sides = rng.random() < 0.55
        self._words, self._colours = prose(rng), zipf(rng, 14, 0.8)
        self._brands = zipf(rng, spread(rng, 15, 3000), rng.uniform(0.6, 1.1))
        sorts = int(spread(rng, 10, 1500))
        self._sorts = zipf(rng, sorts, 0.7, lambda _: " ".join(self._words() for _ in range(14)))
        self._coded, self._sized = rng.choice((0, 0, 0.2, 0.7, 1, 1)), rng.uniform(0.1, 0.9)
        self._variants, self._length = spread(rng, 0.02, 0.7), spread(rng, 1, 7)
        self._has = some(rng, brand=0.5, price=0.6, text=0.4, code=0.25, gtin=0.12, sort=0.3)
        self._has = set() if rng.random() < 0.22 else self._has
        self._column = rng.choice((None,) * 5 + ("size", "colour", "code")) if self._has else None
        self._rewording = (
            spread(rng, 0.12, 0.5) if rng.random() < 0.65 else rate(rng, 0.4, 0.01, 0.1)
        )
        self._is_free = rng.random() < (0.7 if self.has_two_sides else 0.15) and not self._column
        self._rewording = spread(rng, 0.15, 0.5) if self._is_free else self._rewording
        self._has |= some(rng, text=0.6, price=0.6) if self._is_free and self._has else set()
        self._text_length, self._markup = spread(rng, 8, 60), rate(rng, 0.15, 0.02, 0.35)
        # Shops that word things freely also have sales, and list goods before they price them.
        self._sales = self._is_free * rate(rng, 0.3, 0.03, 0.3)
        self._unpriced = self._is_free * rate(rng, 0.6, 0.03, 0.25)

    def _size(self, unit: str) -> str:
        rng = self.rng
        return (
            rng.choice((str(2 ** rng.randint(1, 9)), digits(rng, 2), f"{rng.randint(5, 60) / 10}"))
            + unit
        )

    def family(self) -> list[Thing]:
        rng, sort, unit = self.rng, self._sorts().split(), self.rng.choice(_UNITS)

        def topical() -> str:
            return rng.choice(sort) if rng.random() < 0.5 else self._words()

        has_code = rng.random() < self._coded or self._column == "code"
        first = {
            "brand": self._brands(),
            "line": [self._words(), *phrase(rng, topical, self._length).split()],
            "sort": sort[: rng.randint(1, 2)],
            "topic": sort,
            "code": [
                letters(rng, rng.randint(1, 4)),
                digits(rng, rng.randint(2, 4)),
                letters(rng, rng.randint(0, 2)),
            ]
            * has_code,
            "size": self._size(unit) * (rng.random() < self._sized or self._column == "size"),
            "colour": self._colours() * (rng.random() < 0.4 or self._column == "colour"),
            "edition": "",
            "price": spread(rng, 3, 1500),
            "text": phrase(rng, topical, self._text_length).split(),
            "traits": [rng.choice((topical(), self._size(rng.choice(_UNITS)))) for _ in range(6)],
            "gtin": digits(rng, 12),
        }
        things, ways = (
            [first],
            ("size", "colour", "code", "edition", "line", "line", "part", "edition"),
        )
        way = self._column if self._column and rng.random() < 0.9 else rng.choice(ways)
        editions = rng.choice(
            (
                ("", "+"),
                ("#", "++"),
                ("++", "#", ""),
                (" I", " II", " III"),
                (" 1", " 2", " 3"),
                (" -2.50", " +2.50"),
            )
        )
        first["edition"] = editions[0] * (way == "edition")
        first |= (
            {"size": self._size(unit)}
            if way == "size"
            else {"colour": self._colours()}
            if way == "colour"
            else {}
        )
        for member in range(1, rng.choice((2, 2, 3, 4, 7)) if rng.random() < self._variants else 1):
            thing = first | {"gtin": digits(rng, 12)}
            thing["price"] *= rng.choice((1, 1, rng.uniform(0.7, 1.5)))
            if way in ("line", "part") or (way == "code" and not has_code):
                thing["line"] = [*first["line"]]
                thing["line"][rng.randrange(len(thing["line"]))] = self._words()
                thing["text"] = reword(rng, first["text"], 0.3, topical).split()
            if way == "part":
                thing |= {"line": first["line"], "price": first["price"] / spread(rng, 5, 50)}
                part = self._words()
                thing["sort"] = rng.choice(([part, "for", *first["sort"]], [*first["sort"], part]))
            elif way == "edition":
                thing["edition"] = editions[min(member, len(editions) - 1)]
            elif way in ("size", "colour"):
                thing[way] = self._size(unit) if way == "size" else self._colours()
            if has_code and (way in ("code", "line", "part") or rng.random() < 0.93):
                head, number, tail = first["code"]
                is_suffixed = way == "colour" or rng.random() < 0.25
                number = (
                    number if is_suffixed else str(int(number) + rng.choice((1, 10, 100)) * member)
                )
                thing["code"] = [head, number, tail + letters(rng, is_suffixed)]
            told = ("line", "sort", "size", "colour", "edition", *["code"] * (way == "code"))
            if all(any(thing[name] != other[name] for name in told) for other in things):
                things.append(thing)
        return things

    def changed(self, thing: Thing) -> Thing:
        """Even where all shops have had one price, one of them may be the first to change it."""
        return thing | {"price": thing["price"] * self.rng.lognormvariate(0, 0.15)}

    def twin(self, thing: Thing) -> Thing | None:
        """An accessory, which bears the name of what it is for."""
        if "price" not in self._has or "gtin" in self._has:
            return None
        price = thing["price"] / spread(self.rng, 8, 60)
        return thing | {"sort": [*thing["sort"], self._words()], "price": price}

    def style(self, own_fields: bool) -> Style:
        rng, column = self.rng, self._column
        has = {n for n in sorted(self._has) if not own_fields or n == "price" or rng.random() < 0.7}
        pitch, rewording = (
            zipf(rng, spread(rng, 10, 2000), 1),
            self._rewording * rng.uniform(0.5, 1.3),
        )
        loose = min(1.0, 4 * rewording)
        shows_code, shows_brand = (1 - loose * rng.choice((0, 0, 0.2, 0.7)) for _ in range(2))
        joint, code_leads = rng.choice(("", "", "-", " ")), rng.random() < 0.5
        own_text, repeats = loose * rng.choice((0.1, 0.5, 1, 1)), rng.random() < 0.4
        own_numbers, padding = loose * rate(rng, 0.6, 0.1, 0.8), loose * rate(rng, 0.4, 0.5, 4)

        # Some shops name traits of their own choice, or put their own stock phrases around a title.
        traits, is_terse = self._is_free * rng.uniform(0, 0.6), self._is_free and rng.random() < 0.4
        framed, code_repeats = self._is_free * rate(rng, 0.4, 0.2, 0.9), rng.random() < 0.3
        unpriced = self._unpriced * rng.randint(0, 2)
        frames = zipf(
            rng, spread(rng, 3, 60), 1, lambda _: f"{phrase(rng, pitch, 3)} {self._size('')}"
        )

        def write(thing: Thing) -> Fields:
            def other() -> str:
                return rng.choice(thing["topic"]) if rng.random() < 0.5 else pitch()

            code = thing["code"] and thing["code"][0] + joint + "".join(thing["code"][1:])
            if code and rng.random() < loose * 0.12:
                code += rng.choice(("", "/")) + letters(rng, rng.randint(1, 2))
            details = [thing[name] for name in ("size", "colour") if name != column and thing[name]]
            line = reword(rng, thing["line"], rewording, other) + thing["edition"]
            if is_terse and code and rng.random() < 0.6:
                line = thing["line"][0] + thing["edition"]
            rest = reword(rng, [*thing["sort"], *details], rewording, other)
            shown = [code] if code and column != "code" and rng.random() < shows_code else []
            parts = [*shown, line, rest] if code_leads else [line, rest, *shown]
            parts = [thing["brand"]] * (rng.random() < shows_brand) + parts
            parts += [digits(rng, rng.randint(4, 8))] * (rng.random() < own_numbers)
            parts += (other() for _ in range(int(padding * 2 * rng.random())))
            parts[2:2] = (trait for trait in thing["traits"] if rng.random() < traits)
            parts += shown * (code_repeats and self._is_free)
            if rng.random() < framed:
                parts = [thing["brand"], frames().split()[0], digits(rng, 5), *parts[1:], frames()]
            fields = {"title": " ".join(parts)}
            if "text" in has:
                share = 0.75 if rng.random() < own_text else rewording / 2
                text = reword(rng, thing["text"], share, other)
                text = (
                    phrase(rng, other, self._text_length) if rng.random() < own_text / 2 else text
                )
                fields["text"] = f"{fields['title']} {text}" if repeats else text
            markup = 0.7 if rng.random() < self._sales else self._markup
            price = thing["price"] * rng.lognormvariate(0, markup) * (rng.random() >= unpriced)
            others = {
                "price": f"{price:.2f}",
                "sort": " ".join(thing["sort"])
                if rng.random() > loose / 2
                else phrase(rng, other, 2),
                "code": code or "",
                **{name: thing[name] for name in ("brand", "gtin", "size", "colour")},
            }
            return fields | {name: v for name, v in others.items() if name in has or name == column}

        return write


class Catalogues(Products):
    """Tidy lists in which most goods come in several sizes, colours or parts, named in a column."""

    telling = "title", "option"
    has_few_copies = True

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self.has_two_sides, self._variants, self._column = False, 0, None
        self._sales = self._unpriced = 0
        self._is_free, self._rewording, self._markup = False, rate(rng, 0.7, 0.01, 0.05), 0
        self._has -= {"gtin", "code"}
        self._varied, count = rng.choice((0.5, 0.9, 1, 1)), rng.choice((2, 3, 3, 4, 6, 12))
        self._options = rng.choice(
            (
                ["S", "M", "L", "XL", "XS", "XXL"][:count],
                [word(rng) for _ in range(count)],
                [str(36 + 2 * step) for step in range(count)],
                [f"{spread(rng, 1, 5):.1f}" for _ in range(count)],
                [],
            )
        )

    def family(self) -> list[Thing]:
        rng, thing, part = self.rng, super().family()[0], digits(self.rng, 4)
        options = list(dict.fromkeys(self._options)) or [f"KT{part}{n}" for n in range(4)]
        count = min(len(options), rng.randint(2, 5) if rng.random() < self._varied else 1)
        return [thing | {"option": one} for one in rng.sample(options, count)]

    def style(self, own_fields: bool) -> Style:
        write = super().style(own_fields)
        return lambda thing: write(thing) | {"option": thing["option"]}
