"""The one line at each start that tells an operator what runs: the release, the adapted lines and the destinations."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from relay_compat._registry import installed
from relay_compat._text import printable
from relay_compat._version import __version__

if TYPE_CHECKING:
    from relay_compat._document.destinations import Destination

_lines: dict[str, list[str]] = {}  # the code that each line is given to


def note_line(line: str, whose: str | None) -> None:
    """Records that a line is in use, and by which package, if it isn't simply the program's."""
    packages = _lines.setdefault(line, [])
    if whose and whose not in packages:
        packages.append(whose)


def announce(destinations: Iterable["Destination"]) -> None:
    lines = [f"{line} ({', '.join(packages)})" if packages else line for line, packages in _lines.copy().items()]
    adapted = f", for code written for {' and '.join(lines)}" if lines else ""
    places = ", ".join(f"{each.kind} to {each.target}" for each in destinations) or "nothing"
    message = f"relay-compat {__version__} started Relay {installed()}{adapted}; it sends {places}"
    logging.getLogger("relay_compat").info("%s", printable(message))
