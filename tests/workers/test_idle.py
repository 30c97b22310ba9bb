"""A worker whose input pauses, against `shoal replay` of the same records, on a real broker."""

import itertools
import json
from collections import defaultdict

from tests.workers.test_changes import homes, is_settled
from training.entities import problems
from training.entities.worlds.firms import Institutions


def pairs(entity_of):
    members = defaultdict(list)
    for name, entity in sorted(entity_of.items()):
        members[entity].append(name)
    return {pair for names in members.values() for pair in itertools.combinations(names, 2)}


def f1(found, truth):
    return 2 * len(pairs(found) & pairs(truth)) / (len(pairs(found)) + len(pairs(truth)))


def replayed(rig, rows):
    (rig.folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    done = rig.shoal("replay", f"in={rig.folder / 'in.jsonl'}", "--out", rig.folder / "out")
    assert done.returncode == 0, done.stderr
    lines = (rig.folder / "out" / f"{rig.name}.m.links.jsonl").read_text().splitlines()
    return {line["key"]: line["value"]["entity"] for line in map(json.loads, lines)}


def test_an_idle_worker_agrees_with_replay(rig):
    crowd = problems.make(10**6, 4000, Institutions).records
    rows = [{**one.fields, "row": at} for at, one in enumerate(crowd)]
    truth = {f"in/{at}": one.truth for at, one in enumerate(crowd)}
    rig.create("in")
    rig.send("in", rows)
    rig.pipeline({"in": {"to": "m", "id": "row"}}, {"m": {"type": "entities"}})
    worker, expected = rig.start(), f1(replayed(rig, rows), truth)
    rig.wait(lambda: worker.ready and is_settled(worker, len(rows)))
    rig.wait(lambda: abs(f1(homes(rig), truth) - expected) < 0.01, every_s=1)
    assert expected > 0.5
