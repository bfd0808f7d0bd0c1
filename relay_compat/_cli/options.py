"""The options of the commands that take a document the way `activate` does."""

import argparse
from collections.abc import Iterable

from relay_compat._cli.output import release_argument
from relay_compat._errors import DetectionError
from relay_compat._releases import Release


def add_releases(parser: argparse.ArgumentParser) -> None:
    explanation = "a release, such as 0.7 or 0.7.3; may be repeated (default: that of the file's project)"
    parser.add_argument("--relay", action="append", type=release_argument, metavar="V", help=explanation)


def add_allow_loss(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-loss", action="store_true", help="leave out a destination that a release can't serve")


def add_expand_variables(parser: argparse.ArgumentParser) -> None:
    explanation = "fill in ${NAME} and ${NAME:-default} in the document's strings"
    parser.add_argument("--expand-variables", action="store_true", help=explanation)


def chosen_releases(arguments: argparse.Namespace, file: str | None = None) -> list[Release]:
    """Those of the flag; else the one of the file's own project."""
    return releases_by_file(arguments, [file])[file]


def releases_by_file(arguments: argparse.Namespace, files: Iterable[str | None]) -> dict[str | None, list[Release]]:
    if arguments.relay:
        return {file: list(dict.fromkeys(arguments.relay)) for file in files}
    from relay_compat._detect import OwnReleases, detected_release

    own = OwnReleases()
    try:
        return {file: [own.of(file) if file else detected_release(None)] for file in files}
    except DetectionError as problem:
        raise DetectionError(f"{problem}; name a release with --relay, such as --relay 0.7") from None
