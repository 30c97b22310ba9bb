"""Training examples: a lesson's pairs, in the contexts that the prior so far gives them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare.features import LEVELS, Whole
from shoal.engine.scmr.compare.lexicon import shared_lexicon
from shoal.engine.scmr.constants import LEAST_VOUCHER, ROUNDS, VOUCHER_SHARE
from shoal.engine.scmr.learn.prior import Prior
from shoal.engine.scmr.learn.sample import NAMED, Sample
from shoal.engine.scmr.learn.survey import Survey, sigmoid
from shoal.engine.scmr.state import Floats, State, new_state
from training.entities.harvest import Lesson
from training.entities.worlds import World

Indexes = NDArray[np.integer]

_BEATEN = 0.15  # the weight of a false pair that placing would not have chosen
_FEW = 60  # true pairs: a smaller problem counts for less than a whole one
_TINY = 20  # records
_CONTRAST = 0.006  # the weight of one, where a whole problem's true pairs have about 1
_KEPT = 3000  # pairs of a whole problem, if all were misjudged


class Examples(NamedTuple):
    whole: Floats  # by pair
    truth: Floats
    weight: Floats
    offset: Floats
    head: Indexes  # 0 for `odds`, and 1 for `vouched`
    set: Indexes  # into `sets`
    field_counts: Indexes
    fields: Floats  # by paired field
    level: Indexes  # into `levels`
    sets: Floats
    levels: Floats


def join(parts: list[Examples]) -> Examples:
    sets = levels = 0
    for at, part in enumerate(parts):
        parts[at] = part._replace(set=part.set + sets, level=part.level + levels)
        sets, levels = sets + len(part.sets), levels + len(part.levels)
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def fields_of(firsts: Indexes, counts: Indexes) -> Indexes:
    return np.arange(counts.sum()) + np.repeat(firsts - np.cumsum(counts) + counts, counts)


@cache
def _state() -> State:
    return new_state(0, shared_lexicon())


def _cleanness(lesson: Lesson) -> float:
    """Where true pairs often have other words or numbers, those tell no neighbours apart."""
    pairs = lesson.candidates.pairs[lesson.are_one]
    is_reworded = (pairs["whole"][:, Whole.MORE_NEAR_WORDS] < 0.8).sum()
    return float(1 - is_reworded / (len(pairs) + 5)) ** 4


def _missed(lesson: Lesson) -> Floats:
    """The weight of each pair, if true. A few records cannot show that a source rewords things, and
    a wrong match among them is glaring, so there the prior is to wait for more."""
    found = lesson.candidates.pairs["whole"][:, Whole.MORE_NEAR_WORDS]
    is_tiny = len(lesson.candidates.slots) < _TINY
    return lesson.missed * found ** (2 * is_tiny)


def examples_of(lesson: Lesson, prior: Prior, rounds: int, rng: np.random.Generator) -> Examples:
    """Mostly the pairs that the prior finds hard, with weights that make up for the others."""
    s, parts, odds = _state(), [], None
    prior.install(s)
    is_candidate, truth = lesson.candidates.pairs["rank"] != NAMED, lesson.are_one
    scale = 1 / (truth.sum() + 0.03 * len(truth) + _FEW)
    usual = (
        scale
        * is_candidate
        * np.where(truth, _missed(lesson), np.where(lesson.are_beaten, _BEATEN, 1))
    )
    contrast = _CONTRAST * _cleanness(lesson)
    for round in range(rounds + 1):
        prior.adopt(s, survey := lesson.surveyor.survey(odds))
        odds, share = lesson.candidates.odds(s), 1 if round == ROUNDS else 0.4
        weights = share * usual
        parts.append(_choose(lesson.candidates, survey, truth, odds, 0 * odds, weights, 0, rng))
        truth_of, contrasted = lesson.contrasts_are_one, lesson.contrasts.verdicts(s)[:, 0]
        weights = np.full(len(truth_of), share * contrast)
        parts.append(
            _choose(lesson.contrasts, survey, truth_of, contrasted, 0 * contrasted, weights, 0, rng)
        )
    voucher, vouched = odds[lesson.vouchers], lesson.mates.verdicts(s)[:, 1]
    weights = 2 * scale * sigmoid(voucher - LEAST_VOUCHER) * ~lesson.are_beaten[lesson.vouchers]
    offset = VOUCHER_SHARE * voucher
    truth = truth[lesson.vouchers]
    # A wrong member costs a whole group, so only a lean beyond the usual one carries over to it.
    weights *= np.where(truth, max(lesson.missed / World.missed, 1), 1)
    return join([*parts, _choose(lesson.mates, survey, truth, vouched, offset, weights, 1, rng)])


def _choose(
    sample: Sample,
    survey: Survey,
    truth: NDArray[np.bool_],
    odds: Floats,
    offset: Floats,
    weights: Floats,
    head: int,
    rng: np.random.Generator,
) -> Examples:
    error = np.abs(truth - sigmoid(odds + offset))
    chance = np.minimum(_KEPT * weights * np.minimum(error + 0.015, 0.3), 1)
    kept = np.flatnonzero(rng.random(len(chance)) < chance)
    pairs = sample.pairs[kept]
    counts = pairs["end"] - pairs["first"]
    fields = sample.fields[fields_of(pairs["first"], counts)]
    places = np.repeat(pairs["across"], counts) * survey.fields.shape[1] + fields["place"]
    used, level = np.unique(places * LEVELS + fields["level"], return_inverse=True)
    return Examples(
        pairs["whole"].astype(np.float16),
        truth[kept].astype(np.float32),
        (weights[kept] / chance[kept]).astype(np.float32),
        offset[kept],
        np.full(len(kept), head, np.int32),
        pairs["across"],
        counts,
        fields["features"].astype(np.float16),
        level.astype(np.int32),
        survey.whole,
        survey.fields.reshape(-1, survey.fields.shape[-1])[used].astype(np.float16),
    )
