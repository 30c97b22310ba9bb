"""Generated JSON of any shape, against a plain recursive reading of it."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.schemas.support import NOW_MS, clusters, entities, mapper, messages, records, run

quick = settings(derandomize=True, database=None, deadline=None, max_examples=120)


def documents(names, scalars):
    values = st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner),
        max_leaves=8,
    )
    return st.lists(st.dictionaries(names, values, max_size=4), min_size=1, max_size=5)


def leaves(value, path=()):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, (*path, name))
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, path)
    elif value is not None:
        yield "_".join(path), value


@quick
@given(documents(st.sampled_from("abc"), st.sampled_from([None, 0, 1.5, False, "x"])))
def test_a_record_holds_every_value_of_its_message(sent):
    found = dict(records(run(mapper(entities()), *sent)))
    for offset, document in enumerate(sent):
        record = found.get(f"0:{offset}", {})
        assert sorted(map(repr, leaves(record))) == sorted(map(repr, leaves(document)))


ODD_NAMES = ["a", "A", "a.b", "b", "", "a[0]", "$key", "é", '"', "schema", "payload", "op", "after"]
ODD_VALUES = [None, "", "c", "d", "+DE=", "2024-01-01", 1, 2**70, 1e308, float("nan"), True]
MODELS = [
    clusters("a", key="b", window={"duration": "1m", "time": "a"}),
    entities(),
    *(entities({"a": kind, "b": "text"}) for kind in ("number", "date", "location", "list")),
]


@settings(quick, max_examples=400)
@given(
    documents(st.sampled_from(ODD_NAMES), st.sampled_from(ODD_VALUES)),
    st.sampled_from(MODELS),
    st.sampled_from([{}, {"format": "debezium"}, {"id": "b"}, {"fields": {"a": "a[0].b"}}]),
)
def test_a_message_maps_alike_alone_and_among_others(sent, model, source):
    batch = messages(*sent)
    together = mapper(model, **source).map(batch, 0, NOW_MS)
    alone = [mapper(model, **source).map([message], 0, NOW_MS) for message in batch]
    assert together.refusals == [refusal for mapped in alone for refusal in mapped.refusals]
    assert rows(together) == [row for mapped in alone for row in rows(mapped)]


def rows(mapped):
    found = mapped.rows.get("m")
    if hasattr(found, "values"):
        return list(zip(found.values.tolist(), found.times_ms.tolist(), found.keys, strict=True))
    return [msgspec.msgpack.encode(row, order="sorted") for row in found.rows] if found else []
