"""What the process that `forked` forks has loaded."""

import gc
import importlib

from shoal.engine.kinds import KINDS

importlib.import_module("shoal.workers.web.server")
for kind in KINDS.values():
    kind.rehearse()
gc.freeze()
