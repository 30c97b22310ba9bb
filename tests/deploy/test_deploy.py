"""What can be checked of the image without a Docker engine."""

import ast
import importlib
import inspect
import pkgutil
import subprocess
import sys
from functools import reduce

import pytest
import yaml
from numba.extending import is_jitted

import shoal.engine
from shoal.engine.kinds import KINDS
from tests.tools import ROOT


def kernels_never_reached():
    """Of the kernels that any plain function names, gives those that the rehearsals miss."""
    for kind in KINDS.values():
        kind.rehearse()
    found = pkgutil.walk_packages(shoal.engine.__path__, "shoal.engine.")
    modules = [importlib.import_module(module.name) for module in found]
    values = [value for module in modules for value in vars(module).values()]
    kernels = {(value.__module__, value.__name__): value for value in values if is_jitted(value)}
    missed = set()
    for module in modules:
        for statement in ast.parse(inspect.getsource(module)).body:
            if (module.__name__, getattr(statement, "name", None)) not in kernels:
                for call in (one for one in ast.walk(statement) if isinstance(one, ast.Call)):
                    first, *rest = ast.unparse(call.func).split(".")
                    named = reduce(lambda a, b: getattr(a, b, None), rest, vars(module).get(first))
                    missed |= (
                        {named.__name__} if is_jitted(named) and not named.signatures else set()
                    )
    return sorted(missed)


@pytest.mark.slow
def test_the_image_compiles_every_kernel():
    # In a process of its own, where no other test has called a kernel.
    script = f"import {__name__} as test; print(*test.kernels_never_reached())"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == []
    )


def test_compose_mounts_files_that_exist():
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    mounts = [volume for service in services.values() for volume in service["volumes"]]
    paths = [m.removeprefix("${PIPELINE:-").split(":")[0].rstrip("}") for m in mounts]
    local = [ROOT / "deploy" / path for path in paths if path.startswith(".")]
    assert len(local) == 5
    assert all(path.exists() for path in local)
