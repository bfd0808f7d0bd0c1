"""How Relay 0.6 takes calls and callbacks."""

import os

from adapters_v06 import credentials, sanitizers
from relay_compat._registry import bind
from relay_compat._runtime import forks, threads
from relay_compat._runtime.calls import Calls

CALLS = Calls(
    bind(__package__),
    uses_callers_loop=False,
    fit_sanitizer=sanitizers.fit,
    strip_credentials=credentials.strip,
)


def _notice_dispatcher() -> None:
    """The first event starts the thread that calls subscribers. Later lines restart it in a child; 0.6 doesn't."""
    if not forks.in_child() and threads.exist(threads.DISPATCHER):
        forks.note_started()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_notice_dispatcher)
