"""Decisions teach, and `review` asks for the ones that teach most."""

import random
from functools import cache

import pytest

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from tests.engine.scmr.crowds import crowd, firm
from tests.engine.scmr.replica import Replica, pair_scores
from training.entities import problems
from training.entities.worlds.firms import Institutions
from training.entities.worlds.products import Products
from training.generated_records import damaged

BRANCHES = 150


def with_branches(**settings):
    """Firms, of which some have a second record at another address, and some a misspelt one."""
    rng, resolver, firms = random.Random(0), EntityResolver(**settings), crowd(firm, 0, 900)
    rows = [("s", str(n), one) for n, one in enumerate(firms)]
    for n in range(BRANCHES):
        rows.append(("s", f"branch {n}", firms[n] | {"street": firm(rng)["street"]}))
        rows.append(("s", f"copy {n}", damaged(rng, firms[-1 - n], 0.1, 0)))
    return resolver, Replica().read(resolver.upsert_many(rng.sample(rows, len(rows))))


def merged(resolver, sort, numbers):
    firsts = {n: str(n if sort == "branch" else 899 - n) for n in numbers}
    homes = (
        (resolver.entity_of("s", f"{sort} {n}"), resolver.entity_of("s", firsts[n]))
        for n in numbers
    )
    return sum(a == b for a, b in homes) / len(firsts)


def part_branches(resolver, replica, count=40):
    for n in range(count):
        replica.read(resolver.decide("cannot-link", ("s", str(n)), ("s", f"branch {n}")))
    replica.read(resolver.finish()).check()


@pytest.mark.parametrize("window", [None, 400], ids=["in memory", "mostly solid"])
def test_cannot_links_part_the_pairs_that_are_like_them_and_no_others(window):
    resolver, replica = with_branches(window=window)
    assert merged(resolver, "branch", range(BRANCHES)) > 0.9
    part_branches(resolver, replica)
    assert merged(resolver, "branch", range(40, BRANCHES)) < 0.1
    assert merged(resolver, "copy", range(BRANCHES)) > 0.9
    assert {event.reason for event in replica.of_type("split")} >= {"decision", "learning"}
    assert resolver.metrics().records_in_memory < 800 or not window


def test_a_lesson_outlasts_a_restart_and_ends_with_its_records():
    store = MemoryStore()
    part_branches(*with_branches(store=store))
    resolver, pair = EntityResolver(store=store), (("s", "99"), ("s", "branch 99"))
    assert resolver.explain(*pair).probability < 0.5
    for n in range(40):
        resolver.delete("s", f"branch {n}")
    resolver.finish()
    assert resolver.explain(*pair).matched


@cache
def shops(seed=0):
    return problems.make(10**6 + seed, 1500, Products)


def taught(answer, rounds):
    """Returns F1, and the questions. `answer` gives the ruling on a pair that is or is not one."""
    records, resolver, asked = shops().records, EntityResolver(shops().unique), []
    resolver.upsert_many((one.source, str(n), one.fields) for n, one in enumerate(records))
    for _ in range(rounds):
        for pair in resolver.review(5):
            sides = [(side.source, side.id) for side in (pair.left, pair.right)]
            if type := answer(
                records[int(pair.left.id)].truth == records[int(pair.right.id)].truth
            ):
                resolver.decide(type, *sides)
                asked.append(frozenset(sides))
    resolver.finish()
    found = [resolver.entity_of(one.source, str(n)) for n, one in enumerate(records)]
    precision, recall = pair_scores(found, [one.truth for one in records])
    return 2 * precision * recall / (precision + recall), asked


@cache
def untaught():
    return taught(None, 0)[0]


def truly(are_one):
    return "must-link" if are_one else "cannot-link"


@pytest.mark.slow
def test_answers_help_even_with_slips_and_no_question_is_repeated():
    slips = iter([n % 20 == 7 for n in range(60)])
    score, asked = taught(lambda are_one: truly(are_one != next(slips)), 12)
    assert len(set(asked)) == len(asked) == 60
    assert score > untaught() + 0.02


@pytest.mark.slow
@pytest.mark.parametrize(("kept", "rounds"), [({True}, 8), ({False}, 8), ({True, False}, 1)])
def test_one_sided_or_few_answers_do_no_harm(kept, rounds):
    assert (
        taught(lambda are_one: are_one in kept and truly(are_one), rounds)[0] > untaught() - 0.005
    )


def test_review_moves_on_from_two_entities_that_were_ruled_apart():
    records, resolver = problems.make(4, 1500, Institutions).records, EntityResolver()
    resolver.upsert_many(("s", n, one.fields) for n, one in enumerate(records))
    apart, repeats = [], 0
    for _ in range(25):
        (pair,) = resolver.review(1)
        ids = int(pair.left.id), int(pair.right.id)
        now = [{resolver.entity_of("s", id) for id in two} for two in (ids, *apart)]
        repeats += now[0] in now[1:]
        are_one = records[ids[0]].truth == records[ids[1]].truth
        resolver.decide(truly(are_one), *(("s", id) for id in ids))
        apart += [ids] * (not are_one)
    assert len(apart) > 5 and repeats <= 1


def test_review_leaves_out_what_rulings_and_settings_have_settled():
    resolver = EntityResolver(must_agree=["size"])
    assert resolver.review() == []
    titles = "Solid oak stool", "Solid oak stool, oiled", "Solid oak kitchen stool"
    resolver.upsert_many(("s", str(n), {"title": t, "size": 1}) for n, t in enumerate(titles))
    resolver.upsert("s", "large", {"title": titles[0], "size": 2})
    asked = {frozenset((pair.left.id, pair.right.id)) for pair in resolver.review(9)}
    assert asked == {frozenset(pair) for pair in ("01", "02", "12")}
    resolver.decide("must-link", ("s", "0"), ("s", "1"))
    resolver.decide("cannot-link", ("s", "1"), ("s", "2"))
    assert resolver.review(9) == []


def test_the_threshold_trades_precision_for_recall_and_links_say_how_sure_they_are():
    records, scores = shops(4).records, []
    for threshold in (0.1, 0.5, 0.9):
        resolver = EntityResolver(shops(4).unique, threshold=threshold)
        replica, outputs = Replica(), []
        for n, one in enumerate(records):
            outputs += resolver.upsert(one.source, str(n), one.fields)
        outputs += resolver.finish()
        latest, repeated = {}, 0
        for link in (o.value for o in outputs if o.topic == "links"):
            repeated += latest.get(link.id) == link.entity
            latest[link.id] = link.entity
        assert repeated < 0.3 * len(records)
        chances = [link.probability for link in replica.read(outputs).links.values()]
        assert max(chances) == 1 and threshold - 0.2 < min(chances) < threshold + 0.1
        found = [latest[str(n)] for n in range(len(records))]
        scores.append(pair_scores(found, [one.truth for one in records]))
    precisions, recalls = zip(*scores, strict=True)
    assert precisions[0] < precisions[1] < precisions[2] and recalls[0] > recalls[1] > recalls[2]
