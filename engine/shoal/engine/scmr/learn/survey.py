"""What a sample shows of each field and of the whole set: the figures that the prior reads.

Pairs within a source and across sources are surveyed apart. The first survey knows no verdicts.
Each later one weighs the pairs by the verdicts that the one before it led to.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare.features import EQUAL, LEVELS, PARTLY, Field, Whole
from shoal.engine.scmr.compare.network import SIMILARITY_BINS
from shoal.engine.scmr.constants import SAMPLED_CANDIDATES
from shoal.engine.scmr.learn.sample import NAMED, Sample
from shoal.engine.scmr.state import EMBEDDING, PHONE, TEXT, State, Structs

Table = NDArray[np.floating]

# The shares of the levels of agreement, until a field shows its own
_IN_MATCHES = np.array([0.04, 0.04, 0.04, 0.06, 0.1, 0.72])
_BY_CHANCE = np.array([0.7, 0.2, 0.05, 0.03, 0.01, 0.01])
_EVENLY = np.full(LEVELS, 1 / LEVELS)
_FIRST_MATCH_RATE = 0.3  # for a record
_TRAITS = [
    Field.LENGTH,
    Field.MORE_HOLDERS,
    Field.LESS_HOLDERS,
    Field.MEASURED,
    Field.NUMBER_DIFFERS,
    Field.GIVEN_NAME_CLASH,
    Field.NEAR_IN_UNITS,
    Field.NEAR_IN_SPREAD,
]
_ODDS_STEPS = np.array([-4, -2, 0, 2, 4, 6])
_BINS = np.arange(SIMILARITY_BINS)
_SMOOTH = np.exp(-0.5 * (_BINS[:, None] - _BINS) ** 2)


class Survey(NamedTuple):
    """Each table's first axis is that of `WITHIN` and `ACROSS`."""

    whole: Table
    fields: Table  # by place and level
    in_matches: Table  # these four pass to the context as they are
    by_chance: Table
    match_rate: Table
    nearest: Table


def sigmoid(odds: Table) -> Table:
    chances: Table = 1 / (1 + np.exp(-np.clip(odds, -30, 30)))
    return chances


