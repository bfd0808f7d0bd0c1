"""All that is true of Relay 0.8 alone. Private: use it through `relay_compat`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from relay_compat._registry import Adapter, bind
from relay_compat._releases import Line

if TYPE_CHECKING:
    from relay_compat._changes import Change
    from relay_compat._plan.dialect import Dialect
    from relay_compat._plan.differences import Difference
    from relay_compat._redaction.sanitizers import Sanitizers
    from relay_compat._runtime.calls import Calls
    from relay_compat._runtime.manual_exporters import Manual
    from relay_compat._runtime.session import Session
    from relay_compat._spans.edits import Edit
    from relay_compat._written_for.steps import Steps


class _Adapter(Adapter):
    def dialect(self) -> Dialect:
        from adapters_v08.dialect import DIALECT

        return DIALECT

    def api_changes(self, line: Line) -> Sequence[Change]:
        from adapters_v08.changes_0_8 import CHANGES

        return CHANGES

    def api_steps(self, line: Line) -> Steps:
        from adapters_v08.steps_0_8 import STEPS

        return STEPS

    def span_changes(self) -> Sequence[Difference]:
        from adapters_v08.spans import DIFFERENCES

        return DIFFERENCES

    def span_edits(self) -> Mapping[str, Edit]:
        from adapters_v08.span_edits import EDITS

        return EDITS

    def calls(self) -> Calls:
        from relay_compat._runtime.calls import Calls

        return Calls(bind(__name__), uses_callers_loop=True)

    def session(self) -> type[Session]:
        from adapters_v08 import lifecycle

        return lifecycle.Session

    def mend_events(self) -> Callable[[], None]:
        from adapters_v07.end_times import stamp_when_called

        return stamp_when_called()

    def manual_exporters(self) -> Manual:
        from adapters_v08.lifecycle import MANUAL

        return MANUAL

    def sanitizers(self) -> type[Sanitizers]:
        from adapters_v08 import redaction

        return redaction.Sanitizers

    def remote_roots(self) -> Mapping[str, str]:
        from adapters_v07.propagation import remote_roots

        return remote_roots()


ADAPTER = _Adapter()
