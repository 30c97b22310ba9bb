import re
import subprocess

import pytest

from tests.rig import PATIENCE_S, SHOAL


@pytest.mark.slow
def test_the_demo_prints_what_it_read_back(tmp_path):
    command = [*SHOAL, "demo", "--seconds", "3", "--http", "127.0.0.1:0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    listings, songs = map(int, re.search(r"(\d+) listings are (\d+) songs", done.stdout).groups())
    assert listings / 3 <= songs < listings / 1.5  # a song is in up to three shops
    assert re.search(r"lisbon .* \d+: \d+, \d+: \d+", done.stdout)
    assert list(tmp_path.iterdir()) == []
