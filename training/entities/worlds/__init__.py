"""Sorts of things. Each problem makes a world of its own, with its own rates and vocabularies."""

from collections.abc import Callable
from random import Random
from typing import Any

Thing = dict[str, Any]
Fields = dict[str, str]
Style = Callable[[Thing], Fields]


class World:
    has_large_groups = False  # whether a thing is mostly written down many times
    has_few_copies = False  # whether most things are written down once
    has_two_sides = False  # whether its records mostly come from two sources
    # The weight of a true pair beside a false one. Real duplicates differ in more ways than
    # generated ones, so it is over 1 unless a wrong match does the greater harm.
    missed = 1.8

    telling: tuple[str, ...] = ()  # fields, in order, of which any can part two of a family

    def __init__(self, rng: Random, size: int) -> None:
        self.rng, self.size = rng, size

    def family(self) -> list[Thing]:
        """New things, which are near neighbours of each other."""
        raise NotImplementedError

    def changed(self, thing: Thing) -> Thing:
        """The same thing, after one of the changes that life brings."""
        return thing

    def twin(self, thing: Thing) -> Thing | None:
        """Another thing, which differs in one respect however it is written."""
        return None

    def style(self, own_fields: bool) -> Style:
        """One source's way to write a thing. It may choose its own fields, or keep the usual."""
        raise NotImplementedError
