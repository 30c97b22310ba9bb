"""Why two records did or did not match."""

import math

from shoal.engine.scmr.assign.rulings import Rulings
from shoal.engine.scmr.compare.features import Whole
from shoal.engine.scmr.compare.speller import scope_of
from shoal.engine.scmr.constants import LOYALTY
from shoal.engine.scmr.field_by_field import compare_fields, log_odds
from shoal.engine.scmr.probes import likely_entities
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.memory import Memory
from shoal.schemas.outputs.entities import Explanation, StoredRecord
from shoal.schemas.rows import Member
from shoal.schemas.settings.entities import EntitySettings

_WAITING = "That changed after they were last decided, and they wait to be decided again."


def probability(memory: Memory, odds: float) -> float:
    """Of log-odds that are less the threshold."""
    return 1 / (1 + math.exp(-max(odds + float(memory.s.lesson["threshold"][0]), -50.0)))


def explain(
    memory: Memory, settings: EntitySettings, rulings: Rulings, a: int, b: int
) -> Explanation:
    entries = [memory.catalog.get(a), memory.catalog.get(b)]
    found, odds = _compared(memory, settings, (a, b), entries)
    found.matched = bool(memory.s.records["entity"][a] == memory.s.records["entity"][b])
    if found.matched:
        found.reason = _why_together(memory, rulings, a, b, odds)
    else:
        found.reason = _why_apart(memory, settings, rulings, a, b, odds)
    return found


def explain_across(
    memory: Memory, settings: EntitySettings, slot: int, other: StoredRecord
) -> Explanation:
    entries = [memory.catalog.get(slot), Entry(other.source, other.id, None, 0, 0, 0, other.fields)]
    found, _ = _compared(memory, settings, (slot, slot), entries)
    if len({scope_of(settings, entry.fields or {}) for entry in entries}) > 1:
        found.reason = f"They differ in the scope, `{settings.scope}`."
    else:
        found.reason = "A must-link holds one in another scope, or it is on its way from one."
    return found


def _compared(
    memory: Memory, settings: EntitySettings, slots: tuple[int, int], entries: list[Entry]
) -> tuple[Explanation, float]:
    """With no verdict yet; and the log-odds."""
    odds = log_odds(memory, slots, entries)
    similarity = float(memory.s.work["whole"][0, Whole.PRESENT_SIMILARITY])
    left, right = (Member(entry.source, entry.id or "") for entry in entries)
    chance, fields = probability(memory, odds), compare_fields(memory, slots, entries)
    return Explanation(left, right, False, "", chance, settings.threshold, similarity, fields), odds


def _members(memory: Memory, slot: int) -> list[int]:
    return memory.members(int(memory.s.records["entity"][slot]) - 1)


def _name(memory: Memory, slot: int) -> str:
    entry = memory.catalog.get(slot)
    return f"`{entry.source}/{entry.id}`"


def _why_together(memory: Memory, rulings: Rulings, a: int, b: int, odds: float) -> str:
    if a != b and b in rulings.bound(a):
        return "An operator's must-link joins them."
    if odds > 0:
        return "The evidence is above the threshold."
    if memory.s.records["pinned"][[a, b]].any():
        return "Their own evidence is under the threshold, but a must-link holds their entity."
    if len(_members(memory, a)) > 2:
        return (
            "Their own evidence is under the threshold, but they match the entity's other members."
        )
    if odds > -LOYALTY:
        return "The evidence has fallen just under the threshold, which does not undo a match."
    return f"The evidence is under the threshold. {_WAITING}"


def _rule_between(
    memory: Memory, settings: EntitySettings, rulings: Rulings, a: int, b: int
) -> str | None:
    """What keeps two records apart, as the rest of a sentence about them."""
    s, source = memory.s, memory.s.records["source"][a]
    if rulings.between(a, b) is False:
        return "have an operator's cannot-link between them."
    rules = [f"differ in the scope, `{settings.scope}`."] if settings.scope else []
    rules += (f"differ in `{name}`, which must agree." for name in settings.must_agree)
    for rule, mine, theirs in zip(rules, s.agreed[a], s.agreed[b], strict=True):
        if mine and theirs and mine != theirs:
            return rule
    if source == s.records["source"][b] and s.sources["unique"][source]:
        return f"both come from `{memory.catalog.get(a).source}`, which is unique."
    return None


def _why_apart(
    memory: Memory, settings: EntitySettings, rulings: Rulings, a: int, b: int, odds: float
) -> str:
    s, source = memory.s, memory.s.records["source"]
    if rule := _rule_between(memory, settings, rulings, a, b):
        return f"They {rule}"
    if odds <= 0:
        return "The evidence is under the threshold."
    for slot, other in ((a, b), (b, a)):
        for mate in _members(memory, other):
            if s.sources["sparse"][source[slot]] and source[mate] == source[slot]:
                return f"They are alike, but {_name(memory, mate)} holds its source's place."
            if rule := _rule_between(memory, settings, rulings, slot, mate):
                return f"They are alike, but {_name(memory, slot)} and {_name(memory, mate)} {rule}"
    # A record that is alone would be the one to move.
    movers = [pair for pair in ((a, b), (b, a)) if len(_members(memory, pair[0])) == 1]
    links = [
        link
        for slot, other in movers or ((a, b), (b, a))
        for id, link, _ in likely_entities(memory, memory.catalog.get(slot), slot)
        if id % 2**32 == s.records["entity"][other] - 1
    ]
    if not links:
        return "They are alike, but were not compared: blocking did not bring them together."
    if max(links) <= 0:
        return "They are alike, but the other members of their entities are not."
    if not movers:
        return "They are alike, but each fits its own entity, and the two do not match as wholes."
    return f"The evidence is above the threshold. {_WAITING}"
