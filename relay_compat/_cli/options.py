"""The options of the commands that take a document the way `activate` does."""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

from relay_compat._cli.output import release_argument
from relay_compat._deadline import checked_timeout
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._findings import Finding, warning
from relay_compat._plan.options import Options
from relay_compat._releases import Release
from relay_compat._text import nearest


def line_argument(text: str) -> str:
    return release_argument(text).line.name


def _timeout(text: str) -> float:
    try:
        return checked_timeout(float(text))
    except (RelayCompatError, ValueError):
        raise argparse.ArgumentTypeError("should be a number of seconds, zero or more") from None


def _on(explanation: str) -> dict[str, Any]:
    return {"action": "store_true", "help": explanation}


def _off(explanation: str) -> dict[str, Any]:
    return {"action": "store_false", "help": explanation}


# By keyword of `activate`: its flags, each with argparse's settings.
FLAGS: dict[str, dict[str, dict[str, Any]]] = {
    "allow_loss": {"--allow-loss": _on("leave out a destination that a release can't serve")},
    "expand_variables": {"--expand-variables": _on("fill in ${NAME} and ${NAME:-default} in the document's strings")},
    "reliable": {
        "--reliable": _on("retry through outages, and count what arrives (the default)"),
        "--no-reliable": _off("leave delivery to Relay where it can do as asked"),
    },
    "spool": {
        "--spool": {"metavar": "DIR", "help": "keep there what can't be delivered"},
        "--no-spool": _off("keep it only in memory"),
    },
    "spans_as": {
        "--spans-as": {
            "metavar": "LINE",
            "type": lambda text: text if text == "installed" else line_argument(text),
            "help": "make spans as that line does, with its content; `installed` leaves them to Relay",
        }
    },
    "env_exporters": {
        "--env-exporters": _on("add exporters from OTEL_EXPORTER_OTLP_* (default: for a program for 0.10 or later)"),
        "--no-env-exporters": _off("add none"),
    },
    "join_traces": {"--join-traces": _on("make one trace of Relay's spans and the OpenTelemetry SDK's")},
    "close_timeout": {"--close-timeout": {"metavar": "SECONDS", "type": _timeout, "help": "what closing may take"}},
    "strip_credentials": {"--no-strip-credentials": _off("on Relay 0.6, leave credential headers in events")},
}


def add_releases(parser: argparse.ArgumentParser) -> None:
    explanation = "a release, such as 0.7 or 0.7.3; may be repeated (default: that of the file's project)"
    parser.add_argument("--relay", action="append", type=release_argument, metavar="V", help=explanation)


def add_flags(parser: argparse.ArgumentParser, keywords: Iterable[str] = FLAGS) -> None:
    """Adds the flags for some of `activate`'s keywords, or for all that have one."""
    for keyword in keywords:
        for flag, settings in FLAGS[keyword].items():
            parser.add_argument(flag, dest=keyword, default=argparse.SUPPRESS, **settings)


def add_ignore(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore",
        action="extend",
        type=lambda codes: codes.replace(",", " ").split(),
        default=[],
        metavar="CODE",
        help="leave out the findings with this code; repeat it, or separate codes with commas",
    )


def unknown_codes(ignored: Iterable[str]) -> Iterator[Finding]:
    """Warns of each word of `--ignore` that is no finding's code."""
    from relay_compat._codes import CODES

    for code in dict.fromkeys(ignored):
        if code not in CODES:
            near = nearest(code, CODES)
            hint = f"did you mean {near}?" if near else "a finding shows its code in brackets"
            message = f"--ignore {code[:80]} leaves nothing out: no finding has that code"
            yield warning("unknown-code", message, hint=hint)


def keywords_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the keywords whose flags were given."""
    return {keyword: getattr(arguments, keyword) for keyword in FLAGS if keyword in arguments}


def options_of(arguments: argparse.Namespace) -> Options:
    return Options(**keywords_of(arguments))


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
