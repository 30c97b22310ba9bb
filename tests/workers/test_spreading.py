"""A model with a scope, over several partitions that commit in any order."""

import os
import random
from itertools import pairwise

import pytest

from shoal.schemas.rows import Member
from tests.engine.scmr.crowds import person
from tests.engine.scmr.replica import pair_scores
from tests.workers.spread import Spread, members_of
from tests.workers.test_mirroring import LEFT_OUT, event
from training.generated_records import SONG_SOURCES, damaged, songs

SEEDS = range(int(os.environ.get("SEEDS", 1)))
SCOPED, LANDS = {"scope": "land"}, [f"land {n}" for n in range(12)]
ADA = {"name": "Ada Lovelace", "email": "ada@example.com", "born": "1815-12-10"}


def people(count, seed=0):
    """Two records for each, in a land and a guild."""
    rng, rows = random.Random(seed), []
    for n in range(count):
        one, places = person(rng), {"land": LANDS[n % 12], "guild": str(n % 7)}
        rows += (f"{n}a", one | places), (f"{n}b", damaged(rng, one, 0.05, 0.05) | places)
    return rows


def filled(model=SCOPED, count=120, **options):
    spread = Spread(model, **options)
    spread.send("s", *people(count))
    return spread.settle()


def test_twelve_scopes_are_shared_evenly_and_resolved_as_well_as_on_one_partition():
    records, scores = list(songs(6000)), []
    sources = {name: {"unique": True} for name in SONG_SOURCES}
    for partitions in (1, 4):
        spread = Spread(SCOPED, sources, partitions)
        for first in range(0, len(records), 300):
            for source in SONG_SOURCES:
                rows = enumerate(records[first : first + 300], first)
                own = [
                    (str(n), r.fields | {"land": r.truth % 12})
                    for n, r in rows
                    if r.source == source
                ]
                spread.send(source, *own)
            spread.settle(idly=False) if first % 1500 == 0 else spread.commit(most=9)
        links = spread.settle().links
        found = [links[f"{record.source}/{n}"] for n, record in enumerate(records)]
        scores.append(sum(pair_scores(found, [record.truth for record in records])) / 2)
    assert scores[1] > max(scores[0] - 0.01, 0.95)
    assert max(spread.counts("records")) < 1.15 * min(spread.counts("records"))


