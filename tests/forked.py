"""Workers for tests, forked from a process that has done their imports and loaded the kernels.

That is most of a start, and the tests make over a hundred.
"""

import multiprocessing
import os
import subprocess
import sys

from shoal.workers.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


def _run(arguments, log_path, environment):
    os.environ.clear()
    os.environ.update(environment)
    with log_path.open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    sys.exit(main(arguments))


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, log_path):
        given = list(map(str, arguments)), log_path, dict(os.environ)
        self._process = _CONTEXT.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout_s):
        self._process.join(timeout_s)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("shoal", timeout_s)
        return self.poll()
