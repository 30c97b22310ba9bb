"""Papers, songs, discs, and the films and people of a film database."""

from random import Random

from training.entities.language import (
    date_format,
    day,
    phrase,
    prose,
    rate,
    reword,
    shorten,
    some,
    spread,
    zipf,
)
from training.entities.worlds import Fields, Style, Thing, World


class _Works(World):
    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._words, self._rewording = prose(rng), rate(rng, 0.15, 0.01, 0.15)
        self._given = zipf(rng, spread(rng, 300, 5000), 0.8)
        self._family = zipf(rng, spread(rng, 3000, 80_000), 0.6)
        self._makers = zipf(rng, size * spread(rng, 0.1, 10), 0.6, lambda _: self._person())
        self._stock_titles = zipf(rng, 12, 1, lambda _: phrase(rng, self._words, 1.5))
        self._stock, self._sequels = rate(rng, 0.3, 0.005, 0.06), rate(rng, 0.1, 0.01, 0.12)
        self._first_year = 2020 - int(spread(rng, 6, 70))

    def _person(self) -> str:
        return f"{self._given()} {self._family()}"

    def _titles(self, count: int, length: float) -> list[str]:
        rng, titles = self.rng, []
        while len(titles) < count:
            is_stock = rng.random() < self._stock
            title = self._stock_titles() if is_stock else phrase(rng, self._words, length)
            if rng.random() < self._sequels:
                part = rng.choice(("Pt.", "Volume", "No.", "part", ""))
                ranks = rng.choice((("I", "II", "III", "IV"), "1234"))[: rng.randint(2, 4)]
                titles += (f"{title} {part} {rank}" for rank in ranks)
            elif title not in titles:
                titles.append(title)
        return titles


class Papers(_Works):
    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self.has_two_sides = rng.random() < 0.5
        self.has_large_groups = not self.has_two_sides and rng.random() < 0.6
        self._venues = zipf(rng, spread(rng, 4, 300), 0.8, lambda _: phrase(rng, self._words, 4))
        self._has = some(rng, venue=0.85, year=0.9, pages=0.4, volume=0.3, publisher=0.25)
        self._versions, self._wrong_years = rate(rng, 0.2, 0.01, 0.15), rate(rng, 0.5, 0.02, 0.2)

    def _printing(self) -> Thing:
        rng, page, venue = self.rng, self.rng.randint(1, 900), self._venues()
        return {
            "venue": venue,
            "year": rng.randint(self._first_year, 2020),
            "pages": f"{page}-{page + rng.randint(2, 30)}",
            "volume": str(rng.randint(1, 60)),
            "publisher": venue[:2] + " press",
        }

    def family(self) -> list[Thing]:
        rng, papers = self.rng, []
        team = [self._makers() for _ in range(rng.choice((1, 2, 2, 3, 4, 6)))]
        topic = phrase(rng, self._words, 2)
        for title in self._titles(rng.choice((1, 1, 1, 2, 4)), 6):
            authors = [one for one in team if rng.random() < 0.8] or team
            title += f" {topic}" * (rng.random() < 0.4 and " " in title)
            papers.append({"title": title, "authors": authors} | self._printing())
            if rng.random() < self._versions and "year" in self._has:
                year = papers[-1]["year"] + rng.randint(1, 3)
                papers.append(papers[-1] | self._printing() | {"year": year})
        return papers

    def style(self, own_fields: bool) -> Style:
        rng = self.rng
        initials, shuffles = rng.random() < 0.5, rng.random() < 0.2
        venue_form, cut = (
            rng.choice(("whole", "whole", "short", "initials", "other")),
            rng.randint(3, 9),
        )

        def write(paper: Thing) -> Fields:
            names = [name.split() for name in paper["authors"][:cut]]
            names = rng.sample(names, len(names)) if shuffles else names
            words = paper["venue"].split()
            venues = {
                "whole": "proceedings of " * rng.randint(0, 1)
                + reword(rng, words, 0.15, self._words),
                "short": " ".join(shorten(rng, one) for one in words),
                "initials": "".join(one[0] for one in words),
                "other": paper["venue"][::-1],
            }
            others = paper | {"venue": venues[venue_form]}
            others["year"] += rng.choice((-1, 1)) * (rng.random() < self._wrong_years)
            return {
                "title": reword(rng, paper["title"].split(), self._rewording, self._words),
                "authors": ", ".join(f"{a[0] if initials else a} {b}" for a, b in names),
            } | {name: str(others[name]) for name in sorted(self._has)}

        return write


