"""Prints results as Markdown."""


def table(heading, method, columns, rows):
    print(f"### {heading}\n\n{method}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
