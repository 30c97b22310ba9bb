"""A real Apache Kafka from Apache's jars, for development and tests.

    python deploy/broker.py [PORT] [--brokers 3]

It needs Java 25, and Maven 3.10 to fetch the jars once.
"""

import argparse
import fcntl
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

POM = Path(__file__).with_name("kafka-pom.xml")
JARS = Path(__file__).parents[1] / ".cache" / "kafka"
# The quick compiler and the serial collector leave the cores to the worker.
JAVA = [
    *("java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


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


def fetch_jars(pom: Path = POM, jars: Path = JARS) -> None:
    fetched = jars / pom.name
    with pom.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the tests start brokers from several processes
        if not fetched.exists() or fetched.read_bytes() != pom.read_bytes():
            shutil.rmtree(jars, ignore_errors=True)
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", pom, *goal], check=True)
            shutil.copy(pom, fetched)


def set_quota(address: str, client_id: str, bytes_a_second: int) -> None:
    """Limits what one client may produce."""
    fetch_jars()
    tool = ["java", "-cp", JARS / "*", "org.apache.kafka.tools.ConfigCommand"]
    client = ["--bootstrap-server", address, "--entity-type", "clients", "--entity-name", client_id]
    change = ["--alter", "--add-config", f"producer_byte_rate={bytes_a_second}"]
    subprocess.run([*tool, *client, *change], check=True, capture_output=True)


class LocalKafka:
    """`listeners` adds a port for each name; `settings` adds to or replaces the broker's own.

    It goes on from any data that an earlier broker left in `folder`, and loads plug-ins from there.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        settings: dict[str, object] | None = None,
        listeners: dict[str, str] | None = None,
        controller: str | None = None,
    ) -> None:
        fetch_jars()
        self.folder = folder
        self.process: subprocess.Popen[bytes] | None = None
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols} | (
            {"PLAINTEXT": port} if port else {}
        )
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        public = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        controller = controller or f"127.0.0.1:{free_port()}"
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
        raise RuntimeError(f"Kafka did not start:\n{self.log()}")

    def wait(self) -> None:
        if self.process:
            self.process.wait()

    def log(self) -> str:
        return (self.folder / "broker.log").read_text()

    def stop(self) -> None:
        if not self.process:
            return
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _java(self, *arguments: str | Path) -> list[str | Path]:
        return [*JAVA, "-cp", f"{JARS / '*'}:{self.folder}", *arguments]


class LocalCluster:
    """Brokers that each hold every partition, and vote. A majority of them can go on alone."""

    def __init__(
        self,
        folder: Path,
        count: int,
        port: int | None = None,
        settings: dict[str, object] | None = None,
    ) -> None:
        voters = {node: f"127.0.0.1:{free_port()}" for node in range(1, count + 1)}
        shared: dict[str, object] = {
            "controller.quorum.voters": ",".join(f"{node}@{at}" for node, at in voters.items()),
            "default.replication.factor": count,
            "offsets.topic.replication.factor": count,
            "transaction.state.log.replication.factor": count,
            "min.insync.replicas": count // 2 + 1,
            "transaction.state.log.min.isr": count // 2 + 1,
        }

        def make(node: int) -> LocalKafka:
            (own := folder / f"broker-{node}").mkdir(exist_ok=True)
            given = shared | {"node.id": node} | (settings or {})
            return LocalKafka(own, port if node == 1 else None, given, controller=voters[node])

        with ThreadPoolExecutor() as pool:
            self.brokers = list(pool.map(make, voters))
        self.address = ",".join(broker.address for broker in self.brokers)

    def start(self) -> None:
        with ThreadPoolExecutor() as pool:  # none listens until a majority is up
            list(pool.map(LocalKafka.start, self.brokers))

    def stop(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(LocalKafka.stop, self.brokers))


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs Apache Kafka until it is interrupted.")
    parser.add_argument("port", type=int, nargs="?", default=9092, help="of the first broker")
    parser.add_argument("--brokers", type=int, default=1)
    args = parser.parse_args()
    if missing := missing_tools():
        sys.exit(f"The local broker needs {' and '.join(missing)} on the PATH.")
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    with socket.socket() as probe:
        if not probe.connect_ex(("127.0.0.1", args.port)):
            sys.exit(f"Port {args.port} is in use. Choose another with KAFKA_PORT.")
    with tempfile.TemporaryDirectory(prefix="shoal-kafka-") as folder:
        kafka = LocalCluster(Path(folder), args.brokers, args.port)
        try:
            kafka.start()
            print(f"Kafka is listening on {kafka.address}", flush=True)
            for broker in kafka.brokers:
                broker.wait()
            sys.exit(f"Kafka stopped:\n{kafka.brokers[-1].log()}")
        finally:
            kafka.stop()


if __name__ == "__main__":
    main()
