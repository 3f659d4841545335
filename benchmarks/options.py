"""The options that every benchmark takes, so that `make bench ARGS=…` can pass them to all."""

import argparse
from typing import NamedTuple


class Options(NamedTuple):
    runs: int
    only: list[str]

    def wants(self, title):
        return not self.only or any(text.lower() in title.lower() for text in self.only)


def parse_options(description, *, runs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=runs, help=f"timed rounds of each row (default: {runs})")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="TEXT", help="only the rows with one of these in their title"
    )
    options = Options(**vars(parser.parse_args()))
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options
