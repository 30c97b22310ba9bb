"""`shoal map`."""

import json
import random

import pytest

from tests.workers.samples import people


@pytest.fixture
def pairs(shoal, write):
    def pairs(left, right):
        found = json.loads(
            shoal("map", write("a.jsonl", left), write("b.jsonl", right), "--json").out
        )
        assert all(0.5 <= pair["confidence"] <= 1 for pair in found)
        return {pair["left"]: pair["right"] for pair in found}

    return pairs


def renamed(rows, names):
    return [{new: row[old] for old, new in names.items()} for row in rows]


def test_values_alone_suffice(pairs):
    names = {"born": "c1", "balance": "c2", "name": "c3", "street": "c4"}
    rng, common = random.Random(0), [row["name"].split() for row in people(40, seed=2)]
    left, right = people(80), people(80, seed=1)
    for row in left + right:  # different people, whose names come from one stock
        row["name"] = f"{rng.choice(common)[0]} {rng.choice(common)[1]}"
    assert pairs(left, renamed(right, names)) == names


def test_names_settle_what_values_cannot(pairs):
    def rows(names, seed):
        rng = random.Random(seed)
        return [{name: rng.randrange(100) for name in names} for _ in range(50)]

    names = {"unit_price": "UnitPrice", "qty": "quantity", "數量單位": "数量单位", "评分": "rating"}
    assert pairs(rows(names, 0), rows([*names.values()][::-1], 1)) == names


def test_shared_rows_settle_look_alikes_and_units(pairs):
    rng, first, second = random.Random(0), people(100), people(100, seed=1)
    left = [
        {
            "c1": a["name"],
            "c2": b["name"],
            "c3": rng.randrange(60, 600),
            "c4": rng.randrange(60, 600),
        }
        for a, b in zip(first, second, strict=True)
    ]
    right = [
        {
            "c1": r["c2"],
            "c2": r["c1"],
            "c3": r["c4"] * 1000,
            "c4": f"{r['c3'] // 60}:{r['c3'] % 60:02}",
        }
        for r in rng.sample(left, 70)
    ]
    assert pairs(left, right) == {"c1": "c2", "c2": "c1", "c3": "c4", "c4": "c3"}


def test_simplified_and_traditional_values(pairs):
    rng = random.Random(0)

    def rows(names, cities, trades):
        return [
            dict(zip(names, (rng.choice(cities), rng.choice(trades)), strict=True))
            for _ in range(40)
        ]

    left = rows(["甲", "乙"], ["廣東", "遼寧", "雲南"], ["醫療", "運輸", "農業"])
    right = rows(["丙", "丁"], ["广东", "辽宁", "云南"], ["医疗", "运输", "农业"])
    assert pairs(left, right) == {"甲": "丙", "乙": "丁"}


def test_unrelated_fields_stay_unmatched(pairs, shoal):
    readings = [
        {"sensor": f"https://s/{n % 3}", "ok": n % 2 == 0, "ratio": n / 997} for n in range(60)
    ]
    assert pairs(people(60), readings) == {}
    lines = [line.split() for line in shoal("map", "a.jsonl", "b.jsonl").out.splitlines()]
    assert ["name", "-"] in lines
    assert ["-", "sensor"] in lines


def test_an_unnamed_column_is_known_by_its_kind(pairs):
    left = [{"c1": f"https://a.org/{n}", "c2": f"https://a.org/{n}.png"} for n in range(30)]
    right = [
        {"photo": f"http://img.shop.de/large/p_{n}x.JPG", "link": f"http://shop.de/item?no={n}x"}
        for n in range(100, 130)
    ]
    assert pairs(left, right) == {"c1": "link", "c2": "photo"}
