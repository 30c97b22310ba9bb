"""Finds the few records worth comparing with one.

A record joins the blocks of its weightiest words, by rarity and by the entropy weight of their
field. A full block takes no more records: it is split by a word of another field. A search reads
more blocks than a record joins, and both levels of a full one, so it finds old and new records
alike. Blocks are bounded, so the work for a record is too.
"""

import numpy as np

from shoal.engine.jit import lean_loop
from shoal.engine.scmr.compare.profiles import (
    COLUMN,
    FIELD_COUNT,
    HEAD,
    SCOPE,
    SOURCE,
    SPELLING,
    may_hold,
    next_field,
    numbers_at,
    word_bucket,
    words_at,
)
from shoal.engine.scmr.compare.similarity import damping, rarity, top_rarity
from shoal.engine.scmr.compare.tokens import DIGITS, HINT, PREFIX, word_type
from shoal.engine.scmr.constants import (
    BLOCK_SIZE,
    CANDIDATES,
    FROM_ONE_ENTITY,
    FULL_BLOCK_VOTE,
    JOINED_PAIRS,
    LEAST_SOLID_VOTE,
    LEAST_SOLID_WORDS,
    LEAST_VOTE,
    MAX_KEYS,
    PAIRED_WORDS,
    SEARCHED_WORDS,
    SOLID_CANDIDATES,
)
from shoal.engine.scmr.state import MAX_OPTIONS, Ints, State, Structs
from shoal.engine.scmr.store import multimap, runs
from shoal.engine.scmr.store.multimap import mix


@lean_loop
def _rank_words(s: State, start: int, fewest: int) -> int:
    """Puts the key of the whole record in `keys`, then those of its weightiest words.

    Words held by under `fewest` records are passed over.
    """
    arena, keys, top = s.arena, s.work[0].keys, top_rarity(s)
    field, count, whole = start + HEAD, 1, 0
    for position in range(arena[start + FIELD_COUNT]):
        scale = s.columns[arena[field + COLUMN]].entropy * damping(s, field)
        whole += mix(arena[field + SPELLING])
        for cell in range(words_at(arena, field), numbers_at(arena, field), 2):
            word, type = arena[cell], word_type(arena[cell + 1])
            weight = (
                scale * rarity(s.counts, top, word_bucket(word)) * (0.8 if type >= HINT else 1.0)
            )
            if s.counts[word_bucket(word)] < fewest:
                continue
            if count > SEARCHED_WORDS and weight <= keys[SEARCHED_WORDS].weight:
                continue
            key, at = word ^ arena[start + SCOPE], 1
            while at < count and keys[at].key != key:
                at += 1
            if at < count:
                continue
            at, count = min(count, SEARCHED_WORDS), min(count, SEARCHED_WORDS) + 1
            while at > 1 and keys[at - 1].weight < weight:
                keys[at] = keys[at - 1]
                at -= 1
            keys[at].key, keys[at].weight = key, weight
            keys[at].field = position if type != PREFIX and type != HINT else -1
            keys[at].word = word if type <= DIGITS else 0
        field = next_field(arena, field)
    keys[0].key, keys[0].weight = mix(whole) ^ arena[start + SCOPE], top
    keys[0].field, keys[0].word = -1, 0
    return count if arena[start + FIELD_COUNT] else 0


@lean_loop
def _measure(s: State, first: int, end: int) -> None:
    keys, saved = s.work[0].keys[first:end], s.saved_blocks
    for key in keys:  # loops of their own, so that the cache misses overlap
        key.unsaved = s.blocks[multimap.home(s.blocks, key.key)] != 0
        key.first = runs.neighbours_start(saved, key.key)
    for key in keys:
        key.end = saved[key.first]
    for key in keys:
        if key.unsaved:
            at, size = multimap.seek(s.blocks, key.key), 0
            while multimap.slot_at(s.blocks, at + size, key.key) >= 0:
                size += 1
            key.unsaved = size
        key.first, key.end = runs.span(saved, key.key)
        key.size = key.unsaved
        for at in range(key.first, key.end):
            key.size += runs.slot_at(saved, at) >= 0


