"""How two runs of symbols in the arena are related."""

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare.profiles import SYMBOL_SHIFT
from shoal.engine.scmr.state import Ints, Struct

LONGEST_SPELLING = 48  # within the bits of one integer


@lean_inline
def symbol(arena: Ints, at: int) -> int:
    return int(arena[at] >> SYMBOL_SHIFT)


@lean_loop
def slips(w: Struct, arena: Ints, a: int, a_length: int, b: int, b_length: int) -> int:
    """Insertions, deletions, changes and swaps of neighbours, by Hyyrö's bit-parallel method."""
    for i in range(a_length):
        w.symbol_masks[symbol(arena, a + i)] |= 1 << i
    up, down, diagonal, before, distance = -1, 0, 0, 0, a_length
    for j in range(b_length):
        same = w.symbol_masks[symbol(arena, b + j)]
        diagonal = (~diagonal & same) << 1 & before | ((same & up) + up ^ up) | same | down
        more, less = down | ~(diagonal | up), diagonal & up
        distance += (more >> a_length - 1 & 1) - (less >> a_length - 1 & 1)
        more = more << 1 | 1
        up, down, before = less << 1 | ~(diagonal | more), more & diagonal, same
    for i in range(a_length):
        w.symbol_masks[symbol(arena, a + i)] = 0
    return distance


@lean_inline
def starts_alike(arena: Ints, a: int, b: int, length: int) -> bool:
    i = 0
    while i < length and symbol(arena, a + i) == symbol(arena, b + i):
        i += 1
    return i == length


@lean_inline
def abbreviates(arena: Ints, short: Struct, long: Struct) -> bool:
    """As `srvcs` does `services`: the same initial, and the rest in order."""
    if symbol(arena, short.at) != symbol(arena, long.at):
        return False
    met = 0
    for at in range(long.at, long.at + long.length):
        met += met < short.length and symbol(arena, at) == symbol(arena, short.at + met)
    return bool(met == short.length)
