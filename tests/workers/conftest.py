import csv
import io
import json
import logging
from typing import NamedTuple

import pytest

from shoal.workers import cli, logs


class Result(NamedTuple):
    code: int
    out: str
    said: str  # the error message and the log

    @property
    def rows(self):
        assert self.code == 0, self.said
        return list(csv.reader(io.StringIO(self.out, newline="")))[1:]


@pytest.fixture
def shoal(capsys, caplog, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logs, "configure", lambda: None)
    caplog.set_level(logging.INFO, "shoal")

    def run(*arguments):
        caplog.clear()
        try:
            code = cli.main(list(map(str, arguments)))
        except SystemExit as refusal:
            code = refusal.code
        out, err = capsys.readouterr()
        return Result(code, out, err + "\n".join(caplog.messages))

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        if isinstance(content, dict):
            content = json.dumps(content)
        elif isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
