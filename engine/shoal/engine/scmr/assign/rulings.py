"""Operators' must-link and cannot-link decisions, which outrank every score and rule.

They may name records that have not arrived, or are deleted: those keep a slot while they are named.
No cannot-link ever lies between two records that must-links join, as such a decision is refused.
"""

import msgspec

from shoal.engine.scmr.assign.change_loop import FOLLOW, JOIN, PART, REVIEW
from shoal.engine.scmr.assign.dividing import divide
from shoal.engine.scmr.assign.member_rings import ruling_key
from shoal.engine.scmr.state import PAGE_ROWS
from shoal.engine.scmr.store import multimap
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.stores import Store

RULINGS = {"must-link": True, "cannot-link": False, "forget": None}
_PREFIX, _EXAMPLES = b"d", b"x"
_MUST, _CANNOT = b"must", b"cannot"


class Examples(msgspec.Struct, tag=True):
    """The evidence on the pairs that are ruled on in one part of a spread model, for the others."""

    fields: list[str]  # by place
    terms: bytes  # a row of float16 for each pair
    are_one: list[int]
    weights: list[float]


class Rulings:
    def __init__(self, memory: Memory, store: Store) -> None:
        self._memory = memory
        self.of: dict[int, dict[int, bool]] = {}  # by both slots: True is a must-link
        self.unsaved: dict[bytes, bytes | None] = {}
        self._apart = self.count = 0
        for key, value in store.scan(_PREFIX):
            self._set(int.from_bytes(key[1:5]), int.from_bytes(key[5:]), value == _MUST)
        self.elsewhere = {
            int.from_bytes(key[1:]): msgspec.msgpack.decode(value, type=Examples)
            for key, value in store.scan(_EXAMPLES)
        }

    def keep_examples(self, partition: int, examples: Examples) -> None:
        self.elsewhere = dict(sorted((self.elsewhere | {partition: examples}).items()))
        self.unsaved[_EXAMPLES + partition.to_bytes(4)] = msgspec.msgpack.encode(examples)

    def between(self, a: int, b: int) -> bool | None:
        return self.of.get(a, {}).get(b)

    def _set(self, a: int, b: int, must: bool | None) -> None:
        table = self._memory.s.apart
        self.count += (must is not None) - (self.between(a, b) is not None)
        for slot, other in ((a, b), (b, a)):
            rulings = self.of.setdefault(slot, {})
            if rulings.pop(other, None) is False:
                multimap.remove(table, ruling_key(slot), other)
                self._apart -= 1
            if must is False:
                multimap.reserve(table, self._apart, 1)
                multimap.add(table, ruling_key(slot), other)
                self._apart += 1
            if must is not None:
                rulings[other] = must
            elif not rulings:
                del self.of[slot]

    def bound(self, slot: int) -> set[int]:
        """The records that must-links join to this one, and itself."""
        found, waiting = {slot}, [slot]
        while waiting:
            linked = [other for other, must in self.of.get(waiting.pop(), {}).items() if must]
            waiting += (other for other in linked if other not in found)
            found.update(linked)
        return found

    def settled(self, pairs: list[list[int]]) -> list[bool]:
        """For each pair, whether the rulings, alone or in a chain, say if its records are one."""
        heads: dict[int, int] = {}
        for slot in self.of:
            heads |= {} if slot in heads else dict.fromkeys(self.bound(slot), slot)
        known = {(heads[a], heads[b]) for a, others in self.of.items() for b in others}
        return [(heads.get(a), heads.get(b)) in known for a, b in pairs]

    def rule(self, a: int, b: int, must: bool | None) -> bool:
        """Replaces any ruling on two records. Returns False if this one contradicts others."""
        before = self.between(a, b)
        if must is before:
            return True
        self._set(a, b, must)
        bound = self.bound(a)
        if any(not m and other in bound for s in bound for other, m in self.of.get(s, {}).items()):
            self._set(a, b, before)
            return False
        key = _PREFIX + min(a, b).to_bytes(4) + max(a, b).to_bytes(4)
        self.unsaved[key] = None if must is None else _MUST if must else _CANNOT
        self._memory.make_room()
        if must is False:
            divide(self._memory, a, b, self.of)
        self.enforce(b)
        self.enforce(a)
        if not must:
            self._memory.command(*((REVIEW, slot, 0) for slot in (b, a) if self._entity(slot)))
        return True

    def _entity(self, slot: int) -> int:
        return int(self._memory.s.records["entity"][slot])

    def enforce(self, slot: int) -> None:
        """Makes the rulings hold for a record and those bound to it."""
        memory, s, bound = self._memory, self._memory.s, sorted(self.bound(slot))
        live = [slot for slot in bound if self._entity(slot)]
        for slot in bound:
            s.records["pinned"][slot] = len(live) > 1 and slot in live
            s.unsaved[slot // PAGE_ROWS * 2] = True
        if not live:
            return
        first, *rest = live
        memory.command(*((JOIN, slot, first) for slot in rest))
        barred = {o for slot in live for o, must in self.of.get(slot, {}).items() if not must}
        together = all(self._entity(slot) == self._entity(first) for slot in rest)
        if together and all(self._entity(slot) != self._entity(first) for slot in barred):
            return
        # Their entities cannot be one. They start their own, and the others choose again.
        mates = {int(s.records["next"][slot]) for slot in live} - set(live)
        memory.command(
            (PART, first, first),
            *((FOLLOW, slot, first) for slot in rest),
            *((REVIEW, slot, 0) for slot in sorted(mates)),
        )
