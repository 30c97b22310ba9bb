"""Pairs that differ in one respect: near neighbours, and one thing before and after a change.

No figures of a set show twins, variants or moves where they are rare. So such pairs are put into a
problem after it has been surveyed, and the prior learns to decide them by what their fields mean.
"""

from collections.abc import Iterator
from copy import deepcopy

from training.entities.language import digits, word
from training.entities.worlds import Fields, Style, World

_TRIES = 40  # for each pair of neighbours
_DATE_FIELDS = {"born", "year", "month", "day"}


def _neighbours(world: World, write: Style) -> tuple[Fields, Fields] | None:
    rng, family = world.rng, world.family()
    for _ in range(_TRIES):
        family = family if len(family) > 1 else world.family()
    if len(family) < 2:
        return None
    # Both are written with the same luck, so that only the things differ.
    first, luck = rng.randrange(len(family) - 1), rng.getstate()
    left = write(family[first])
    rng.setstate(luck)
    right = write(family[first + 1])
    told = next((name for name in world.telling if left.get(name) != right.get(name)), None)
    if not (told and left.get(told) and right.get(told)):
        return None
    sameness = rng.choice((1, 1, 0.6))
    for name in right:
        is_free = name not in world.telling or (name in _DATE_FIELDS and told not in _DATE_FIELDS)
        if is_free and rng.random() < sameness:
            right[name] = left.get(name, "")
    return left, right


def contrasts(
    world: World, ours: list[Style], theirs: list[Style], count: int
) -> Iterator[tuple[Fields, Fields, bool]]:
    """Each pair, and whether it is one thing. `theirs` may have other fields than `ours`."""
    rng, kept = world.rng, (*world.telling, "price")
    for _ in range(count if world.telling else 0):
        write, rewrite, are_one = rng.choice(ours), rng.choice(theirs), rng.random() < 0.35
        thing = rng.choice(world.family())
        if are_one:
            luck, left = rng.getstate(), write(deepcopy(thing))
            changed = world.changed(thing)
            if rng.random() < 0.5:
                rng.setstate(luck)
            pair = left, rewrite(changed)
        elif rng.random() < (0.25 if ours is theirs else 0.7) and (twin := world.twin(thing)):
            luck, left = rng.getstate(), write(thing)
            rng.setstate(luck)
            pair = left, rewrite(twin)
        elif not (pair := _neighbours(world, write)):
            continue
        # Gaps fall alike in both sorts of pair, or they would tell which sort it is.
        for name in [n for n in pair[0] if n not in kept and rng.random() < 0.15]:
            for side in rng.choice((pair, pair, pair[:1], pair[1:])):
                side[name] = ""
        if rng.random() < 0.15:
            rng.choice(pair)["extra"] = rng.choice((digits(rng, 1), word(rng)))
        yield *pair, are_one
