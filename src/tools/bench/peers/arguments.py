"""What the benchmarks' command lines take."""

import argparse
from collections.abc import Callable, Sequence
from typing import TypeVar

_Case = TypeVar("_Case")


def list_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for word in text.split(","):
            if word not in known:
                raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def add_choices(parser: argparse.ArgumentParser, name: str, known: list[str]) -> None:
    some = f"comma-separated: {', '.join(known)} (default all)"
    flag = f"--{name}" if len(name) > 1 else f"-{name}"
    parser.add_argument(flag, type=list_of(known), default=known, help=some)


def add_filters(
    parser: argparse.ArgumentParser, cases: Sequence[object], fields: Sequence[str]
) -> None:
    """An option for each of these fields of a case."""
    for name in fields:
        add_choices(parser, name, [*map(str, sorted({getattr(case, name) for case in cases}))])


def filtered(cases: list[_Case], options: argparse.Namespace, fields: Sequence[str]) -> list[_Case]:
    return [
        case
        for case in cases
        if all(str(getattr(case, name)) in getattr(options, name) for name in fields)
    ]