class Songs(_Works):
    telling = ("title",)

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._has = some(rng, album=0.85, track=0.6, length=0.7, year=0.7, genre=0.5)
        self._genres, self._tracks = zipf(rng, spread(rng, 5, 60), 1.3), spread(rng, 0.7, 10)
        self._is_of_discs, self._remixes = rng.random() < 0.2, rate(rng, 0.3, 0.01, 0.15)

    def family(self) -> list[Thing]:
        rng = self.rng
        album = {
            "artist": self._makers(),
            "album": self._titles(1, 2.5)[0],
            "year": rng.randint(self._first_year, 2020),
            "genre": self._genres(),
        }
        titles = self._titles(1 + int(rng.random() * 2 * self._tracks), 3)
        if self._is_of_discs:
            return [
                album | {"title": title, "tracks": self._titles(rng.randint(4, 14), 3)}
                for title in self._titles(rng.choice((1, 1, 2)), 2.5)
            ]
        titles += [
            f"{one} ({self._stock_titles()} mix)" for one in titles if rng.random() < self._remixes
        ]
        return [
            album | {"title": title, "track": track, "length": rng.uniform(60, 480)}
            for track, title in enumerate(titles, 1)
        ]

    def style(self, own_fields: bool) -> Style:
        rng = self.rng
        packings = "{artist} - {title}", "{title} ({album})", "{track:03}-{title}", *["{title}"] * 4
        packing = "{title}" if self._is_of_discs else rng.choice(packings)
        length = rng.choice(("{0}:{1:02}", "{0}m {1}sec", "{2:.0f}", "{3:.0f}", "{4:.3f}"))
        short_year, own_genres = rng.random() < 0.2, rng.random() < 0.4

        def edited(text: str) -> str:
            return reword(rng, text.split(), self._rewording, self._words)

        def write(song: Thing) -> Fields:
            fields = {"title": edited(packing.format(**song))}
            fields["artist"] = "" if "artist" in packing else song["artist"]
            others = {
                "year": str(song["year"])[2 * short_year :],
                "genre": song["genre"][:: -1 if own_genres else 1],
            }
            if self._is_of_discs:
                tracks = list(map(edited, song["tracks"]))
                named = {f"track {n}": title for n, title in enumerate(tracks)}
                fields |= named if self.size % 2 else {"tracks": " ".join(tracks)}
            else:
                seconds = song["length"]
                units = *divmod(int(seconds), 60), seconds, 1000 * seconds, seconds / 60
                others |= {"album": edited(song["album"]), "track": str(song["track"])}
                others["length"] = length.format(*units)
            return fields | {name: value for name, value in others.items() if name in self._has}

        return write


class Films(_Works):
    """Two sorts of thing in one table, of which sources have little in common but a name."""

    has_two_sides = True

    def __init__(self, rng: Random, size: int) -> None:
        super().__init__(rng, size)
        self._cast, self._roles = rng.choice((0, 0.3, 0.7, 0.95)), zipf(rng, 8, 1)
        self._untitled = rate(rng, 0.5, 0.05, 0.4)

    def family(self) -> list[Thing]:
        rng = self.rng
        if rng.random() < self._cast:
            return [
                {"name": self._person(), "role": self._roles(), "date": day(rng, 1920, 2000)}
                for _ in range(3)
            ]
        season, is_series = rng.randint(1, 9), rng.random() < 0.5
        return [
            {
                "title": title,
                "date": day(rng, self._first_year, 2020),
                "minutes": rng.choice((22, 30, 45, 60)) if is_series else rng.randint(70, 150),
                "role": self._roles(),
                "director": self._makers(),
                **({"season": season, "episode": rng.randint(1, 24)} if is_series else {}),
            }
            for title in self._titles(rng.randint(1, 4), 2.5)
        ]

    def style(self, own_fields: bool) -> Style:
        rng, date = self.rng, date_format(self.rng)
        has = some(rng, date=0.6, minutes=0.5, role=0.6, season=0.8, director=0.4, plot=0.4)
        has |= {"name", "title", *["episode"] * ("season" in has)}
        untitled, is_yearly = self._untitled * rng.randint(0, 1), rng.random() < 0.5
        own = str(rng.random()) * (rng.random() < 0.5)

        def write(thing: Thing) -> Fields:
            fields = {name: str(value) for name, value in thing.items() if name in has}
            if "date" in fields:
                del fields["date"]
                fields["date" + own] = date(
                    (thing["date"][0], 1, 1) if is_yearly else thing["date"]
                )
            if "role" in fields:
                fields["role" + own] = fields.pop("role")[:: -1 if own else 1]
            if "title" in thing:
                fields["title"] = reword(rng, thing["title"].split(), self._rewording, self._words)
                if "episode" in thing and rng.random() < untitled:
                    fields["title"] = f"Episode {thing['season']}.{thing['episode']}"
                fields["plot"] = phrase(rng, self._words, 30) if "plot" in has else ""
            return fields

        return write
