"""`shoal review`: asks about the pairs that would teach a model most, in files or in a worker."""

import argparse
import sys
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.entities import Question
from shoal.schemas.rows import Decision, Member
from shoal.workers.cli.resolve import add_resolving_options
from shoal.workers.cli.support.pairs import print_question
from shoal.workers.cli.support.worker_api import add_url_option, ask_worker
from shoal.workers.files.source_file import naming

_TOGETHER = 5  # questions, after which the answers choose the next ones
_MOST_ASKED_FOR = 100  # as a worker allows
_TYPES: dict[str, Any] = {"y": "must-link", "n": "cannot-link"}
_PROMPT = "The same? [y]es, [n]o, [s]kip, [u]ndo, [q]uit: "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="resolved as by `shoal resolve`")
    add_url_option(parser)
    add_resolving_options(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.files) == bool(args.url):
        raise UsageError("give either the files that hold the records, or a worker's --url")
    if args.files and not args.decisions:
        raise UsageError("give --decisions FILE, to which the answers are added")
    if any(path == "-" or path.endswith("=-") for path in (*args.files, args.decisions or "")):
        raise UsageError("standard input gives the answers, so it cannot be a file")
    with ExitStack() as stack:
        file = stack.enter_context(_open_to_add(args.decisions)) if args.decisions else None
        if args.url:
            review = _Review(partial(_ask_for, args), partial(_send, args), file)
        else:
            from shoal.workers.cli.support.resolving import resolved

            model = stack.enter_context(resolved(args.files, args)).model
            review = _Review(
                model.review, lambda one: getattr(model.decide(one), "cause", ""), file
            )
        review.run()


def _open_to_add(path: str) -> BinaryIO:
    with naming(path):
        file = Path(path).open("a+b", buffering=0)  # noqa: SIM115  (the caller closes it)
        file.seek(0)
        held = file.read()
    if not held.removeprefix(BOM_UTF8).lstrip().startswith(b"{") and held.strip():
        file.close()
        raise UsageError(f"{path}: answers are added as JSON Lines, and it holds something else")
    file.write(b"\n" * (held[-1:] not in b"\n"))
    return file


def _ask_for(args: argparse.Namespace, limit: int) -> list[Question]:
    return ask_worker(args, f"review?limit={limit}", list[Question])


def _send(args: argparse.Namespace, decision: Decision) -> str:
    try:
        ask_worker(args, "decisions", dict, decision)
    except UsageError as error:
        if "answered 409" not in str(error):
            raise
        return "the decision contradicts earlier ones"
    return ""


def _key() -> str:
    """One letter, with no need of Enter in a terminal. The end of the input quits."""
    import termios
    import tty

    with ExitStack() as stack:
        if not sys.stdin.isatty():
            return next((line.strip()[0].lower() for line in sys.stdin if line.strip()), "q")
        stack.callback(
            termios.tcsetattr, sys.stdin, termios.TCSADRAIN, termios.tcgetattr(sys.stdin)
        )
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        return sys.stdin.read(1).lower().replace("\x04", "q") or "q"


def _sides(question: Question) -> tuple[Member, Member]:
    left, right = sorted(Member(side.source, side.id) for side in (question.left, question.right))
    return left, right


class _Review:
    def __init__(
        self,
        questions: Callable[[int], list[Question]],
        decide: Callable[[Decision], str],
        file: BinaryIO | None,
    ) -> None:
        """`decide` returns why it refuses, if it does."""
        self._questions, self._decide, self._file = questions, decide, file
        self._waiting: list[Question] = []
        self._answered: list[Question] = []
        self._shown: set[tuple[Member, Member]] = set()

    def run(self) -> None:
        while self._waiting or self._find_more():
            question = self._waiting.pop(0)
            self._shown.add(_sides(question))
            print()
            print_question(question)
            print(_PROMPT, end="", flush=True)
            while (key := _key()) not in "ynsuq":
                pass
            print(key)
            if key == "q":
                break
            if key == "u":
                undone = [self._answered.pop()] if self._answered else []
                self._waiting[:0] = [*undone, question]
                for one in undone:
                    self._rule("forget", one)
            elif key != "s" and self._rule(_TYPES[key], question):
                self._answered.append(question)
        else:
            print("There is nothing more to ask.")
        print(f"{len(self._answered)} answered")

    def _find_more(self) -> bool:
        skipped = len(self._shown) - len(self._answered)
        found = self._questions(min(_TOGETHER + skipped, _MOST_ASKED_FOR))
        self._waiting = [one for one in found if _sides(one) not in self._shown][:_TOGETHER]
        return bool(self._waiting)

    def _rule(self, type: Any, question: Question) -> bool:
        decision = Decision(type, *_sides(question))
        if cause := self._decide(decision):
            print(f"Not taken: {cause}")
        elif self._file:
            self._file.write(msgspec.json.encode(decision) + b"\n")
        return not cause
