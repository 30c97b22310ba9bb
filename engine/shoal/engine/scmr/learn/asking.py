"""Chooses the pairs on which an answer would help most.

An answer helps twice: it may put its own two records right, and it teaches about pairs like them.
Each chosen pair is taken as answered before the next is, so that they differ.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr import constants
from shoal.engine.scmr.assign.rulings import Rulings
from shoal.engine.scmr.learn import teaching
from shoal.engine.scmr.learn.sample import Slots, gather, scattered
from shoal.engine.scmr.learn.survey import Table, sigmoid
from shoal.engine.scmr.state import Floats, State
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.threads import one_thread

_REPEATED = 0.1  # of a pair's worth is left for each time that its entities were asked about


class Stakes(NamedTuple):
    are_together: NDArray[np.bool_]
    outlook: Table  # log-odds: how much better than the pair its entities' centres match
    own: Table  # the pairs of records that an answer could put right
    like: Table  # and those that it stands for, among the pairs that learn from another answer


class Worth:
    def __init__(
        self, belief: teaching.Belief, terms: Floats, odds: Floats, stakes: Stakes
    ) -> None:
        self._terms = terms = belief.project(terms)
        self._leverage = terms @ np.linalg.inv(belief.precision).astype(np.float32)
        spread = np.sqrt(constants.OVERSURE**2 + np.pi / 8 * self._variances)
        taught = odds + terms @ belief.mean
        chances, as_groups = sigmoid(taught / spread), sigmoid((taught + stakes.outlook) / spread)
        self._doubts = chances * (1 - chances)
        wrong = np.where(stakes.are_together, 1 - as_groups, as_groups)
        self._direct = stakes.own * (wrong - constants.WRONG_ANSWERS)  # a slip is obeyed too
        weighted = terms * np.sqrt(self._doubts * stakes.like, dtype=np.float32)[:, None]
        self._pull = self._leverage @ (weighted.T @ weighted)

    @property
    def _variances(self) -> Table:
        variances: Table = np.einsum("ij,ij->i", self._leverage, self._terms)
        return variances

    @property
    def _news(self) -> Table:
        return self._doubts / (1 + self._doubts * self._variances)

    def of_each(self) -> Table:
        """With the variance that each answer would take from the pairs in doubt."""
        taught: Table = self._news * np.einsum("ij,ij->i", self._pull, self._leverage)
        return taught + self._direct

    def take_as_answered(self, at: int) -> None:
        shared = (self._news[at] * (self._leverage @ self._terms[at])).astype(np.float32)
        self._pull -= np.outer(shared, self._pull[at])
        self._leverage -= np.outer(shared, self._leverage[at])


@one_thread()
def best_questions(memory: Memory, rulings: Rulings, limit: int) -> list[tuple[int, int]]:
    s, window = memory.s, memory.window_slots()
    if len(window) < constants.SAMPLE:  # as when a window of time has emptied
        window = np.flatnonzero(s.records["entity"])
    if not len(window) or limit <= 0:
        return []
    slots = _records_to_ask_of(s, window, rulings.count)
    # Nearest neighbours are alike even where an entity holds two things, so its centre is added.
    centres = s.entities["center"][s.records["entity"][slots] - 1].astype(np.int64)
    sample = gather(memory, slots, constants.ASKED_CANDIDATES, centres[:, None])
    ends = np.column_stack((sample.pairs["left"], sample.pairs["right"])).astype(np.int64)
    pairs = teaching.pairs_of(s, sample)
    ruled = teaching.ruled_pairs(memory, rulings)
    belief = teaching.believe(teaching.all_answers(memory, rulings, ruled), pairs)
    entities, is_open = s.records["entity"][ends], _are_open(s, rulings, ends)
    stakes = _stakes(memory, ends, pairs.odds, len(window) / len(slots))
    worth = Worth(belief, pairs.terms, pairs.odds - s.lesson["threshold"], stakes)
    chosen: list[tuple[int, int]] = []
    repeats = _times_among(entities, s.records["entity"][ruled[:, :2]])
    while len(chosen) < limit and is_open.any():
        at = int(np.argmax(np.where(is_open, _discounted(worth.of_each(), repeats), -np.inf)))
        chosen.append((int(ends[at, 0]), int(ends[at, 1])))
        worth.take_as_answered(at)
        is_open &= ~np.isin(ends, ends[at]).all(axis=1)
        repeats += np.isin(entities, entities[at]).sum(axis=1)
    return chosen


def _times_among(entities: Slots, ruled: Slots) -> Table:
    """How often each pair of entities has been ruled on, by any of their records."""
    times = Counter(map(frozenset, ruled.tolist()))
    return np.array([times[frozenset(pair)] for pair in entities.tolist()], np.float64)


def _discounted(worth: Table, repeats: Table) -> Table:
    return np.minimum(worth, worth * _REPEATED**repeats)


def _records_to_ask_of(s: State, window: Slots, turn: int) -> Slots:
    """A sample, which answers move on; and what is rare in any sample: the closest calls, and the
    largest entities."""
    window = np.roll(scattered(window), -turn * constants.SAMPLE)
    entities, firsts = np.unique(s.records["entity"][window] - 1, return_index=True)
    largest = firsts[np.argsort(-s.entities["size"][entities], kind="stable")[: constants.LARGEST]]
    closest = np.argsort(s.records["margin"][window], kind="stable")[: constants.CLOSEST_CALLS]
    return np.unique(np.concatenate((window[: constants.SAMPLE], window[closest], window[largest])))


def _are_open(s: State, rulings: Rulings, ends: Slots) -> NDArray[np.bool_]:
    """Whether neither a ruling nor a setting has the answer."""
    ours, theirs = s.agreed[ends[:, 0]], s.agreed[ends[:, 1]]
    disagree = ((ours != theirs) & (ours != 0) & (theirs != 0)).any(axis=1)
    is_open: NDArray[np.bool_] = ~disagree & ~np.array(rulings.settled(ends.tolist()), np.bool_)
    return is_open


def _stakes(memory: Memory, ends: Slots, odds: Floats, reach: float) -> Stakes:
    s, entities = memory.s, memory.s.records["entity"][ends]
    sizes, together = s.entities["size"][entities - 1], entities[:, 0] == entities[:, 1]
    own = np.where(
        together, (sizes[:, 0] - 1) * (1 + constants.FUSED_SHARE * sizes[:, 0]), sizes.prod(axis=1)
    )
    # Two large entities nearly always have a pair that is alike, so their centres speak for them.
    groups = ~together & (sizes.max(axis=1) > 1)
    centres = s.entities["center"][entities[groups] - 1].astype(np.int64)
    centres, back = np.unique(centres, axis=0, return_inverse=True)
    between = gather(memory, centres[:, 0].copy(), 0, centres[:, 1:].copy()).verdicts(s)[back, 0]
    outlook = np.zeros(len(ends))
    outlook[groups] = between - odds[groups]
    return Stakes(together, outlook, own, reach * np.sqrt(sizes.max(axis=1)))
