"""The two methods, with no Kafka, web code or clock."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shoal.engine.cds.clusterer import StreamClusterer
    from shoal.engine.scmr.resolver import EntityResolver

__all__ = ["EntityResolver", "StreamClusterer"]
_HOMES = {"EntityResolver": "scmr.resolver", "StreamClusterer": "cds.clusterer"}


def __getattr__(name: str) -> object:
    # Each method loads on first use, so that a program pays only for the one it runs.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
