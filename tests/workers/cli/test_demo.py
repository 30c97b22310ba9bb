import re
import subprocess

import pytest

from tests.rig import PATIENCE_S, SHOAL


@pytest.mark.slow
def test_the_demo_prints_what_it_read_back(tmp_path):
    command = [*SHOAL, "demo", "--seconds", "3", "--http", "127.0.0.1:0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    counts = re.search(r"(\d+) listings are (\d+) customers", done.stdout.replace(",", ""))
    listings, customers = map(int, counts.groups())
    assert listings / 3 <= customers < listings / 1.5  # a customer is in up to three sources
    assert re.search(r"lisbon .* \d+: \d+, \d+: \d+", done.stdout)
    assert list(tmp_path.iterdir()) == []
