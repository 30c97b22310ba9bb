"""A real single-node Apache Kafka from Apache's jars, for development and tests.

    python deploy/broker.py [PORT]

It needs Java 17 or later, and Maven to fetch the jars once.
"""

import fcntl
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

POM = Path(__file__).with_name("kafka-pom.xml")
JARS = Path(__file__).parents[1] / ".cache" / "kafka"


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def single_node(controller: str) -> dict[str, object]:
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 2,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 2,
        "group.initial.rebalance.delay.ms": 0,
        "log.cleaner.dedupe.buffer.size": 2**26,
    }


def _fetch_jars() -> None:
    fetched = JARS / POM.name
    with POM.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the tests start brokers from several processes
        if not fetched.exists() or fetched.read_bytes() != POM.read_bytes():
            shutil.rmtree(JARS, ignore_errors=True)
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={JARS}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
            shutil.copy(POM, fetched)


class LocalKafka:
    """`listeners` adds a port for each name; `settings` adds to or replaces the broker's own.

    It goes on from any data that an earlier broker left in `folder`.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        settings: dict[str, object] | None = None,
        listeners: dict[str, str] | None = None,
    ) -> None:
        _fetch_jars()
        self.folder = folder
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols} | (
            {"PLAINTEXT": port} if port else {}
        )
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        public = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        controller = f"127.0.0.1:{free_port()}"
        protocols["CONTROLLER"] = "PLAINTEXT"
        defaults = single_node(controller) | {
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "listener.security.protocol.map": ",".join(f"{k}:{v}" for k, v in protocols.items()),
            "log.dirs": (folder / "data").as_posix(),
        }
        self._properties = folder / "server.properties"
        lines = (f"{key}={value}\n" for key, value in (defaults | (settings or {})).items())
        self._properties.write_text("".join(lines))
        storage = ["format", "--cluster-id", "c2hvYWwtbG9jYWwta2Fma2", "--config", self._properties]
        if not (folder / "data").exists():
            command = self._java("kafka.tools.StorageTool", *storage)
            subprocess.run(command, check=True, stdout=sys.stderr)

    def start(self) -> None:
        with (self.folder / "broker.log").open("ab") as log:
            command = self._java("kafka.Kafka", self._properties)
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.ports["PLAINTEXT"])):
                    return
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start:\n{(self.folder / 'broker.log').read_text()}")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _java(self, *arguments: str | Path) -> list[str | Path]:
        # The quick compiler and the serial collector leave the cores to the worker.
        tuning = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", *tuning, quiet, "-cp", JARS / "*", *arguments]


def main() -> None:
    if missing := missing_tools():
        sys.exit(f"The local broker needs {' and '.join(missing)} on the PATH.")
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    port = int(sys.argv[1]) if sys.argv[1:] else 9092
    with socket.socket() as probe:
        if not probe.connect_ex(("127.0.0.1", port)):
            sys.exit(f"Port {port} is in use. Choose another with KAFKA_PORT.")
    with tempfile.TemporaryDirectory(prefix="shoal-kafka-") as folder:
        kafka = LocalKafka(Path(folder), port)
        try:
            kafka.start()
            print(f"Kafka is listening on {kafka.address}", flush=True)
            kafka.process.wait()
            sys.exit(f"Kafka stopped:\n{(kafka.folder / 'broker.log').read_text()}")
        finally:
            kafka.stop()


if __name__ == "__main__":
    main()
