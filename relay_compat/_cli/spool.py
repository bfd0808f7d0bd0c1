"""`relay-compat spool`: lists what waits on disk for each destination, or deletes it."""

import argparse
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from relay_compat._cli import output
from relay_compat._errors import UnreadableError
from relay_compat._findings import error
from relay_compat._sender import spool
from relay_compat._text import counted, printable

_EXAMPLES = """\
examples:
  relay-compat spool
  relay-compat spool --spool /var/lib/agent/spool --format json
  relay-compat spool --clear"""


class Backlog(NamedTuple):
    """What waits for one destination."""

    kind: str
    target: str
    spooled: int
    bytes: int
    oldest: str


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument("--spool", metavar="DIR", type=Path, help="the folder that `spool=` named (default: your own)")
    parser.add_argument("--clear", action="store_true", help="delete all that waits; it is then never sent")
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    root = arguments.spool or spool.default_root()
    if root is None:
        raise output.UsageError("this user has no home, and so no spool; name a folder with --spool")
    if arguments.spool and not root.is_dir():
        raise output.UsageError(f"--spool: {root} is not a folder")
    try:
        backlogs = _backlogs(root)
        if arguments.clear:
            spool.clear(root)
    except OSError as problem:
        raise UnreadableError([error("spool-unusable", problem.strerror or str(problem), path=str(root))]) from None
    if arguments.format == "json":
        listed = [each._asdict() for each in backlogs]
        output.print_json(ok=True, folder=str(root), cleared=arguments.clear, destinations=listed, findings=[])
    else:
        _print_text(root, backlogs, is_cleared=arguments.clear)
    return 0


def _backlogs(root: Path) -> list[Backlog]:
    by_destination = defaultdict(list)
    for entry in spool.entries_of(root):
        label = spool.label_of(entry)
        by_destination[(label.kind, label.target) if label else ("damaged", "")].append(entry)
    return [_backlog(kind, target, entries) for (kind, target), entries in sorted(by_destination.items())]


def _backlog(kind: str, target: str, entries: list[spool.Entry]) -> Backlog:
    oldest = datetime.fromtimestamp(min(entry.written_at for entry in entries), UTC)
    count, size = sum(entry.count for entry in entries), sum(entry.size for entry in entries)
    return Backlog(kind, target, count, size, oldest.isoformat(timespec="seconds"))


def _print_text(root: Path, backlogs: list[Backlog], *, is_cleared: bool) -> None:
    if backlogs:
        rows = [("Kind", "Destination", "Items", "Bytes", "Oldest"), *([*map(str, each)] for each in backlogs)]
        print(*output.aligned(rows), "", sep="\n")
    items = counted(sum(each.spooled for each in backlogs), "item")
    print(output.inert(printable(f"{items} {'deleted from' if is_cleared else 'waiting in'} {root}")))
