"""Change events, through the mapping and the model, against a simulated table."""

import base64
import json
import os
import random
from itertools import dropwhile

import pytest

from shoal.engine.kinds import kind_of
from shoal.engine.stores import MemoryStore
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage
from tests.engine.scmr.replica import Replica
from tests.schemas.support import as_bytes, entities

LEFT_OUT = "__debezium_unavailable_value"
DAY_MS = 86_400_000
SEEDS = range(int(os.environ.get("SEEDS", 1)))


class Mirrored:
    def __init__(self, fields=None, **source):
        source = {"topic": "in", "to": "m", "format": "debezium", **source}
        source["fields"] = source.pop("paths", {})
        written = {"name": "test", "sources": {"s": source}, "models": {"m": entities(fields)}}
        self.pipeline, self.store, self.replica = parse_pipeline(written), MemoryStore(), Replica()
        self.mapper, self.causes, self.offsets, self.now_ms = Mapper(self.pipeline, "s"), [], {}, 0
        self.restart()

    def restart(self):
        self.model = kind_of(self.pipeline, "m").open(self.store)

    def send(self, *messages, partition=0, redriven=False):
        """Each is a key, a value and perhaps headers."""
        first = 0 if redriven else self.offsets.get(partition, 0)
        self.offsets[partition] = max(first + len(messages), self.offsets.get(partition, 0))
        plain = [
            PlainMessage(as_bytes(value), as_bytes(key), headers, 0, offset)
            for offset, (key, value, *headers) in enumerate(messages, first)
        ]
        mapped = self.mapper.map(plain, partition, self.now_ms)
        self.causes += [refusal.cause for refusal in mapped.refusals]
        for rows in mapped.rows.values():
            rows.redriven = redriven
            self.causes += [refusal.cause for refusal in self.model.process(rows, self.now_ms)]
        self.step()
        return self

    def step(self):
        is_busy = self.model.advance(self.now_ms, None)
        self.replica.read(self.model.flush()).check()
        return is_busy

    @property
    def records(self):
        while self.step():
            pass
        ids = (link.removeprefix("s/") for link in self.replica.links)
        return {id: self.model.record("s", id).fields for id in ids}