def test_fields_are_aligned_once_and_have_one_name_on_every_partition():
    spread = Spread(SCOPED, {"s": {}, "t": {}})
    rows = people(600)
    spread.send("s", *rows[::2])
    renamed = [(id, {"mobile" if k == "phone" else k: v for k, v in r.items()}) for id, r in rows]
    spread.send("t", *renamed[1::2])
    spread.settle()
    (mapped,) = (event for event in spread.events if event["type"] == "mapped")
    assert {mapped["field"], mapped["to"]} == {"phone", "mobile"}
    assert not any(mapped["field"] in entity["record"] for entity in spread.entities.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_every_record_ends_as_it_was_last_written_whatever_the_order_of_commits(seed):
    """With moves between scopes, deletes by key, must-links, restarts and changes of the scope."""
    spread = Spread({"window": {"records": 200}}, {"s": {"id": "id"}}, seed=seed)
    rng, things, live, musts = spread.rng, [row for _, row in people(15, seed)], {}, set()
    for turn in range(700):
        id, other = rng.sample([str(n) for n in range(40)], 2)
        if (chance := rng.random()) < 0.6:
            live[id] = rng.choice(things) | {"land": rng.choice(LANDS[:5])}
            spread.send("s", (f"key {id}", live[id] | {"id": id}))
        elif chance < 0.8:
            live.pop(id, None)
            spread.send("s", (f"key {id}", None))
        elif chance < 0.83:
            musts.add(pair := (f"s/{min(id, other)}", f"s/{max(id, other)}"))
            spread.decide("must-link", *pair)
        elif chance < 0.85 and musts:
            musts.remove(pair := rng.choice(sorted(musts)))
            spread.decide("forget", *pair)
        elif chance < 0.87:
            spread.restart(rng.randrange(4))
        if turn % 100 == 50:  # in a rolling restart
            scope = "land" if turn > 600 else rng.choice(["land", "guild", None])
            settings = {"scope": scope, "window": {"records": 200}}
            spread.change(settings, range(4) if turn > 600 else rng.sample(range(4), 3))
        spread.now_ms += 100
        for _ in range(rng.randint(0, 3)):
            spread.commit()
    spread.settle()
    given = {f"s/{id}": {k: v for k, v in row.items() if v} for id, row in live.items()}
    assert spread.records == given
    for left, right in musts:
        assert len({spread.links.get(left), spread.links.get(right)} - {None}) < 2
    bound, homes = {name for pair in musts for name in pair}, {}
    for entity in spread.entities.values():
        if bound.isdisjoint(members_of(entity)):
            (land,) = {given[name]["land"] for name in members_of(entity)}
            (at,) = (at for at, model in enumerate(spread.models) if model.entity(entity["id"]))
            assert homes.setdefault(land, at) == at


def test_a_record_that_changes_its_scope_finds_its_match_and_keeps_a_link_throughout():
    spread = filled()
    spread.send("s", *((land, ADA | {"land": land}) for land in LANDS))
    for land in LANDS:
        spread.send("s", ("mover", ADA | {"land": land}))
        assert ["s/" + land, "s/mover"] in spread.settle().groups
    assert spread.unlinked == []
    spread.send("s", ("mover", ADA | {"land": LANDS[1]}), ("mover", None))
    assert "s/mover" not in spread.settle().links


def test_a_redriven_message_overwrites_nothing_newer_in_another_scope():
    spread = filled()
    spread.send("s", ("moved", ADA | {"land": LANDS[1]}), ("gone", None))
    old = [(id, ADA | {"land": LANDS[2]}) for id in ("moved", "gone", "late")]
    spread.send("s", *old, redriven_from=0)
    lands = {name: row["land"] for name, row in spread.settle().records.items() if name > "s/a"}
    assert lands == {"s/moved": LANDS[1], "s/late": LANDS[2]}


def test_a_must_link_joins_two_scopes_until_it_is_forgotten():
    spread = filled()
    before = spread.groups
    for other in ("1a", "2a", "3a"):
        spread.decide("must-link", "s/0a", f"s/{other}")
    spread.decide("cannot-link", "s/1a", "s/3a")
    assert len({spread.settle().links[f"s/{n}a"] for n in range(4)}) == 1
    assert len(spread.letters) == 1  # the cannot-link, and from one partition only
    for other in ("1a", "2a", "3a"):
        spread.decide("forget", "s/0a", f"s/{other}")
    assert spread.settle().groups == before
    assert spread.unlinked == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_chain_of_must_links_that_is_forgotten_leaves_the_entities_as_they_were(seed):
    spread = filled(count=24, seed=seed)
    before, chain = spread.groups, list(pairwise(f"s/{n}a" for n in range(6)))
    for type in ("must-link", "forget"):
        for pair in spread.rng.sample(chain, len(chain)):
            spread.decide(type, *pair)
            for _ in range(spread.rng.choice((0, 2, 6))):
                spread.commit()
    assert spread.settle(idly=False).groups == before


def test_decisions_in_one_scope_teach_the_others():
    """Here a thing with another `kind` is another thing, which the data alone does not show."""

    def chances():
        pairs = [[Member("s", f"{n}{x}") for x in "ab"] for n in range(240) if n % 12 and n % 5 < 2]
        found = (model.explain(*pair) for pair in pairs for model in spread.models)
        return [explanation.matched for explanation in filter(None, found)]

    rows = [
        (id, row | {"kind": "private" if id[-1] == "a" or int(id[:-1]) % 5 > 1 else "business"})
        for id, row in people(720)
    ]
    spread = Spread(SCOPED)
    spread.send("s", *rows)
    spread.settle()
    assert sum(chances()) > 0.9 * len(chances())
    for n in range(0, 720, 12):
        spread.decide("cannot-link" if n % 5 < 2 else "must-link", f"s/{n}a", f"s/{n}b")
    spread.settle()
    assert sum(chances()) < 0.3 * len(chances())


@pytest.mark.parametrize("window", [100, 100_000])
def test_entities_keep_their_ids_as_a_scope_is_added_changed_and_removed(window):
    settings = {"window": {"records": window}}
    spread = filled(settings, 300)
    spread.decide("cannot-link", "s/5a", "s/5b")
    spread.decide("must-link", "s/7a", "s/7b")
    links, events = dict(spread.settle().links), len(spread.events)
    for scope, partitions in (("land", 4), ("guild", 4), (None, 1), ("land", 4)):
        spread.change(settings | {"scope": scope})
        assert spread.settle().links == links
        assert sum(map(bool, spread.counts("records"))) == partitions
        assert spread.total("records_in_memory") < 1.5 * window
    assert {event["type"] for event in spread.events[events:]} <= {"solidified"}
    spread.send("s", ("0a", None), ("new", people(2)[2][1]))
    assert "s/0a" not in spread.settle().links and spread.links["s/new"] == links["s/1a"]


def test_an_entity_too_large_for_one_memo_moves_whole():
    spread = filled({}, 20)
    spread.send("s", *((f"copy {n}", ADA | {"land": "far", "cv": "x" * 1500}) for n in range(700)))
    links = dict(spread.settle().links)
    spread.change(SCOPED)
    assert spread.settle().links == links
    assert max(entity["size"] for entity in spread.entities.values()) == 700


def test_the_window_is_the_whole_models():
    spread = filled(SCOPED | {"window": {"records": 400}}, 600)
    assert 350 < spread.total("records_in_memory") < 500
    spread.send("s", *((f"one land {id}", row | {"land": "0"}) for id, row in people(400, 1)))
    in_memory = spread.settle().counts("records_in_memory")
    assert sorted(in_memory)[:3] == [0, 0, 0] and 350 < max(in_memory) < 500


def test_a_tables_row_takes_the_columns_that_are_left_out_to_its_new_scope():
    spread = Spread({}, {"s": {"format": "debezium"}})
    rows = [{"id": n, "land": LANDS[n], "cv": f"story {n}"} for n in range(8)]
    spread.send("s", *(({"id": row["id"]}, event("c", row, 1 + row["id"])) for row in rows))
    spread.settle().change(SCOPED)
    moved = [row | {"land": LANDS[row["id"] + 1]} for row in rows]
    updates = (event("u", row | {"cv": LEFT_OUT}, 20 + row["id"]) for row in moved)
    spread.send("s", *(({"id": n}, update) for n, update in enumerate(updates)))
    assert spread.settle().records == {f"s/{row['id']}": row for row in moved}
    spread.send("s", (None, event("t", None, 40)))
    assert spread.settle().links == {} and spread.letters == []
