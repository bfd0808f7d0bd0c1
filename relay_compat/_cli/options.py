"""The options of the commands that take a document the way `activate` does."""

import argparse

from relay_compat._cli.output import release_argument
from relay_compat._errors import DetectionError
from relay_compat._releases import Release


def add_releases(parser: argparse.ArgumentParser) -> None:
    explanation = "a release, such as 0.7 or 0.7.3; may be repeated (default: the detected one)"
    parser.add_argument("--relay", action="append", type=release_argument, metavar="V", help=explanation)


def add_allow_loss(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-loss", action="store_true", help="leave out a destination that a release can't serve")


def chosen_releases(arguments: argparse.Namespace) -> list[Release]:
    if arguments.relay:
        return list(dict.fromkeys(arguments.relay))
    from relay_compat._detect import detected_release

    try:
        return [detected_release(None)]
    except DetectionError as problem:
        raise DetectionError(f"{problem}; name a release with --relay, such as --relay 0.7") from None
