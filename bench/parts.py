"""A benchmark of several parts, any of which may be run alone."""

import argparse
from collections.abc import Callable


def run_parts(parser: argparse.ArgumentParser, *parts: Callable[[argparse.Namespace], None]) -> None:
    """Adds ``--only`` to the parser's options, and gives them to each part."""
    named = {part.__name__: part for part in parts}
    parser.add_argument("--only", choices=named, action="append", help="run only this part; may repeat")
    options = parser.parse_args()
    for name in options.only or named:
        named[name](options)
        print(flush=True)
