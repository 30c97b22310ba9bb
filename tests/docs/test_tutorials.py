"""Follows each tutorial as a reader would, with Shoal installed from its wheel."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.broker import free_port
from tests.postgres import capture
from tests.rig import Process, Rig
from tests.tools import ROOT, program

TUTORIALS = ROOT / "docs/tutorials"
# A block, the file to save it as, and the output shown after it.
BLOCK = re.compile(
    r"(?:`(?P<file>[\w.]+)`:\n\n)?^```(?P<language>\w+)\n(?P<body>.*?)^```\n"
    r"(?:\n```text\n(?P<output>[^`]*)```\n)?",
    re.MULTILINE | re.DOTALL,
)
ROUGH_COUNT = re.compile(r"\d+(?= rides| entities)")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a shell in which the wheel is installed, beside our dependencies."""
    folder, uv = tmp_path_factory.mktemp("wheel"), [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", folder, ROOT], check=True)
    (wheel,), site = folder.glob("*.whl"), folder / "site"
    options = ["--no-deps", "--python", sys.executable, "--target", site]
    subprocess.run([*uv, "pip", "install", *options, wheel], check=True)
    path = os.pathsep.join(
        [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    return {"PATH": path, "PYTHONPATH": str(site)}


def is_as_shown(printed, shown):
    """`…` stands for any text, and counts of rides and entities may be 3% off."""
    pattern = r"(\d+)".join(map(re.escape, ROUGH_COUNT.split(shown.strip()))).replace("…", ".*")
    found = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    counts = [int(count) for count in ROUGH_COUNT.findall(shown)]
    return bool(found) and list(map(int, found.groups())) == pytest.approx(counts, rel=0.03)


def shell(commands):
    # `head` may close a pipe early, so only the last command of a pipe counts.
    return subprocess.run(["bash", "-ec", commands], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["catalogue", "customers", "postgres", "hotspots", "traffic"])
def test_tutorial(name, installed, broker, tmp_path, monkeypatch, request):
    program("curl")
    monkeypatch.chdir(tmp_path)
    for variable, value in installed.items():
        monkeypatch.setenv(variable, value)
    text = "".join((TUTORIALS / f"{page}.md").read_text() for page in ("README", name))
    if name == "postgres":
        port = request.getfixturevalue("database").port
        text = text.replace("-p 5432", f"-p {port}").replace("port=5432", f"port={port}")
    text = text.replace("localhost:9092", broker).replace(":6066", f":{free_port()}")
    assert sum(1 + bool(b["output"]) for b in BLOCK.finditer(text)) == text.count("```") / 2

    with Rig(broker, tmp_path) as rig:
        for block in BLOCK.finditer(text):
            body, shown = block["body"], block["output"]
            if block["language"] in ("python", "yaml", "properties"):
                Path(block["file"]).write_text(body)
            elif "deploy/capture.py" in body:
                capture(rig, body.split()[-1])
            elif body.startswith("shoal run"):
                rig.processes.append(worker := Process(body.split(), tmp_path / "worker.log"))
                rig.wait(lambda: worker.ready)
            elif block["language"] == "sh":
                follow(rig, body, shown)
        assert [worker.get(path)[0] for path in ("/", "/page/main.js")] == [200, 200]
        assert worker.end(signal.SIGINT) == 0
        follow(rig, re.search(r"`(shoal reset .*?)`", text)[1], None)


def follow(rig, commands, shown):
    tries = []

    def works():
        tries.append(done := shell(commands))
        return done.returncode == 0 and (shown is None or is_as_shown(done.stdout, shown))

    try:
        # Results of a running worker take a moment, so a reader would look again.
        rig.wait(works, timeout_s=60 if rig.processes and shown else 0, every_s=0.5)
    except TimeoutError:
        pytest.fail(f"{commands}printed:\n{tries[-1].stdout}{tries[-1].stderr}instead of:\n{shown}")