class Surveyor:
    """Holds what needs no verdicts. `columns` has the row of each place's field."""

    def __init__(self, s: State, sample: Sample, columns: Structs) -> None:
        pairs, fields, self._places = sample.pairs, sample.fields, len(columns)
        self._size, self._records = max(len(sample.slots), 1), int(s.totals["records"][0]) + 1
        self._across, self._alike = pairs["across"], pairs["whole"][:, Whole.SIMILARITY]
        self._used = (pairs["rank"] >= 0) & (pairs["rank"] < SAMPLED_CANDIDATES)
        self._pair_of = np.repeat(np.arange(len(pairs)), pairs["end"] - pairs["first"])
        self._cell = (self._across[self._pair_of] * len(columns) + fields["place"]) * LEVELS
        self._cell += fields["level"]
        record = np.cumsum(np.diff(pairs["left"], prepend=-1) != 0) - 1
        self._record = self._across * self._size + record
        self._source = np.tile(s.records["source"][sample.slots], 2)
        self._source[self._record] = s.records["source"][pairs["left"]]
        theirs = s.records["source"][pairs["right"]]
        # A record has one place for each unique source, and any number for the others.
        own_place = ~np.arange(len(pairs))
        places = np.where(s.sources["unique"][theirs], record << 16 | theirs, own_place)
        self._place = np.unique(places, return_inverse=True)[1]
        self._describe_fields(sample, columns)
        self._describe_whole(sample, len(np.unique(self._source)))

    def _count(self, weights: Table | NDArray[np.bool_]) -> Table:
        cells = 2 * self._places * LEVELS
        return np.bincount(self._cell, weights, cells).reshape(2, -1, LEVELS).astype(np.float64)

    def _best(self, scores: Table, least: float) -> Table:
        """Of each record."""
        best = np.full(2 * self._size, least, np.float32)
        np.maximum.at(best, self._record[self._used], scores[self._used])
        return best.reshape(2, -1)

    def _mean(self, values: Table, weights: Table) -> Table:
        sums, totals = (np.bincount(self._across, w, 2) for w in (values * weights, weights))
        return sums / (totals + 1)

    def _describe_fields(self, sample: Sample, columns: Structs) -> None:
        pairs, fields, pair_of = sample.pairs, sample.fields, self._pair_of
        present = pairs["whole"][:, Whole.PRESENT_SIMILARITY]
        self._close = self._used * np.clip((present - 0.4) / 0.4, 0, 1) ** 2
        differs = fields["level"] < PARTLY
        other_differences = np.bincount(pair_of, differs, len(pairs))[pair_of] - differs
        used, close = self._used[pair_of], self._close[pair_of]
        is_telling = (pairs["whole"][:, Whole.SURPRISE] > 0)[pair_of]
        by_chance = self._count((pairs["rank"] == NAMED)[pair_of]).sum(axis=0, keepdims=True)
        self._by_chance = _shares(np.repeat(by_chance, 2, axis=0), _BY_CHANCE, 1)
        self._neighbours, close_count = self._count(used), self._count(close)
        rows = self._neighbours.sum(axis=2, keepdims=True)
        kinds = np.where(columns["kind"] == EMBEDDING, TEXT, columns["kind"])
        self._of_fields = [
            np.eye(LEVELS),
            (kinds[:, None] == np.arange(PHONE + 1))[:, None],
            np.stack((columns["weight"], 4 * columns["entropy"] - 3), axis=1)[:, None, :],
            (rows / (np.bincount(self._across, self._used, 2)[:, None, None] + 1))[..., None],
            *(
                (
                    self._count(used * fields["features"][:, trait]).sum(2, keepdims=True)
                    / (rows + 1)
                )[..., None]
                for trait in _TRAITS
            ),
            _outline(self._by_chance),
            _outline(_shares(close_count, _EVENLY, 2), close_count),
            _outline(
                _shares(
                    alone := self._count(used * is_telling * (other_differences == 0)), _EVENLY, 2
                ),
                alone,
            ),
            (self._count(close * np.minimum(other_differences, 3)) / (close_count + 2))[..., None],
        ]

    def _describe_whole(self, sample: Sample, sources: int) -> None:
        whole, used = sample.pairs["whole"], self._used.astype(np.float32)
        nearest = np.minimum(self._best(self._alike, 0) * (SIMILARITY_BINS - 1) + 0.5, _BINS[-1])
        counts = np.array([np.bincount(row.astype(int), minlength=len(_BINS)) for row in nearest])
        above = (counts[:, ::-1].cumsum(axis=1)[:, ::-1] - counts / 2) / self._size
        here = np.log((counts @ _SMOOTH / _SMOOTH.sum(axis=0) + 1) / (self._size / 20 + 1)) / 2
        self._nearest = np.stack((np.sqrt(above), here, here[:, np.maximum(_BINS - 3, 0)]), axis=2)
        is_first = used * (sample.pairs["rank"] == 0)
        self._of_whole = [
            np.arange(2),
            np.full(2, min(np.log(self._records), 10.5) / 5 - 1),
            np.full(2, np.log(max(sources, 1)) / 2),
            np.sqrt(np.bincount(self._across, used, 2) / self._size),
            *self._nearest[:, 4::3, 0].T,
            *(
                self._mean(whole[:, feature], is_first)
                for feature in (
                    Whole.UNIQUE_SOURCES,
                    Whole.PAIRED_FIELDS,
                    Whole.LESS_LENGTH,
                    Whole.LESS_OVER_FIRST,
                    Whole.LESS_OVER_SECOND,
                    Whole.LESS_OVER_LAST,
                )
            ),
        ]

    def matches(self, odds: Table) -> Table:
        """The chance of each pair, once a better one has taken the place in a unique source."""
        best = np.full(len(odds), -np.inf, np.float32)
        np.maximum.at(best, self._place[self._used], odds[self._used])
        return sigmoid(odds) * (self._used & (odds >= best[self._place]))

    def survey(self, odds: Table | None) -> Survey:
        judged = odds is not None
        odds = np.full(len(self._used), -np.inf, np.float32) if odds is None else odds
        matches = self.matches(odds) * judged
        in_matches = self._count(matches[self._pair_of])
        shares = _shares(in_matches, _IN_MATCHES, 4)
        of_fields = [
            *self._of_fields,
            _outline(shares, in_matches),
            _outline(_shares(np.maximum(self._neighbours - in_matches, 0), _EVENLY, 2)),
        ]
        shape = 2, self._places, LEVELS
        fields = [np.broadcast_to(table, (*shape, table.shape[-1])) for table in of_fields]

        best = self._best(odds, -np.inf)
        rate = np.bincount(self._across, matches, 2) / self._size
        sources = self._source.reshape(2, -1)
        of_sources = [
            np.bincount(source, chances) / (np.bincount(source) + 5)
            for source, chances in zip(sources, sigmoid(best), strict=True)
        ]
        whole = [
            *self._of_whole,
            np.full(2, judged),
            *np.sqrt((best[:, :, None] > _ODDS_STEPS).mean(axis=1)).T,
            np.sqrt(rate),
            np.log(rate + 0.003) / 3,
            np.sqrt(rate[::-1]),
            [share.max(initial=0) for share in of_sources],
            self._mean(self._alike, matches),
            self._mean(self._alike**2, matches),
        ]
        rate = (rate * self._size + _FIRST_MATCH_RATE) / (self._size + 1)
        match_rate = np.log((rate if judged else np.full(2, _FIRST_MATCH_RATE)) / self._records)
        return Survey(
            np.array(whole, np.float32).T,
            np.concatenate(fields, axis=3, dtype=np.float32),
            np.log(shares),
            np.log(self._by_chance),
            match_rate,
            self._nearest,
        )


def _shares(counts: Table, usual: Table, pairs: float) -> Table:
    """Of the levels, as if so many more pairs had the usual ones."""
    shares: Table = (counts + pairs * usual) / (counts.sum(axis=2, keepdims=True) + pairs)
    return shares


def _outline(shares: Table, counts: Table | None = None) -> Table:
    """For each level: its own share, those of agreement, and how many pairs they rest on."""
    figures = [
        np.log(shares) / 3,
        np.sqrt(shares[:, :, EQUAL:]),
        np.sqrt(shares[:, :, :PARTLY].sum(axis=2, keepdims=True)),
    ]
    if counts is not None:
        figures.append(np.log1p(counts.sum(axis=2, keepdims=True)) / 4)
    return np.stack(np.broadcast_arrays(*figures), axis=3)
