"""The commands on files: their time and memory, and the quality of `shoal map` and `shoal init`."""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import table
from tests.exports import WRITERS, export
from training.generated_records import songs

SIZES = {"tiny": (100, 100), "usual": (10_000, 100_000), "ten times usual": (100_000, 1_000_000)}
MUSICBRAINZ = "entities/musicbrainz20k/musicbrainz-20-A01.csv.dapo"
MUSICBRAINZ_FIELDS = ("number", "title", "length", "artist", "album", "year", "language")
OTHER_NAMES = {
    "1": "track_no song duration performer record released lang",
    "2": "nr name len singer release yr tongue",
    "3": "pos track minutes band lp date language",
    "4": "index heading runtime act disc when spoken",
    "5": "trackNumber trackTitle lengthMs artistName albumTitle releaseYear lang",
}
# A child of this large process would start with its memory, so a small one measures in between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
"""


def shoal(*arguments):
    """The command's output, its CPU-seconds and its peak memory in MB."""
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "shoal.workers", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout, *map(float, done.stderr.split()[-2:])


def points(count):
    rng = random.Random(0)
    centres = [(rng.uniform(0, 100), rng.uniform(0, 100)) for _ in range(8)]
    return [
        {"id": row, "x": round(rng.gauss(x, 2), 4), "y": round(rng.gauss(y, 2), 4)}
        for row, (x, y) in enumerate(rng.choices(centres, k=count))
    ]


def song_files(folder, count):
    """A file a source, and each record's true entity by its id."""
    sources, truth = {}, {}
    for row, record in enumerate(songs(count)):
        sources.setdefault(record.source, []).append({"id": row, **record.fields})
        truth[str(row)] = record.truth
    return [export(folder, name, rows)[0] for name, rows in sources.items()], truth


def init_and_replay(folder, files):
    """The measures of both commands."""
    pipeline = folder / "pipeline.yaml"
    init = shoal("init", *files)
    pipeline.write_text(init[0])
    return init, shoal("replay", pipeline, *(f"{f.stem}={f}" for f in files), "--out", folder)


