"""The `shoal` command. Only the chosen command's module is imported, so `--help` is quick."""

import argparse
import os
import signal
import sys
from importlib import import_module

from shoal.schemas.errors import UsageError
from shoal.workers import logs

COMMANDS = {
    "run": "run the worker; start it again, anywhere, to scale out",
    "demo": "run the worker on an embedded broker with live sample feeds",
    "init": "sample topics or files and write a pipeline",
    "check": "validate a pipeline, and show what sample messages become",
    "replay": "run a pipeline on files, with no broker",
    "resolve": "find the records in files that describe the same thing",
    "explain": "say why two records did or did not match",
    "review": "answer the questions that teach an entity model most",
    "evaluate": "score entities against true groups or labelled pairs",
    "cluster": "cluster the rows of a file",
    "map": "propose which fields of two files correspond",
    "redrive": "send dead letters through the pipeline again",
    "reset": "delete a pipeline's own topics, offsets and local state",
    "schema": "print JSON Schemas or an AsyncAPI document",
}


def main(argv: list[str] | None = None) -> int:
    # Shoal's matrices are small, so BLAS threads would only spin. Set before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="shoal", description="Finds clusters and entities in Kafka topics and in files."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    logs.configure()
    try:
        return args.run(args) or 0
    except UsageError as error:
        print(f"shoal: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `shoal resolve ... | head`
        sys.stdout = None
        return 128 + signal.SIGPIPE
