"""Learns a correction of the prior from the decisions, by Bayesian logistic regression.

It starts afresh at each fit, from the ruled records that are alive, so it keeps nothing of a
deleted one. The sample anchors it: its pairs count a little for the prior's own verdicts, so that
answers which all go one way move only the pairs that are like them.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.scmr import constants
from shoal.engine.scmr.assign.rulings import Examples, Rulings
from shoal.engine.scmr.compare import lesson
from shoal.engine.scmr.compare.features import LEVELS
from shoal.engine.scmr.learn.fields import by_place
from shoal.engine.scmr.learn.sample import Sample, Slots, gather, scattered
from shoal.engine.scmr.learn.survey import Table, sigmoid
from shoal.engine.scmr.state import Floats, State
from shoal.engine.scmr.store.memory import Memory

_SHARED_BYTES = 800_000  # of examples, so that they fit one message
_TERMS = 250  # the most varied are kept, which bounds the work for wide records
_STEPS, _TRUSTING_STEPS = 20, 4
_LONGEST_STEP, _SETTLED = 3.0, 0.05  # log-odds


class Pairs(NamedTuple):
    terms: Floats
    odds: Floats  # the prior's


class Answers(NamedTuple):
    pairs: Pairs
    are_one: Slots
    weights: Table


class Belief(NamedTuple):
    """Of the weights of some terms, which are centred and scaled to have a unit prior."""

    kept: Slots
    centre: Table
    scales: Table
    mean: Table
    precision: Table

    def project(self, terms: Floats) -> Table:
        return (terms[:, self.kept] - self.centre) * self.scales


def install(s: State, weights: Floats) -> None:
    s.lesson["weights"], s.lesson["is_taught"] = 0, weights.any()
    s.lesson["weights"][0, : len(weights)] = weights


def teach(memory: Memory, rulings: Rulings, sample: Sample) -> None:
    weights, ruled = np.zeros(lesson.MOST_WEIGHTS, np.float32), ruled_pairs(memory, rulings)
    if len(ruled) or any(examples.are_one for examples in rulings.elsewhere.values()):
        belief = believe(all_answers(memory, rulings, ruled), pairs_of(memory.s, sample))
        weights[belief.kept] = belief.scales * belief.mean
        weights[: lesson.ODDS] -= belief.centre @ weights[belief.kept]
    install(memory.s, weights)


def ruled_pairs(memory: Memory, rulings: Rulings) -> Slots:
    """Rows of two living records, and 1 if they are one."""
    rows = [(a, b, must) for a, others in rulings.of.items() for b, must in others.items() if a < b]
    ruled = np.array(sorted(rows), np.int64).reshape(-1, 3)
    ruled = ruled[memory.s.records["entity"][ruled[:, :2]].all(axis=1)]
    return ruled[scattered(np.arange(len(ruled)))[: constants.TAUGHT_PAIRS]]


def _answers_to(memory: Memory, ruled: Slots) -> Answers:
    """A pair from large entities is placed by their other members, and is ruled on where those
    mislead. So it says less about pairs."""
    s, sample = memory.s, gather(memory, ruled[:, 0].copy(), 0, ruled[:, 1:2].copy())
    sizes = s.entities["size"][s.records["entity"][ruled[:, :2]] - 1]
    records = np.where(ruled[:, 2], sizes[:, 0], sizes.sum(axis=1))
    weights = np.minimum(constants.PLAIN_ANSWER / records, 1)
    return Answers(pairs_of(s, sample), ruled[:, 2], weights)


def _placed_fields(memory: Memory) -> list[str]:
    return ["", *(memory.ontology.field_name(field) for field in by_place(memory)["field"][1:])]


def examples_of(memory: Memory, ruled: Slots) -> Examples:
    (terms, _), are_one, weights = _answers_to(memory, ruled)
    most = _SHARED_BYTES // (2 * terms.shape[1])
    packed = terms[:most].astype(np.float16).tobytes()
    return Examples(
        _placed_fields(memory), packed, are_one[:most].tolist(), weights[:most].tolist()
    )


def all_answers(memory: Memory, rulings: Rulings, ruled: Slots) -> Answers:
    """With those of other partitions, where fields have other places."""
    (terms, _), are_one, weights = _answers_to(memory, ruled)
    places, parts = _placed_fields(memory), [(terms, are_one, weights)]
    for given in (examples for examples in rulings.elsewhere.values() if examples.are_one):
        theirs = np.frombuffer(given.terms, np.float16).reshape(len(given.are_one), -1)
        ours = np.zeros((len(theirs), terms.shape[1]), np.float32)
        ours[:, : lesson.FIELD_TERMS] = theirs[:, : lesson.FIELD_TERMS]
        for place, name in enumerate(given.fields):
            if name in places:
                ours[:, _terms_of(places.index(name))] = theirs[:, _terms_of(place)]
        parts.append((ours, np.array(given.are_one), np.array(given.weights)))
    terms, are_one, weights = map(np.concatenate, zip(*parts, strict=True))
    kept = np.sort(scattered(np.arange(len(terms)))[: constants.TAUGHT_PAIRS])
    return Answers(Pairs(terms[kept], terms[kept, lesson.ODDS]), are_one[kept], weights[kept])


def _terms_of(place: int) -> slice:
    first = lesson.FIELD_TERMS + place * lesson.TERMS_A_FIELD
    return slice(first, first + lesson.TERMS_A_FIELD)


def pairs_of(s: State, sample: Sample) -> Pairs:
    terms = sample.terms(s)
    return Pairs(terms, terms[:, lesson.ODDS])


def _scales(width: int) -> Floats:
    scales = np.full(width, constants.FEATURE_SPREAD, np.float32)
    scales[: lesson.ODDS] = constants.BIAS_SPREAD
    scales[lesson.ODDS : lesson.WHOLE_TERMS] = constants.UNIT_SPREAD
    fields = scales[lesson.FIELD_TERMS :].reshape(-1, lesson.TERMS_A_FIELD)
    fields[:, :LEVELS] = constants.LEVEL_SPREAD
    return scales


def _first_belief(pairs: Pairs) -> Belief:
    """Centred on the pairs in doubt, so that only the biases move them all alike."""
    doubt = 1 / (1 + pairs.odds**2)
    doubt /= doubt.sum() + 1e-9
    centre, scales = doubt @ pairs.terms, _scales(pairs.terms.shape[1])
    centre[: lesson.ODDS] = 0
    spread = scales**2 * (doubt @ pairs.terms**2 - centre**2)
    kept = np.argsort(-spread, kind="stable")[: min(_TERMS, np.count_nonzero(spread > 1e-6))]
    return Belief(kept, centre[kept], scales[kept], np.zeros(len(kept)), np.eye(len(kept)))


def _anchors(answered: Pairs, answers: Slots, sampled: Pairs) -> Table:
    """Answers that are all yes, all no or all corrections were picked for that. Some such can be
    found wherever the prior is in doubt, so there the pairs that nobody picked weigh more."""
    yeses, corrections = (
        2 * np.count_nonzero(some) / max(len(answers), 1) - 1
        for some in (answers, answers != (answered.odds > 0))
    )
    picked = max(abs(yeses), corrections) ** 2 * (len(answers) > 0)
    doubt = 1 / (1 + (sampled.odds / constants.CLOSE_CALL) ** 4)
    each = min(constants.PICKED_ANCHOR, constants.PICKED_IN_ALL / (doubt.sum() + 1))
    anchors: Table = constants.ANCHOR + each * picked * doubt
    return anchors


def _lean(odds: Floats) -> float:
    """F1 is highest where pairs match from half its value on. The prior leans so too, and answers
    must not undo that."""
    chances, matched = sigmoid(odds), odds > 0
    expected = (2 * chances[matched].sum() + 1) / (matched.sum() + chances.sum() + 1)
    return float(np.log(2 / expected - 1))


def believe(given: Answers, sampled: Pairs) -> Belief:
    """By Newton's steps. The first ones trust every answer, so that many which agree can overturn
    a sure verdict. The later ones allow that a lone surprise is a slip."""
    answered, answers = given.pairs, given.are_one
    pairs = Pairs(*map(np.concatenate, zip(answered, sampled, strict=True)))
    belief, count = _first_belief(pairs), len(answers)
    terms, mean, precision = belief.project(pairs.terms), belief.mean, belief.precision
    targets = np.concatenate((answers, sigmoid(sampled.odds)))
    weights = np.concatenate((given.weights, _anchors(answered, answers, sampled)))
    leans = np.zeros(len(targets))
    leans[:count] = _lean(sampled.odds)
    trust = (2 * answers - 1) * np.log(1 / constants.WRONG_ANSWERS - 1)
    for step in range(_STEPS):
        odds = pairs.odds - leans + terms @ mean
        if step >= _TRUSTING_STEPS:
            targets[:count] = sigmoid(odds[:count] + trust)
        chances = sigmoid(odds)
        weighted = terms * np.sqrt(weights * chances * (1 - chances), dtype=np.float32)[:, None]
        precision = belief.precision + weighted.T @ weighted
        change = np.linalg.solve(precision, (weights * (targets - chances)) @ terms - mean)
        longest = np.abs(terms @ change)[np.abs(odds) < 10].max(initial=0)
        mean = mean + change / max(longest / _LONGEST_STEP, 1)
        if longest < _SETTLED and (step >= _TRUSTING_STEPS or not count):
            break
    return belief._replace(mean=mean, precision=precision)
