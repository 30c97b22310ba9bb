"""A PostgreSQL server of the tests' own, and Debezium on it."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from deploy.broker import free_port
from tests.rig import Process
from tests.tools import ROOT, program

DEBIAN = sorted(Path("/usr/lib/postgresql").glob("*/bin"))  # which keeps them off the PATH


class Postgres:
    def __init__(self, port):
        self.port = port

    def run(self, sql, database="postgres"):
        options = ["-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", str(self.port)]
        command = [program("psql"), *options, "-U", "postgres", database]
        return subprocess.run(
            command, input=sql, check=True, stdout=subprocess.PIPE, text=True
        ).stdout


@contextmanager
def running():
    programs = DEBIAN[-1] if DEBIAN else Path(program("initdb")).parent
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="shoal-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [programs / name, "-D", folder, *arguments]
            subprocess.run(command, check=True, user=user, cwd="/", stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c wal_level=logical -c fsync=off"
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", options)
        try:
            yield Postgres(port)
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def capture(rig, *files):
    """Starts Debezium with these connectors. The rig ends it."""
    command = [sys.executable, ROOT / "deploy/capture.py", *files]
    rig.processes.append(Process(command, rig.folder / "debezium.log"))
