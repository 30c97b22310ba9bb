"""Prints results as Markdown."""

from collections import Counter


def table(heading, method, columns, rows):
    print(f"### {heading}\n\n{method}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def pairwise_f1(labels):
    """Of (entity, true group), one for each record."""
    both, ours, theirs = (
        sum(n * (n - 1) // 2 for n in Counter(some).values())
        for some in (labels, *zip(*labels, strict=True))
    )
    return 2 * both / (ours + theirs)
