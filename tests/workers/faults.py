"""Runs up to three workers under load through seeded faults, then checks every guarantee.

A long run: python -m tests.workers.faults --faults 100 [--brokers 3]
"""

import argparse
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from deploy.broker import LocalCluster
from tests.rig import QUICK_BROKER, SHOAL, Rig, WorkerDied
from tests.workers.load import Load

FAULTS = (
    "join",
    "freeze_busy",
    "kill",
    "oversized",
    "freeze_idle",
    "leave",
    "restart_broker",
    "grow_topic",
    "compact_changelog",
    "expire_offsets",
    "lose_store",
    "stale_store",
    "long_outage",
)
LONG_OUTAGE_S = 7  # past the session's timeout, and the transaction's


class Storm:
    def __init__(self, rig, kafka, seed, launcher=SHOAL, fewest_workers=1):
        self._fewest_workers = fewest_workers
        self.rig, self._kafka, self._launcher = rig, kafka, launcher
        self._rng = random.Random(seed)
        self.load = Load(rig, seed)
        self._workers = []

    def run(self, faults):
        try:
            self._run(faults)
        except WorkerDied:
            self.load.counted()  # a repeat says more than the crash that it led to
            raise

    def _run(self, faults):
        self._settle(self._fewest_workers)
        with self.load:
            self.rig.wait(lambda: self.rig.points_seen("counted") and self.rig.table("songs.links"))
            for fault in faults:
                getattr(self, fault)()
                self._settle(self._fewest_workers)
                self.load.verify_progress()
                time.sleep(self._rng.uniform(0, 1))
        self.load.verify()

    def join(self):
        if len(self._workers) == 3:
            self.leave()
        self._settle(len(self._workers) + 1)

    def leave(self):
        assert self._pick().end() == 0

    def kill(self):
        self._pick().end(signal.SIGKILL)

    def freeze_busy(self):
        """Until the others have taken over its partitions, and worked on them."""
        self._settle(2)
        frozen = self._pick()
        frozen.popen.send_signal(signal.SIGSTOP)
        self.rig.wait(lambda: self._owned() == 4)
        time.sleep(1)
        frozen.popen.send_signal(signal.SIGCONT)
        self._workers.append(frozen)
        time.sleep(1)

    def freeze_idle(self):
        with self.load.paused():
            time.sleep(1)
            self.freeze_busy()

    def oversized(self):
        self.load.send_oversized()

    def restart_broker(self):
        self._kafka.stop()
        self._kafka.start()

    def long_outage(self):
        self._kafka.stop()
        time.sleep(LONG_OUTAGE_S)
        self._kafka.start()

    def lose_one_broker(self):
        """Work goes on without it."""
        broker = self._rng.choice(self._kafka.brokers)
        if self._rng.random() < 0.5:
            broker.process.kill()
        broker.stop()
        self.load.verify_progress()
        broker.start()

    def grow_topic(self):
        self.load.grow_points()

    def compact_changelog(self):
        topic = ConfigResource("topic", f"{self.rig.name}.changelog")
        for key in ("segment.ms", "max.compaction.lag.ms"):
            entry = ConfigEntry(key, "500", incremental_operation=AlterConfigOpType.SET)
            topic.add_incremental_config(entry)
        heads = [
            (m.partition(), m.offset()) for m in self.rig.read("changelog") if m.key() == b"\0head"
        ]
        self.rig.admin.incremental_alter_configs([topic])[topic].result()
        self.rig.wait(
            lambda: (
                heads[-2] not in {(m.partition(), m.offset()) for m in self.rig.read("changelog")}
            )
        )
        self.lose_store()

    def expire_offsets(self):
        while self._workers:
            self.leave()
        self.rig.forget_offsets()

    def lose_store(self):
        self._kill_all()
        shutil.rmtree(self.rig.folder / "state")

    def stale_store(self):
        state, backup = self.rig.folder / "state", self.rig.folder / "backup"
        self._kill_all()
        shutil.copytree(state, backup)
        self._settle(1)
        time.sleep(1)
        self.lose_store()
        backup.rename(state)

    def _kill_all(self):
        while self._workers:
            self.kill()

    def _pick(self):
        return self._workers.pop(self._rng.randrange(len(self._workers)))

    def _owned(self):
        ready = [worker for worker in self._workers if worker.ready]
        held = [worker.metric("shoal_owned_partitions") for worker in ready]
        return len(ready) == len(self._workers) and all(held) and sum(held)

    def _settle(self, at_least):
        while len(self._workers) < at_least:
            self._workers.append(self.rig.start(self._launcher))
        self.rig.wait(lambda: self._owned() == 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brokers", type=int, default=1, choices=(1, 3))
    args = parser.parse_args()
    faults = random.Random(args.seed).choices(FAULTS, k=args.faults)
    if is_cluster := args.brokers > 1:
        faults[::3] = ["lose_one_broker"] * len(faults[::3])
    folder = Path(tempfile.mkdtemp(prefix="shoal-faults-"))
    print(f"Logs are in {folder}, and stay there if a check fails", flush=True)
    kafka = LocalCluster(folder, args.brokers, settings=QUICK_BROKER)
    try:
        kafka.start()
        with Rig(kafka.address, folder) as rig:
            storm = Storm(rig, kafka, args.seed, fewest_workers=2 if is_cluster else 1)
            storm.run(faults)
    finally:
        kafka.stop()
    shutil.rmtree(folder)
    print(f"Passed {dict(Counter(faults))} with {storm.load}")


if __name__ == "__main__":
    main()
