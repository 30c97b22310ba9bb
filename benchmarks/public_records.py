"""The public labelled record sets, read from a folder, and harder sets cut from them."""

import csv
import json
import random
from pathlib import Path

import pyarrow.parquet

from training.generated_records import Labelled

CREDITS = (
    "MusicBrainz and Settlements are by the Database Group of Leipzig University; DBLP-ACM, "
    "Abt-Buy and Amazon-Google by Köpcke, Thor and Rahm; Cora by McCallum; Febrl by Christen; and "
    "People by the Splink team of the UK Ministry of Justice."
)


def read(path, encoding="utf-8", **dialect):
    with path.open(encoding=encoding, newline="") as file:
        rows = csv.DictReader(file, restval="", **dialect)
        return [{name: value for name, value in row.items() if name} for row in rows]


def joined(tables, id_field, matches):
    """The truth is the closure of the matches, which name a row of the first and the last table."""
    sources, groups = list(tables), {}
    for left, right in matches:
        ends = (sources[0], left), (sources[-1], right)
        group = frozenset().union(*(groups.get(end, {end}) for end in ends))
        groups.update(dict.fromkeys(group, group))
    named = [((source, row.pop(id_field)), row) for source in tables for row in tables[source]]
    return [Labelled(name[0], row, groups.get(name, name)) for name, row in named]


def musicbrainz(folder):
    records = []
    for row in read(folder / "musicbrainz20k/musicbrainz-20-A01.csv.dapo"):
        source, truth, *_ = (row.pop(name) for name in ("SourceID", "CID", "TID", "CTID", "id"))
        records.append(Labelled(source, row, truth))
    return records


def settlements(folder):
    records = []
    for line in (folder / "geo_famer/vertices.json").read_text("utf-8").splitlines():
        row = json.loads(line)["data"]
        source, truth, _ = row.pop("srcId"), row.pop("recId"), row.pop("id", None)
        records.append(Labelled(source, row, truth))
    return records


def dblp_acm(folder):
    folder /= "dblp_acm"
    tables = {"dblp": read(folder / "DBLP2.csv", "latin-1"), "acm": read(folder / "ACM.csv")}
    return joined(tables, "id", map(dict.values, read(folder / "DBLP-ACM_perfectMapping.csv")))


def shops(folder, names, delimiter):
    tables = {name: read(folder / f"{name}.csv", delimiter=delimiter) for name in names}
    return joined(tables, "id", map(dict.values, read(folder / "gt.csv", delimiter=delimiter)))


def cora(folder):
    matches = (line.split("|") for line in (folder / "cora/cora_gt.csv").read_text().split())
    return joined({"cora": read(folder / "cora/cora.csv", delimiter="|")}, "Entity Id", matches)


def febrl(folder):
    rows = read(folder / "febrl/dataset3.csv", skipinitialspace=True)
    return [Labelled("febrl", row, row.pop("rec_id").split("-")[1]) for row in rows]


def people(folder):
    table = pyarrow.parquet.read_table(folder / "people/historical_figures_with_errors_50k.parquet")
    rows = table.drop_columns("unique_id").to_pylist()
    return [Labelled("people", row, row.pop("cluster")) for row in rows]


def shuffled(records, seed=0):
    return random.Random(seed).sample(records, len(records))


def one_source(records, repeats):
    """Keeps each entity's first record, and this share of its others."""
    rng, seen, kept = random.Random(1), set(), []
    for record in records:
        if record.truth not in seen or rng.random() < repeats:
            kept.append(record._replace(source="all"))
        seen.add(record.truth)
    return kept


def nameless(records):
    """No two sources have a field name in common."""
    names = {}

    def rename(source, name):
        return names.setdefault((source, name), f"column {len(names)}")

    return [
        r._replace(fields={rename(r.source, n): v for n, v in r.fields.items()}) for r in records
    ]


def public_sets(data: Path):
    """Yields a name, the records in a random order, and whether their sources are unique."""
    folder = data / "entities"
    music, papers = shuffled(musicbrainz(folder)), shuffled(dblp_acm(folder))
    products = shuffled(shops(folder / "abt_buy", ("abt", "buy"), "|"))
    yield "MusicBrainz", music, True
    yield "MusicBrainz, fields renamed", nameless(music), True
    yield "MusicBrainz as one source", one_source(music, 1), False
    yield "MusicBrainz, 3% of its duplicates", one_source(music, 0.03), False
    yield "MusicBrainz, no duplicates", one_source(music, 0), False
    yield "Settlements", shuffled(settlements(folder)), True
    yield "DBLP-ACM", papers, True
    yield "DBLP-ACM, a random half", papers[::2], True
    yield "DBLP alone, which has identical rows", [r for r in papers if r.source == "dblp"], False
    yield "Abt-Buy", products, True
    yield "Abt-Buy, a random half", products[::2], True
    yield "Abt-Buy, not declared unique", products, False
    yield "Amazon-Google", shuffled(shops(folder / "amazon_google", ("amazon", "gp"), "#")), True
    yield "Febrl", shuffled(febrl(folder)), False
    yield "Cora", shuffled(cora(folder)), False
    yield "People", shuffled(people(folder)), False