@lean_loop
def find_keys(s: State, start: int, fewest: int) -> tuple[int, int]:
    """Fills `keys`, and returns where those of single words end, and where those of pairs do."""
    keys, full = s.work[0].keys, s.work[0].crowded
    count = singles = _rank_words(s, start, fewest)
    _measure(s, 0, singles)
    crowded = 0
    for i in range(singles):
        if keys[i].size >= BLOCK_SIZE and keys[i].field >= 0 and crowded < PAIRED_WORDS:
            full[crowded] = i
            crowded += 1
    for same_field in range(2):  # words of two fields divide a block better than two of one
        for total in range(1, 2 * crowded - 2):
            for i in range(max(0, total - crowded + 1), (total + 1) // 2):
                a, b = keys[full[i]], keys[full[total - i]]
                if (a.field == b.field) == same_field:
                    pair = keys[count]
                    pair.key = mix(min(a.key, b.key) << 31 | max(a.key, b.key))
                    pair.weight, pair.word = (a.weight + b.weight) / 2, 0
                    pair.field = 1 << i | 1 << total - i
                    count += 1
    _measure(s, singles, count)
    return singles, count


@lean_loop
def join_blocks(s: State, slot: int, joined: Ints) -> None:
    """Adds a record to its blocks, and writes their keys to `joined`, ended by -1."""
    singles, count = find_keys(s, s.profiles[slot].start, 0)
    size = once = twice = 0
    for key in s.work[0].keys[
        singles:count
    ]:  # no word is in more than two pairs, as it may be a typo
        if key.size < BLOCK_SIZE and size < JOINED_PAIRS and not key.field & twice:
            once, twice = once | key.field, twice | once & key.field
            joined[size] = key.key
            size += 1
    for key in s.work[0].keys[:singles]:
        if key.size >= BLOCK_SIZE:
            s.totals[0].capped_blocks += 1
        elif size < MAX_KEYS:
            joined[size] = key.key
            size += 1
    for i in range(MAX_KEYS):
        if i < size:
            multimap.add(s.blocks, joined[i], slot)
        else:
            joined[i] = -1
    s.work[0].blocks += size


@lean_loop
def leave_blocks(s: State, slot: int, joined: Ints) -> None:
    runs.forget(s.saved_blocks, slot)
    for key in joined:
        if key >= 0:
            s.work[0].blocks -= multimap.remove(s.blocks, key, slot)


@lean_loop
def _shortlist(best: Structs, size: int, slot: int, score: float) -> int:
    at = min(size, MAX_OPTIONS)
    while at and (best[at - 1].score, slot) < (np.float32(score), best[at - 1].slot):
        best[at] = best[at - 1]
        at -= 1
    best[at].slot, best[at].score = slot, score
    return min(size + 1, MAX_OPTIONS)


@lean_loop
def _vote(s: State, count: int, own: int, source: int) -> int:
    """Ranks the records in the blocks of `keys` by the weight of those that they are in."""
    tally, used, size, most, chance = s.work[0].votes, s.work[0].voted, 0, 0.0, 0.0
    for key in s.work[0].keys[:count]:
        first = multimap.seek(s.blocks, key.key) if key.unsaved else 0
        weight = key.weight * (FULL_BLOCK_VOTE if key.size >= BLOCK_SIZE else 1.0)
        if key.size >= BLOCK_SIZE and own >= 0:  # to share one full block means nothing
            chance = max(chance, 1.01 * weight)
        for at in range(-key.unsaved, key.end - key.first):
            if at < 0:
                slot = s.blocks[first + key.unsaved + at] & multimap.KEY_MASK
            else:
                slot = runs.slot_at(s.saved_blocks, key.first + at) + 1
            if slot == own + 1 or not slot:
                continue
            cell = slot * 40503 >> 4 & len(tally) - 1
            while tally[cell].slot and tally[cell].slot != slot:
                cell = cell + 1 & len(tally) - 1
            used[size] = cell
            size += tally[cell].slot == 0
            tally[cell].slot = slot
            tally[cell].score += weight
            most = max(most, tally[cell].score)
    listed = 0
    for i in range(size):
        vote = tally[used[i]]
        if vote.score >= max(LEAST_VOTE * most, chance) and not (
            s.sources[source].unique and s.records[vote.slot - 1].source == source
        ):
            listed = _shortlist(s.work[0].shortlist, listed, vote.slot - 1, vote.score)
        vote.slot, vote.score = 0, 0
    return listed


@lean_loop
def _worth_reading(s: State, slot: int, vote: float, singles: int) -> bool:
    """Whether a solidified record may hold enough of the words in `keys`."""
    held = total = 0.0
    for key in s.work[0].keys[:singles]:
        if key.word:
            held, total = (
                held + key.weight * may_hold(s, slot, key.word),
                total + key.weight,
            )
    one_block = vote < 1.2 * s.work[0].keys[1].weight
    return bool(held >= LEAST_SOLID_WORDS[int(one_block)] * total)


@lean_loop
def mates_among(s: State, candidates: Structs, entity: int) -> int:
    mates = 0
    for candidate in candidates:
        mates += s.records[candidate.slot].entity - 1 == entity
    return mates


@lean_loop
def find_candidates(s: State, start: int, slot: int, own: int) -> int:
    """Fills `candidates`, most votes first. Where large entities or the record's `own` take their
    places, others are added."""
    singles, count = find_keys(s, start, 1 + (slot >= 0))
    w = s.work[0]
    size = solid = weighed = 0
    for voted in w.shortlist[: _vote(s, count, slot, s.arena[start + SOURCE])]:
        entity = s.records[voted.slot].entity - 1
        is_new = entity != own and mates_among(s, w.candidates[:size], entity) < FROM_ONE_ENTITY
        if entity < 0:  # displaced, and about to be placed itself
            continue
        if size >= CANDIDATES and (not is_new or 2 * weighed >= CANDIDATES):
            continue
        if s.entities[entity].solid:
            weak = size > 0 and voted.score < LEAST_SOLID_VOTE * w.candidates[0].score
            if (
                weak
                or not is_new
                or solid == SOLID_CANDIDATES
                or not _worth_reading(s, voted.slot, voted.score, singles)
            ):
                continue
            solid += 1
        w.candidates[size] = voted
        size, weighed = size + 1, weighed + is_new
    return size