def replayed_f1(folder, truth):
    lines = (folder / "shoal.entities.links.jsonl").read_text().splitlines()
    links = {link["id"]: link["entity"] for line in lines if (link := json.loads(line)["value"])}

    def pairs(labels):
        return sum(n * (n - 1) // 2 for n in Counter(labels).values())

    found = [links.get(id, id) for id in truth]
    both = pairs(zip(found, truth.values(), strict=True))
    return 2 * both / (pairs(found) + pairs(truth.values()))


def time_commands(folder):
    """Prints the table, and returns the F1 of the pipeline proposed for the usual input."""
    measures, scores = {}, {}
    for size, (records, count) in SIZES.items():
        place = folder / size
        files, truth = song_files(place, records)
        numeric = export(place, "points", points(count))[0]
        if size == "tiny":  # compiles the kernels, if they are not cached yet
            shoal("resolve", *files), shoal("cluster", numeric), init_and_replay(place, [numeric])
        runs = dict(zip(("init", "replay, records"), init_and_replay(place, files), strict=True))
        scores[size] = replayed_f1(place, truth)
        runs["check"] = shoal("check", place / "pipeline.yaml", *(f"{f.stem}={f}" for f in files))
        runs["map"] = shoal("map", *files[:2])
        runs["resolve"] = shoal("resolve", *files, "--unique")
        pair = [line.rpartition(",")[0].replace(",", "/") for line in runs["resolve"][0].split()]
        runs["explain"] = shoal("explain", *files, pair[1], pair[-1], "--unique")
        runs["cluster"] = shoal("cluster", numeric)
        runs["cluster --window 10000"] = shoal("cluster", numeric, "--window", "10000")
        runs["replay, points"] = init_and_replay(place, [numeric])[1]
        for command, (_, seconds, megabytes) in runs.items():
            measures.setdefault(command, []).append(f"{seconds:.2f} s, {megabytes:.0f} MB")
    table(
        "Each command",
        "CPU-seconds and peak memory of the whole process, start-up included, with the kernels "
        "cached. Records are generated songs in six CSV files; points have two fields.",
        ["Command", *(f"{size}: {r:,} records or {p:,} points" for size, (r, p) in SIZES.items())],
        [[f"`{command}`", *cells] for command, cells in measures.items()],
    )
    return scores["usual"]


def time_formats(folder):
    rows, cells = points(SIZES["usual"][1]), []
    for format in WRITERS:
        path, options = export(folder / "formats", "points", rows, format)
        _, seconds, megabytes = shoal("cluster", path, "--window", "10000", *options)
        cells.append([format, f"{seconds:.2f}", f"{megabytes:.0f}"])
    method = f"`shoal cluster --window 10000` on the same {len(rows):,} points, start-up included."
    table("Each file format", method, ["Format", "CPU-seconds", "Peak MB"], cells)


def score_mapping(data):
    rows, totals = [], Counter()
    for pair in sorted((data / "mapping").iterdir()):
        lines = (pair / "mapping.txt").read_text("utf-8-sig").splitlines()
        truth = {tuple(map(str.strip, line.strip("<> ").split(","))) for line in lines if line}
        printed = shoal("map", pair / "Table1.csv", pair / "Table2.csv", "--json")[0]
        found = {(match["left"], match["right"]) for match in json.loads(printed)}
        counts = {"true": len(truth), "proposed": len(found), "right": len(found & truth)}
        totals.update(counts)
        rows.append((pair.name, *counts.values()))
    rows.append(("all", *totals.values()))
    table(
        "`shoal map`",
        "Pairs of scraped tables, mostly Chinese, labelled by the authors of SMUTF. Their "
        "supervised matcher reports F1 0.77 on the whole collection, of which these are a part.",
        ["Tables", "True pairs", "Proposed", "Right", "F1"],
        [[*row, f"{2 * row[3] / (row[1] + row[2]):.3f}"] for row in rows],
    )


def score_musicbrainz(data, folder, named):
    with (data / MUSICBRAINZ).open(encoding="utf-8", newline="") as file:
        records = list(csv.DictReader(file))
    files = []
    for source, names in OTHER_NAMES.items():
        columns = list(zip(names.split(), MUSICBRAINZ_FIELDS, strict=True))
        random.Random(source).shuffle(columns)
        columns = [(new if named else f"c{at}", old) for at, (new, old) in enumerate(columns)]
        rows = [
            {"id": record["TID"]} | {new: record[old] for new, old in columns}
            for record in records
            if record["SourceID"] == source
        ]
        files.append(export(folder, f"source{source}", rows)[0])
    init_and_replay(folder, files)
    return replayed_f1(folder, {record["TID"]: record["CID"] for record in records})


def time_demo(folder):
    command = [sys.executable, "-m", "shoal.workers", "demo", "--seconds=0", "--http=127.0.0.1:0"]
    rows, environment = [], os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for run in ("The first, which compiles", "A later one"):
        started = time.monotonic()
        subprocess.run(command, env=environment, capture_output=True, check=True)
        rows.append([run, f"{time.monotonic() - started:.0f}"])
    method = "By the wall clock, until it has shown its first results and has stopped."
    table("`shoal demo`", method, ["Run", "Seconds"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("--plots", help="unused")
    data = parser.parse_args().data
    print("## Commands on files\n")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        scores = {"Generated songs, six files": time_commands(folder)}
        time_formats(folder)
        time_demo(folder)
        if data:
            score_mapping(data)
            for named, how in ((True, "renamed"), (False, "named c0 to c6")):
                score = score_musicbrainz(data, folder / how, named)
                scores[f"MusicBrainz 20K, five files, columns shuffled and {how}"] = score
    credit = " MusicBrainz 20K is by the Database Group of Leipzig University." if data else ""
    table(
        "`shoal init`",
        f"Pairwise F1 of the proposed pipeline, unedited, through `shoal replay`.{credit}",
        ["Records", "F1"],
        [[name, f"{score:.4f}"] for name, score in scores.items()],
    )


if __name__ == "__main__":
    main()
