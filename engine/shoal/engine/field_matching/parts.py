"""Tells a field from a part of it, as `full_name` from `last_name`.

The two agree in every match. But under one name, a merged record would hold a part for the whole.
"""

from collections.abc import Iterable

Words = frozenset[str]
_FEWEST_ADDITIONS = 4  # that differ. Fewer are likely to be units or currencies


def are_part_and_whole(matched: Iterable[tuple[Words, Words]]) -> bool:
    """Whether, in most matches that share words, the same side has all of the other's and more.

    What it adds must vary: a unit or a fixed prefix makes no whole.
    """
    sharing = [(ours, theirs) for ours, theirs in matched if not ours.isdisjoint(theirs)]
    for pairs in (sharing, [pair[::-1] for pair in sharing]):
        added = [whole - part for part, whole in pairs if _is_within(part, whole)]
        if 2 * len(added) > len(sharing) and len(set(added)) >= _FEWEST_ADDITIONS:
            return True
    return False


def _is_within(part: Words, whole: Words) -> bool:
    """One word may be spelled otherwise, as `St` for `Street`, if the whole adds several."""
    own, added = part - whole, whole - part
    if len(own) == 1 and len(added) > 2:
        return min(own)[0] in {word[0] for word in added}
    return part < whole
