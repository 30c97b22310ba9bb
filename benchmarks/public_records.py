"""The public labelled record sets, read from a folder, and harder sets cut from them."""

import csv
import json
import random
from pathlib import Path

import pyarrow.parquet

from training.generated_records import Labelled

CREDITS = (
    "MusicBrainz, Settlements and Affiliations are by the Database Group of Leipzig University; "
    "DBLP-ACM, Abt-Buy and Amazon-Google by Köpcke, Thor and Rahm; Cora by McCallum; Febrl by "
    "Christen; People, Fake 1000 and Transactions by the Splink team of the UK Ministry of "
    "Justice; the truth set by Senzing; Chicago by DataMade; RLdata by Borg and Sariyar; IMDb-TVDB "
    "by Obraczka, Schuchart and Rahm; and Shopee by Shopee and the authors of MultiEM."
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


def labelled(path, truth, id):
    return [Labelled("all", row, (row.pop(truth), row.pop(id))[0]) for row in read(path)]


def senzing(folder):
    def name(row):
        return row.pop("DATA_SOURCE"), row.pop("RECORD_ID")

    truth = {name(row): row["CLUSTER_ID"] for row in read(folder / "actual_truthset_key.csv")}
    tables = (read(folder / f"{table}.csv") for table in ("customers", "reference", "watchlist"))
    return [Labelled("all", row, truth[name(row)]) for table in tables for row in table]


def shopee(folder):
    groups = (folder / "ground_truth.txt").read_text().split()
    truth = {id: group for group in groups for id in group.split(",")}
    rows = (row for table in range(20) for row in read(folder / f"table_{table}.csv"))
    return [Labelled("all", row, truth.get(id := row.pop("tid"), id)) for row in rows]


def transactions(folder):
    shown = "memo", "transaction_date", "amount"
    return [
        Labelled(side, {name: str(row[name]) for name in shown}, row["ground_truth"])
        for side in ("origin", "destination")
        for row in pyarrow.parquet.read_table(folder / f"transactions_{side}.parquet").to_pylist()
    ]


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


def renamed(records):
    """The same names in every source, but none that says anything."""
    names = {}
    return [
        r._replace(fields={names.setdefault(n, f"列{len(names)}"): v for n, v in r.fields.items()})
        for r in records
    ]


def public_sets(data: Path):
    """By name, in a random order. The sources of a set that has several are unique."""
    folder = data / "entities"
    sets = {
        "MusicBrainz": musicbrainz(folder),
        "Settlements": settlements(folder),
        "DBLP-ACM": dblp_acm(folder),
        "Abt-Buy": shops(folder / "abt_buy", ("abt", "buy"), "|"),
        "Amazon-Google": shops(folder / "amazon_google", ("amazon", "gp"), "#"),
        "IMDb-TVDB": shops(folder / "imdb_tvdb", ("imdb", "tvdb"), "|"),
        "Transactions": transactions(folder / "transactions"),
        "Febrl": febrl(folder),
        "People": people(folder),
        "RLdata 10000": labelled(folder / "rldata/RLdata10000.csv", "label_true", "record_id"),
        "Fake 1000": labelled(folder / "fake_1000/fake_1000.csv", "cluster", "unique_id"),
        "Senzing's truth set": senzing(folder / "senzing"),
        "Chicago": labelled(
            folder / "chicago/csv_example_input_with_true_ids.csv", "True Id", "Id"
        ),
        "Cora": cora(folder),
        "Affiliations": labelled(
            folder / "affiliations/affiliations.csv", "label_true", "record_id"
        ),
        "Shopee": shopee(folder / "shopee"),
    }
    return {name: shuffled(records) for name, records in sets.items()}


def harder_sets(sets):
    """Yields a name, the records, and whether their sources are unique."""
    music, papers, products = sets["MusicBrainz"], sets["DBLP-ACM"], sets["Abt-Buy"]
    yield "MusicBrainz, no field aligned", nameless(music), True
    yield "MusicBrainz as one source", one_source(music, 1), False
    yield "MusicBrainz, 3% of its duplicates", one_source(music, 0.03), False
    yield "MusicBrainz, no duplicates", one_source(music, 0), False
    yield "DBLP-ACM, a random half", papers[::2], True
    yield "DBLP alone, which has identical rows", [r for r in papers if r.source == "dblp"], False
    yield "Abt-Buy, a random half", products[::2], True
    yield "Abt-Buy, not declared unique", products, False
