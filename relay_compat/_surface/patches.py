"""What a line's code gets for a name, now that a mock or a tracing library may have put its own value there.

A patch has the form of the line that made it. So no other line gets it, and Relay's own code gets it only where the
installed form is the same.
"""

from collections.abc import Callable
from typing import Any

from relay_compat._releases import Line
from relay_compat._surface.api import INSTALLED
from relay_compat._surface.lines import seen_by

AS_INSTALLED: Any = object()
_patches: dict[tuple[Line, str], Any] = {}


def value_for(line: Line | None, name: str) -> Any:
    """AS_INSTALLED if the line doesn't differ there; MISSING if it lacks the name."""
    if line is None or name not in seen_by(line).adapted:
        return AS_INSTALLED
    return _patches.get((line, name), seen_by(line)[name])


def put(line: Line | None, name: str, value: Any, put_in_relay: Callable[[Any], None]) -> None:
    # An undoing is known by its value, since pytest does it from other code than made the patch.
    undone = [each for each, patched in list(_patches) if patched == name and seen_by(each)[name] is value]
    for each in undone:
        del _patches[each, name]
        if name not in seen_by(each).reshaped:
            put_in_relay(INSTALLED[name])
    if undone:
        return
    if line and name in seen_by(line).adapted:
        _patches[line, name] = value
    if not (line and name in seen_by(line).reshaped):
        put_in_relay(value)
