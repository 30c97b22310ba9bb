"""What a model knows of its fields that are not numbers: categories' names and vectors' lengths."""

from collections.abc import Iterator, Mapping
from itertools import islice

import msgspec
import numpy as np

from shoal.engine.cds.arrays import Floats
from shoal.engine.cds.plan import Plan

_MOST_NAMES = 2000  # of the latest values; any that a snapshot lists is common, and so among them


class Vocabulary(msgspec.Struct, array_like=True):
    names: dict[int, str] = {}  # by code, the longest unseen first
    lengths: list[int] = []

    def learn(self, names: Mapping[int, str]) -> None:
        is_crowded = len(self.names) + len(names) > _MOST_NAMES
        for code in names if is_crowded else ():
            self.names.pop(code, None)
        self.names.update(names)
        for code in list(islice(self.names, max(len(self.names) - _MOST_NAMES, 0))):
            del self.names[code]

    def odd_lengths(self, plan: Plan, values: Floats) -> Iterator[tuple[int, str, str]]:
        """Vectors of two lengths come from two embedders, and cannot be compared. Gives the rows
        that differ from the usual one of the first batch, with the field and the cause."""
        names, space = plan.settings.named("vector"), plan.space
        for at, (name, columns) in enumerate(zip(names, space.vectors, strict=True)):
            lengths = values[:, columns.start - 1 - bool(space.geo)]
            if at == len(self.lengths) and len(lengths):
                self.lengths.append(int(np.sort(lengths)[len(lengths) // 2]))
            for row in np.flatnonzero(lengths != self.lengths[at]).tolist() if len(lengths) else ():
                yield row, name, f"{name} must have {self.lengths[at]} numbers, as it has had"
