"""The one way to hold a time limit that several waits share."""

import threading
import time

from relay_compat._errors import RelayCompatError

_LONGEST_WAIT = threading.TIMEOUT_MAX / 2  # locks refuse to wait for longer


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """Seconds, never below zero, and so fit to be any wait's timeout."""
        return min(max(self._end - time.monotonic(), 0), _LONGEST_WAIT)

    def has_passed(self) -> bool:
        return self.left() == 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier one, for a step that must leave time to those after it."""
        return Deadline(self.left() * fraction)


def checked_timeout(seconds: float) -> float:
    """For a timeout that a caller gave."""
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise RelayCompatError("a timeout is a number of seconds, zero or more")
    return min(seconds, _LONGEST_WAIT)
