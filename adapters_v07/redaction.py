"""Our redaction on 0.7. A policy must work whatever the program's event loop does, as Relay's own does."""

from adapters_v07.loops import without_loop
from relay_compat._redaction import sanitizers
from relay_compat._runtime.calls import Callback


class Sanitizers(sanitizers.Sanitizers):
    @staticmethod
    def fit(kind: str, sanitizer: Callback) -> Callback:
        return without_loop(sanitizer)
