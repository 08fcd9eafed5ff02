"""Tables as the docs have them."""

from collections.abc import Iterable, Sequence


def print_table(titles: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    print("| " + " | ".join(titles) + " |", "|---" * len(titles) + "|", sep="\n")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
