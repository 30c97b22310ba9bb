"""What can be checked of the image without a Docker engine."""

import importlib
import pkgutil
import subprocess
import sys

import pytest
import yaml
from numba.extending import is_jitted

import shoal.engine
from deploy import compile_kernels
from tests.tools import ROOT


def kernels_never_reached():
    """Runs the script. A kernel is reached if Python called it, or a reached kernel names it."""
    compile_kernels.main()
    modules = pkgutil.walk_packages(shoal.engine.__path__, "shoal.engine.")
    values = (v for found in modules for v in vars(importlib.import_module(found.name)).values())
    kernels = {value for value in values if is_jitted(value)}
    reached = [kernel.py_func for kernel in kernels if kernel.signatures]
    for function in reached:
        for value in map(function.__globals__.get, function.__code__.co_names):
            callee = getattr(value, "py_func", value)
            if hasattr(callee, "__globals__") and callee not in reached:
                reached.append(callee)
    return sorted(kernel.__name__ for kernel in kernels if kernel.py_func not in reached)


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
