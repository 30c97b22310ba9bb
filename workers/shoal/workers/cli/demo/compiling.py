"""A first run's wait for the kernels: on two cores, and with a progress bar."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from subprocess import DEVNULL, Popen

from rich.progress import Progress

import shoal.engine.cds.rehearsal
import shoal.engine.scmr.rehearsal
from shoal.engine.jit import compiled_share

_LOOK_EVERY_S = 0.1


def wait_for_kernels(is_waiting: Callable[[], bool]) -> None:
    """The worker begins with those of clusters, so another process caches those of entities."""
    is_cold = compiled_share() < 1
    with ExitStack() as stack:
        if is_cold:
            program = f"from {shoal.engine.scmr.rehearsal.__name__} import rehearse; rehearse()"
            command = sys.executable, "-P", "-c", program
            stack.callback(stack.enter_context(Popen(command, stderr=DEVNULL)).kill)
        bar = stack.enter_context(Progress(transient=True, disable=not is_cold))
        task = bar.add_task("Compiling the kernels", total=1)
        while is_waiting():
            bar.update(task, completed=compiled_share())
            time.sleep(_LOOK_EVERY_S)
