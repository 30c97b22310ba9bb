"""Reads a pipeline file. Every fault is a `UsageError` that starts with the key's path."""

from pathlib import Path
from typing import Any

import msgspec

from shoal.schemas.errors import UsageError
from shoal.schemas.loading.checks import check_pipeline
from shoal.schemas.loading.conversion import convert
from shoal.schemas.loading.file_schema import pipeline_schema
from shoal.schemas.loading.substitution import Substitution
from shoal.schemas.loading.yaml_file import read_yaml
from shoal.schemas.settings.pipeline import Pipeline

__all__ = ["load_pipeline", "parse_pipeline", "pipeline_schema"]


def load_pipeline(path: str | Path) -> Pipeline:
    path = Path(path)
    try:
        return parse_pipeline(read_yaml(path), path.absolute().parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def parse_pipeline(written: object, folder: Path = Path()) -> Pipeline:
    """Checks a pipeline given as plain data. Relative paths start at `folder`."""
    substitution = Substitution(folder)
    try:
        pipeline = _anchor_paths(convert(substitution.apply(written), Pipeline), folder)
        check_pipeline(pipeline)
    except UsageError as error:
        raise UsageError(substitution.conceal(str(error))) from None
    return pipeline


def _anchor_paths(pipeline: Pipeline, folder: Path) -> Pipeline:
    def anchor(block: Any, *keys: str) -> Any:
        paths = {key: path for key in keys if (path := getattr(block, key))}
        return msgspec.structs.replace(
            block, **{key: str(folder / Path(path).expanduser()) for key, path in paths.items()}
        )

    registry = pipeline.schema_registry
    anchored: Pipeline = msgspec.structs.replace(
        anchor(pipeline, "state_dir"),
        sources={name: anchor(source, "schema") for name, source in pipeline.sources.items()},
        schema_registry=registry and anchor(registry, "ca_file", "certificate_file", "key_file"),
    )
    return anchored
