"""Search gives every entity with the words, checked against reading all the records."""

import random
import re
from zlib import crc32

import pytest

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from training.generated_records import people


def ids(entities):
    return [entity.id for entity in entities]


def all_pages(resolver, text, size):
    found = []
    while page := resolver.search(text, size, len(found)):
        found += ids(page)
    return found


def words(text):
    return set(re.findall(r"[a-z]+|\d+", text.lower()))


@pytest.mark.parametrize("settings", [{}, {"window": 100}, {"scope": "land"}], ids=str)
def test_pages_hold_exactly_the_entities_with_the_words_through_changes(settings):
    rng, store, live = random.Random(0), MemoryStore(), {}
    crowd = [
        {k: str(v) for k, v in one.fields.items() if v and str(v).isascii()} | {"land": f"l{n % 3}"}
        for n, one in enumerate(people(1500, 0.3))
    ]
    resolver = EntityResolver(store=store, **settings)
    for step in range(12):
        changed = {
            f"#{rng.randrange(900)}!": rng.choice(crowd) for _ in range(rng.choice([3, 400]))
        }
        resolver.upsert_many(("s", id, record) for id, record in changed.items())
        live |= changed
        for id in rng.sample(sorted(live), len(live) // 10):
            resolver.delete("s", id)
            del live[id]
        resolver = EntityResolver(store=store, **settings) if step == 8 else resolver
        held = {}
        for id, record in live.items():
            held.setdefault(resolver.entity_of("s", id), set()).update(*map(words, record.values()))
        for _ in range(10):
            asked = rng.sample(
                sorted(words(" ".join(rng.choice(crowd).values()))), rng.randint(1, 2)
            )
            expected = sorted(id for id, own in held.items() if own >= set(asked))
            assert sorted(all_pages(resolver, " ".join(asked).upper(), 70)) == expected
    assert sorted(all_pages(resolver, "", 70)) == sorted(held)


def test_a_word_is_found_anywhere_in_a_record_and_in_any_spelling():
    resolver = EntityResolver(synonyms={"television": ["telly"]})
    record = {
        "title": "Café Telly KX-170",
        "about": "word " * 5000 + "marmalade",
        "tags": ["披頭", 7],
    }
    resolver.upsert_many([("s", "a", record), ("s", "b", {"title": "Lennon's desk"})])
    for text in ("marmalade", "CAFE kx170", "television", "telly 7", "披头"):
        assert ids(resolver.search(text)) == [resolver.entity_of("s", "a")]
    assert ids(resolver.search("lennon")) == [resolver.entity_of("s", "b")]
    assert resolver.search("marmalade desk") == resolver.search("?!") == []


def test_an_id_is_looked_up_exactly_and_shorter_records_come_first():
    resolver = EntityResolver()
    titles = {"a": "The hits of 1999, and s few more", "1999": "Oak stool", "b": "Party 1999"}
    resolver.upsert_many(("s", id, {"title": title}) for id, title in titles.items())
    named, short, long = (resolver.entity_of("s", id) for id in ("1999", "b", "a"))
    assert all_pages(resolver, "1999", 1) == all_pages(resolver, "1999", 2) == [named, short, long]
    assert ids(resolver.search("s/1999")) == ids(resolver.search(named)) == [named]
    resolver.delete("s", "1999")
    assert resolver.search("s/1999") == resolver.search(named) == []


def test_records_that_take_several_steps_to_index_are_all_found():
    resolver = EntityResolver({"s"})
    resolver.upsert_many(("s", str(n), {"text": "la " * 100_000 + "end"}) for n in range(20))
    assert len(resolver.search("end")) == 20


def test_a_word_with_the_same_hash_is_not_found():
    assert crc32(b"plumless") == crc32(b"buckeroo")
    resolver = EntityResolver()
    resolver.upsert("s", "1", {"title": "plumless"})
    assert (len(resolver.search("plumless")), resolver.search("buckeroo")) == (1, [])
