"""`shoal schema`: JSON Schemas, and a pipeline's AsyncAPI document."""

import argparse
from pathlib import Path

from shoal.engine.kinds import kind_of, model_topics
from shoal.schemas.errors import UsageError
from shoal.schemas.loading import load_pipeline
from shoal.schemas.outputs.asyncapi import asyncapi
from shoal.schemas.outputs.json_schemas import NAMES, as_json, json_schema, schema_files
from shoal.workers.steps.encoders import output_shapes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    wanted = parser.add_mutually_exclusive_group(required=True)
    wanted.add_argument(
        "name", nargs="?", choices=NAMES, metavar="NAME", help=f"print one of: {', '.join(NAMES)}"
    )
    wanted.add_argument("--out", type=Path, metavar="DIR", help="write every JSON Schema to DIR")
    wanted.add_argument(
        "--asyncapi", type=Path, metavar="PIPELINE", help="print this pipeline's AsyncAPI document"
    )


def run(args: argparse.Namespace) -> None:
    if args.name:
        print(as_json(json_schema(args.name)), end="")
    elif args.asyncapi:
        pipeline = load_pipeline(args.asyncapi)
        metrics = [kind_of(pipeline, model).metrics for model in pipeline.models]
        print(
            as_json(
                asyncapi(pipeline, model_topics(pipeline), metrics, dict(output_shapes(pipeline)))
            ),
            end="",
        )
    else:
        try:
            args.out.mkdir(parents=True, exist_ok=True)
            for name, text in schema_files().items():
                (args.out / name).write_text(text)
        except OSError as error:
            raise UsageError(f"--out: cannot write to {args.out}: {error.strerror}") from None
