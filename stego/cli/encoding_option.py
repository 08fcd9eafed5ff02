"""The `--encoding` flag of `hide` and `reveal`."""

from argparse import ArgumentParser


def add_encoding(parser: ArgumentParser, flags: str) -> None:
    """Adds the flag. `flags` names the options whose file it describes."""
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help=f"that of {flags}, such as cp1251 (default: UTF-8, UTF-16 or Windows-1252)",
    )
