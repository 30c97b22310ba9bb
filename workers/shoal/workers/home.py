"""A worker's folder. Workers that share a state directory each lock a folder of their own."""

import errno
import fcntl
import itertools
import os
import socket
import uuid
from pathlib import Path
from typing import IO

from shoal.engine.stores import DiskFault
from shoal.schemas.errors import UsageError
from shoal.schemas.settings.pipeline import Pipeline


def pipeline_folder(pipeline: Pipeline) -> Path:
    return Path(pipeline.state_dir) / pipeline.name


def lock(folder: Path) -> IO[str] | None:
    """The folder's id file, locked for as long as it stays open. None if a worker has it."""
    file = (folder / "id").open("a+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


class Home:
    def __init__(self, pipeline: Pipeline) -> None:
        for slot in itertools.count():
            self.folder = pipeline_folder(pipeline) / f"worker-{slot}"
            try:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                file = lock(self.folder)
                if file and not file.tell():  # unbuffered, so that a full disk fails only here
                    os.write(file.fileno(), uuid.uuid4().hex.encode())
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise DiskFault(f"{self.folder}: {error.strerror}") from None
                raise UsageError(f"state_dir: cannot use {self.folder}: {error.strerror}") from None
            if file:
                self._file = file
                break
        self._file.seek(0)
        # The same after a restart, which then ends its own open transaction at once. The host
        # name keeps copies of one volume from fencing each other.
        self.transactional_id = f"{pipeline.name}.{socket.gethostname()}.{self._file.read()}"

    def store(self, partition: int) -> Path:
        return self.folder / f"partition-{partition}"