def event(op, row, place=None, table="t", time_us=None):
    source = {"db": "shop", "table": table, "ts_us": time_us or place, "lsn": place}
    before, after = (row, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": source, "op": op}


def simulate(rng, form):
    """The table's last rows by key, and its messages by partition."""
    table, partitions = {}, [[], [], []]

    def emit(op, key, row, place, **headers):
        value = event(op, row, place)
        if form in ("flattened", "rewritten") and op != "t":
            value = row | {"__source_ts_us": place, "__source_lsn": place}
            if form == "rewritten":
                value["__deleted"] = str(op == "d").lower()
            elif op == "d":
                value = None
        named = [(f"__debezium.{n}", b'{"id":%d}' % k) for n, k in headers.items()]
        named *= form != "no headers"
        partition = partitions[key % 3] if key else rng.choice(partitions)
        partition.append((key and {"id": key}, value, *named))
        partition += [({"id": key}, None, *named)] * (op == "d")

    for n in range(1, 120):
        free = rng.choice(
            [f"K{i}" for i in range(20) if all(r["sku"] != f"K{i}" for r in table.values())]
            or [f"L{n}"]
        )
        fresh = {"sku": free, "title": f"title {n}", "body": f"body {n}", "tags": [f"t{n % 2}"]}
        action = rng.choices("cumdt", (6, 6, 4, 2, 0.2))[0] if table else "c"
        key, new = (
            rng.choice([*table] or [0]),
            rng.choice([k for k in range(1, 60) if k not in table]),
        )
        new = 60 + n if form == "flattened" else new  # its halves have only the two keys in common
        if action == "c":
            table[new] = fresh
            emit("c", new, {"id": new} | fresh, n)
        elif action == "t":
            table.clear()
            emit("t", None, None, n)
        else:
            changed = {name: fresh[name] for name in ("sku", "title", "body") if rng.random() < 0.3}
            row = table.pop(key) | changed
            sent = row | {"body": LEFT_OUT, "tags": [LEFT_OUT]} | changed
            if action != "u":
                emit(
                    "d",
                    key,
                    {"id": key, "sku": ""},
                    n,
                    **({"newkey": new} if action == "m" else {}),
                )
            if action != "d":
                table[at := key if action == "u" else new] = row
                headers = {"oldkey": key} if action == "m" else {}
                emit("u" if action == "u" else "c", at, {"id": at} | sent, n, **headers)
    return table, partitions


@pytest.mark.parametrize(("id", "where"), [(None, {"tags": "t1"}), ("sku", {})])
@pytest.mark.parametrize("form", ["envelope", "no headers", "flattened", "rewritten"])
def test_records_equal_the_table_however_partitions_interleave(form, id, where):
    for seed in (28, 57, *SEEDS):  # in the first two, a row moves to the key of a truncated one
        rng = random.Random(seed)
        table, partitions = simulate(rng, form)
        paths = {"text": ["title", "body"]}
        mirrored = Mirrored({"text": "text", "tags": "list"}, id=id, where=where, paths=paths)
        while left := [at for at, messages in enumerate(partitions) if messages]:
            at, count = rng.choice(left), rng.choice((1, 3, 40))
            mirrored.send(*partitions[at][:count], partition=at)
            del partitions[at][:count]
            if form != "no headers" and rng.random() < 0.2:
                mirrored.restart()
        assert mirrored.records == {
            row[id] if id else str(key): {
                "text": f"{row['title']} {row['body']}",
                "tags": row["tags"],
            }
            for key, row in table.items()
            if not where or row["tags"] == ["t1"]
        }, seed
        assert mirrored.causes == [], seed


@pytest.mark.parametrize(
    ("value", "placeholder"),
    [
        ("long", LEFT_OUT),
        ("AQI=", base64.b64encode(LEFT_OUT.encode()).decode()),
        ("0102", LEFT_OUT.encode().hex()),
        (["a", "b"], [LEFT_OUT]),
        ([1, 2], list(LEFT_OUT.encode())),
        ([1.5, 2.5], list(map(float, LEFT_OUT.encode()))),
        (["AQI=", "Aw=="], [base64.b64encode(LEFT_OUT.encode()).decode()]),
        (["c4ca4238-a0b9-2382-0dcc-509a6f75849b"], ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        ('{"a":"b"}', f'{{"{LEFT_OUT}":"{LEFT_OUT}"}}'),
        ({"a": "b", "c": "d"}, {LEFT_OUT: LEFT_OUT}),
    ],
)
@pytest.mark.parametrize("fields", [None, {"title": "text", "big": "text"}])
def test_a_placeholder_of_any_type_keeps_the_old_value(value, placeholder, fields):
    mirrored = Mirrored(fields, id="id").send(
        (1, event("c", {"id": 1, "title": "a", "big": value}))
    )
    before = mirrored.records["1"]
    mirrored.send((1, event("u", {"id": 1, "title": "b", "big": placeholder})))
    assert len(before) > 1 and mirrored.records == {"1": before | {"title": "b"}}


def test_a_part_of_an_array_or_a_map_that_is_left_out_stays():
    paths = {"second": "tags[1]", "colour": "more.colour"}
    mirrored = Mirrored(dict.fromkeys(paths, "text"), paths=paths, where={"more.colour": "red"})
    mirrored.send((1, event("c", {"tags": ["a", "b"], "more": {"colour": "red"}})))
    mirrored.send((1, event("u", {"tags": [LEFT_OUT], "more": {LEFT_OUT: LEFT_OUT}})))
    assert mirrored.records == {"1": {"second": "b", "colour": "red"}}


def test_what_was_never_seen_is_a_dead_letter_and_never_a_guess():
    row = {"title": "a", "body": LEFT_OUT, "state": "on"}
    mirrored = Mirrored().send((2, {"title": "b", "body": "another's", "state": "on"}), (2, None))
    assert mirrored.send((1, row), (1, row)).records == {"1": {"title": "a", "state": "on"}}
    (cause,) = mirrored.causes
    assert "left out body" in cause and "REPLICA IDENTITY FULL" in cause
    filtered = Mirrored(where={"state": "on", "body": "x"}).send((1, event("u", row)))
    assert filtered.records == {} and "`where` asks about" in filtered.causes[0]


def test_flattened_rows_follow_their_key():
    mirrored = Mirrored({"title": "text", "body": "text"}, id="qty")
    rows = [
        {"id": n, "qty": qty, "title": f"t{n}", "body": "long"} for n, qty in enumerate((0, 3, 4))
    ]
    mirrored.send(*(({"id": row["id"]}, row) for row in rows))
    gone = {"qty": 0, "title": "", "__deleted": "true"}
    mirrored.send(({"id": 2}, gone), ({"id": 1}, gone), ({"id": 7}, rows[1] | {"body": LEFT_OUT}))
    assert mirrored.records == {
        "0": {"title": "t0", "body": "long"},
        "3": {"title": "t1", "body": "long"},
    }


def test_of_two_rows_with_one_id_the_other_takes_over():
    mirrored = Mirrored(id="sku")
    mirrored.send(*((n, event("c", {"sku": "K", "title": f"t{n}"})) for n in (1, 2)))
    assert mirrored.records == {"K": {"title": "t2"}}
    mirrored.restart()
    assert mirrored.send((2, None)).records == {"K": {"title": "t1"}}
    assert mirrored.send((1, None)).records == {}


def test_a_table_without_a_key_follows_its_id():
    old, new = {"sku": "K-1", "title": "kettle"}, {"sku": "K-2", "title": "kettle 2"}
    sent = [(None, event("c", old)), (None, event("u", new) | {"before": old})]
    mirrored = Mirrored(id="sku").send(*sent)
    assert mirrored.records == {"K-2": {"title": "kettle 2"}}
    assert (
        mirrored.send((None, event("d", new)), (None, None)).records == {} and not mirrored.causes
    )
    assert "needs the source's `id`" in Mirrored().send(*sent).causes[0]


def test_an_update_that_empties_a_row_deletes_its_record():
    mirrored = Mirrored({"title": "text"}).send((1, event("c", {"title": "a"})))
    assert mirrored.send((1, event("u", {"title": None}))).records == {}


def test_a_truncate_goes_in_steps_outlasts_a_restart_and_spares_other_tables():
    rows = [(n, event("r", {"title": f"{n:x}q"}, table="tu"[n == 5])) for n in range(2500)]
    mirrored = (
        Mirrored().send(*rows).send((None, event("t", None)), (7, event("c", {"title": "new"})))
    )
    assert 1000 < len(mirrored.replica.links) < 2000
    mirrored.restart()
    assert mirrored.records.keys() == {"5", "7"}
    assert mirrored.send(*rows, redriven=True).records["7"] == {"title": "new"}
    assert len(mirrored.records) == 2


def test_half_a_change_of_key_is_erased_in_time():
    mirrored = Mirrored().send((1, event("c", {"body": "Qx7vZk93"})))
    mirrored.send((1, event("d", None), ("__debezium.newkey", b'{"id":2}')))
    assert any(b"Qx7vZk93" in value for value in mirrored.store.entries.values())
    mirrored.now_ms = DAY_MS
    mirrored.step()
    assert not any(b"Qx7vZk93" in value for value in mirrored.store.entries.values())


@pytest.mark.parametrize(
    ("written", "id"),
    [
        ({"$oid": "65f1a2b3c4d5e6f708192a3b"}, "65f1a2b3c4d5e6f708192a3b"),
        ("abc", "abc"),
        (7, "7"),
        ("7", '"7"'),
    ],
)
def test_mongodb_documents_are_named_by_their_id(written, id):
    key, document = {"id": json.dumps(written)}, {"_id": written, "n": {"$numberLong": "5"}}
    mirrored = Mirrored({"n": "number"}).send((key, event("c", json.dumps(document))))
    assert mirrored.records == {id: {"n": 5}}
    mirrored.send((key, event("u", None) | {"updateDescription": {}}))
    assert "capture.mode" in mirrored.causes[0]
    assert mirrored.send((key, event("d", None))).records == {}


@pytest.mark.parametrize("id", [None, "sku"])
@pytest.mark.parametrize("seed", [1, 32, *SEEDS[2:]])
def test_events_that_debezium_sends_again_change_nothing(seed, id):
    rng = random.Random(seed)
    _, partitions = simulate(rng, "envelope")
    mirrored = Mirrored({"title": "text", "body": "text"}, id=id)
    for at, messages in enumerate(partitions):
        mirrored.send(*messages, partition=at)
    before, since = mirrored.records, rng.randrange(60, 110)
    for at, messages in enumerate(partitions):
        again = dropwhile(lambda sent: not sent[1] or sent[1]["source"]["lsn"] < since, messages)
        mirrored.send(*again, partition=at)
    assert mirrored.records == before


def test_a_deferrable_key_may_be_taken_before_it_is_left():
    mirrored = Mirrored().send(*((n, event("c", {"title": f"t{n}"}, n)) for n in (1, 2, 3)))
    for n in (1, 2, 3):  # update t set id = id + 1
        left = (
            n,
            event("d", {"title": f"t{n}"}, 10 + n, time_us=9),
            ("__debezium.newkey", b"%d" % (n + 1)),
        )
        came = (
            n + 1,
            event("c", {"title": f"t{n}"}, 10 + n, time_us=9),
            ("__debezium.oldkey", b"%d" % n),
        )
        mirrored.send(left, (n, None, left[2]), came)
    assert mirrored.records == {str(n + 1): {"title": f"t{n}"} for n in (1, 2, 3)}


def test_an_empty_text_is_a_key_too():
    mirrored = Mirrored().send(({"id": ""}, event("c", {"title": "a"})))
    assert len(mirrored.records) == 1 and mirrored.send(({"id": ""}, None)).records == {}
