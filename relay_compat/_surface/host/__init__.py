"""A program's own start and stop. Whatever its line calls them, they go through `activate`."""

from functools import cache

from relay_compat._changes import has_change
from relay_compat._releases import Line
from relay_compat._surface.host.global_form import GlobalPlugin
from relay_compat._surface.host.handle_form import HandlePlugin


@cache
def plugin_module_of(line: Line) -> object:
    """Has, as its attributes, the functions of that line's `nemo_relay.plugin` that touch the host."""
    return HandlePlugin(line) if has_change(line, "owning_handle") else GlobalPlugin(line)
