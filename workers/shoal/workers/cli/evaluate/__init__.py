"""`shoal evaluate`: the precision and recall of entities, and their worst errors."""

import argparse
from collections.abc import Callable
from pathlib import Path

import msgspec

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.entities import Explanation
from shoal.schemas.rows import Member
from shoal.workers.cli.evaluate import reading
from shoal.workers.cli.evaluate.scoring import Error, Groups, Scores, TrueGroups, Truth
from shoal.workers.cli.resolve import add_resolving_options
from shoal.workers.cli.support.pairs import name_of, print_explanation
from shoal.workers.cli.support.printing import print_json, print_table, printable

_THRESHOLDS = 0.1, 0.3, 0.5, 0.7, 0.9
_EXPLAINED = 200  # errors of each sort, among which the surest are found


class Report(msgspec.Struct):
    records: int  # that the truth speaks of
    threshold: float | None
    scores: Scores
    thresholds: dict[float, Scores]
    wrong_matches: list[Error]
    missed_matches: list[Error]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="resolved as by `shoal resolve`")
    parser.add_argument("--result", metavar="FILE", help="or what `resolve` or `replay` wrote")
    truth = parser.add_mutually_exclusive_group(required=True)
    truth.add_argument("--truth", metavar="COLUMN|FILE", help="each record's true group")
    truth.add_argument("--pairs", metavar="FILE", help="every true pair, or pairs with labels")
    parser.add_argument(
        "--errors", type=int, default=3, metavar="N", help="of each sort (default: 3)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_resolving_options(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.files) == bool(args.result):
        raise UsageError("give either the files to resolve, or a --result")
    report = _of_files(args) if args.files else _of_result(args)
    if args.json:
        print_json(report)
    else:
        _print(report)


def _read_truth(args: argparse.Namespace, found: Groups) -> Truth:
    if args.pairs:
        truth = reading.true_pairs(args.pairs, found)
    else:
        truth = reading.true_groups(args.truth, found, args.id or [])
    if not truth.records:
        raise UsageError(f"{args.pairs or args.truth}: no row has a label or a group")
    return truth


def _of_result(args: argparse.Namespace) -> Report:
    truth = _read_truth(args, found := reading.result(args.result))
    wrong, missed = (_worst(errors, args.errors) for errors in truth.errors(found))
    return Report(truth.records, None, truth.scores(found), {}, wrong, missed)


def _of_files(args: argparse.Namespace) -> Report:
    from shoal.workers.cli.support.resolving import resolved

    column = args.truth if args.truth and not Path(args.truth).is_file() else ""
    with resolved(args.files, args, column) as resolution:
        found, threshold = resolution.entities(), resolution.settings.threshold
        if column and not resolution.truths:
            raise UsageError(f"--truth: {column} is no file, and no row has a value of that name")
        truth = TrueGroups(resolution.truths, found) if column else _read_truth(args, found)
        explain = resolution.model.explain
        wrong, missed = (_worst(errors, args.errors, explain) for errors in truth.errors(found))
        others = {
            other: truth.scores(found if other == threshold else resolution.at_threshold(other))
            for other in sorted({*_THRESHOLDS, threshold})
        }
    return Report(truth.records, threshold, others[threshold], others, wrong, missed)


def _worst(
    errors: list[Error],
    count: int,
    explain: Callable[[Member, Member], Explanation | None] = lambda *_: None,
) -> list[Error]:
    """Those that cost the most pairs, and then those of which Shoal was surest."""
    errors = sorted(errors, key=lambda error: -error.pairs)[: max(count, _EXPLAINED)]
    for error in errors:
        error.explanation = explain(error.left, error.right)

    def sureness(error: Error) -> float:
        why = error.explanation
        return (why.probability if why.matched else 1 - why.probability) if why else 0

    return sorted(errors, key=lambda error: (-error.pairs, -sureness(error)))[: max(count, 0)]


def _print(report: Report) -> None:
    print(f"{report.records:,} records with a known answer\n")
    rows = [["threshold", "pair precision", "pair recall", "pair F1"]]
    rows[0] += "entity precision", "entity recall"
    for threshold, scores in report.thresholds.items() or [(None, report.scores)]:
        label = f"{threshold:g}{' *' * (threshold == report.threshold)}" if threshold else "-"
        shares = msgspec.structs.astuple(scores)
        rows.append([label, *("-" if share is None else f"{share:.3f}" for share in shares)])
    print_table(rows)
    for title, errors in (("Wrong", report.wrong_matches), ("Missed", report.missed_matches)):
        for error in errors:
            sides = f"{name_of(error.left)} and {name_of(error.right)}"
            print(f"\n{title} match, which costs {error.pairs:,} pair(s): {printable(sides)}")
            if error.explanation:
                print_explanation(error.explanation)
