"""All that is true of Relay 0.6 alone. Private: use it through `relay_compat`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from relay_compat._registry import Adapter
from relay_compat._releases import Line

if TYPE_CHECKING:
    from relay_compat._changes import Change
    from relay_compat._plan.dialect import Dialect
    from relay_compat._plan.differences import Difference
    from relay_compat._redaction.sanitizers import Sanitizers
    from relay_compat._runtime.calls import Calls
    from relay_compat._runtime.manual_exporters import Manual
    from relay_compat._runtime.session import Session
    from relay_compat._spans.processing import MarkProjection
    from relay_compat._spans.scopes import Sink
    from relay_compat._written_for.steps import Steps


class _Adapter(Adapter):
    def dialect(self) -> Dialect:
        from adapters_v06.dialect import DIALECT

        return DIALECT

    def api_changes(self, line: Line) -> Sequence[Change]:
        from adapters_v06.changes_0_6 import CHANGES

        return CHANGES

    def api_steps(self, line: Line) -> Steps:
        raise NotImplementedError("no supported line is older")

    def span_changes(self) -> Sequence[Difference]:
        return ()  # it is the oldest line

    def calls(self) -> Calls:
        from adapters_v06.calls import CALLS

        return CALLS

    def session(self) -> type[Session]:
        from adapters_v06 import lifecycle

        return lifecycle.Session

    def manual_exporters(self) -> Manual:
        from adapters_v06.lifecycle import MANUAL

        return MANUAL

    def relay_imported(self) -> None:
        from adapters_v06.calls import guard_plain_sanitizers

        guard_plain_sanitizers()

    def mend_events(self) -> Callable[[], None]:
        from adapters_v06.cancellation import fail_when_cancelled

        return fail_when_cancelled()

    def sanitizers(self) -> type[Sanitizers]:
        from adapters_v06 import redaction

        return redaction.Sanitizers

    def mark_projection(self, endpoint: Any, sink: Sink) -> MarkProjection:
        from adapters_v06.marks import MarkSpans

        return MarkSpans(endpoint, sink)


ADAPTER = _Adapter()
