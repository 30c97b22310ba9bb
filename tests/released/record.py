"""Has the release write the fixtures in `format1`. They are never written by later code.

With commit 3b66d5c installed in another environment, from this repository's root:

    ENVIRONMENT/bin/python -m tests.released.record
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from deploy.broker import LocalKafka
from shoal.engine import EntityResolver
from tests.released import asking, story

FIXTURES = Path(__file__).with_name("format1")
_MAPS_ONLY = """
from shoal.workers.agents.models import Models
Models.fetch = lambda _: []
import shoal.workers.__main__
"""


def record_resolver(folder):
    with EntityResolver({"store"}, window=64, folder=folder / "resolver") as resolver:
        for changes, decisions in zip(story.CHANGES, story.DECISIONS, strict=True):
            for source, id, fields in changes:
                resolver.upsert(source, id, fields) if fields else resolver.delete(source, id)
            for decision in decisions:
                resolver.decide(*decision)
        answers = asking.of_resolver(resolver)
    _save(folder, "resolver", ["resolver"])
    return answers


def record_pipeline(folder):
    with asking.running(LocalKafka, folder) as rig:
        for source in story.SOURCES:
            rig.create(source, **{"retention.ms": "-1"})
        _tell(rig, 0, rig.start())
        _tell(rig, 1, rig.start((sys.executable, "-c", _MAPS_ONLY)))
    _save(folder, "pipeline", ["data", "state"])
    with asking.running(LocalKafka, folder) as rig:
        worker = rig.start()
        rig.wait(lambda: worker.ready and asking.counts(worker)["whole"]["points"] == 1250)
        time.sleep(3)
        return {
            "counts": asking.counts(worker),
            "windows": asking.windows(worker),
            "entities": asking.entities(worker),
        }


def _tell(rig, part, worker):
    rig.wait(lambda: worker.ready)
    rig.send("rides", story.rides(*story.RIDES[part]))
    for source, id, fields in story.CHANGES[part]:
        rig.send(source, [fields], [id], flush=False)
    sent = len(range(*story.RIDES[part])) + len(story.CHANGES[part])
    rig.wait(lambda: worker.metric("shoal_source_messages_total") == sent)
    for type, *sides in story.DECISIONS[part]:
        left, right = ({"source": source, "id": id} for source, id in sides)
        decision = json.dumps({"type": type, "left": left, "right": right})
        rig.producer.produce(f"{rig.name}.songs.decisions", decision)
    sent += len(story.DECISIONS[part])
    rig.wait(lambda: worker.metric("shoal_source_messages_total") == sent)
    if part == 0:
        rig.wait(lambda: len(rig.table("songs.links")) > 200)
        time.sleep(10)  # the model step catches up, and the shuffle topic is purged
    assert worker.end() == 0


def _save(folder, name, parts):
    def without_traces(entry):
        """RocksDB's logs name the machine's paths, and nothing reads them."""
        entry.uname = entry.gname = ""
        return None if Path(entry.name).name.startswith("LOG") else entry

    with tarfile.open(FIXTURES / f"{name}.tar.xz", "w:xz") as archive:
        for part in parts:
            archive.add(folder / part, part, filter=without_traces)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, record in (("resolver", record_resolver), ("pipeline", record_pipeline)):
            answers = record(Path(scratch))
            (FIXTURES / f"{name}.json").write_text(json.dumps(answers, sort_keys=True) + "\n")
