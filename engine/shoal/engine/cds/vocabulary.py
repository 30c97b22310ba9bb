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

    def check(self, plan: Plan, values: Floats) -> Floats:
        """The points of values that come straight from a caller."""
        for row, _, cause in self.faults(plan, values):
            raise ValueError(f"{cause} in row {row}" if len(values) > 1 else cause)
        return plan.space.points_of(values)

    def check_question(self, plan: Plan, values: Floats) -> Floats:
        """As `check`, of values that are only asked about, and so must fix no vector's length."""
        return Vocabulary(lengths=[*self.lengths]).check(plan, values)

    def faults(self, plan: Plan, values: Floats) -> Iterator[tuple[int, str, str]]:
        """Rows that name no place, or whose vector's length is not that of the first batch, as
        from another embedder. Each has its field and the cause."""
        for row, name in plan.space.off_globe(values):
            yield row, name, f"{name} is out of range for degrees"
        names, space = plan.settings.named("vector"), plan.space
        for at, (name, columns) in enumerate(zip(names, space.vectors, strict=True)):
            lengths = values[:, columns.start - 1 - bool(space.geo)]
            if at == len(self.lengths) and len(lengths):
                self.lengths.append(int(np.sort(lengths)[len(lengths) // 2]))
            for row in np.flatnonzero(lengths != self.lengths[at]).tolist() if len(lengths) else ():
                yield row, name, f"{name} must have {self.lengths[at]} numbers"
