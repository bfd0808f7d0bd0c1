"""One ATIF trajectory of everything in the window. Relay's manual exporter only builds it; this writes the file."""

import json
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from uuid import uuid4

from relay_compat import _diversion
from relay_compat._registry import installed
from relay_compat._runtime.manual.session import ManualSession


class AtifSession(ManualSession):
    reports_failures = frozenset({"atif"})
    path: Path

    def open(self) -> None:
        atif, relay, session_id = self.table, self.relay, str(uuid4())
        _diversion.divert("atif", atif)
        filename = atif.filename_template.replace("{session_id}", session_id)
        self.path = Path(atif.output_directory or ".", filename).absolute()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        agent = {key: getattr(atif, key) for key in ("model_name", "tool_definitions", "extra")}
        version = atif.agent_version or installed().version
        self._exporter = relay.AtifExporter(session_id, atif.agent_name, version, **agent)
        self._events: list[Any] = []
        if atif.include_observed_events:
            relay.subscribers.register(session_id, self._events.append)
            self.window.callback(relay.subscribers.deregister, session_id)
        self.subscribe(self._exporter)

    def deliver(self) -> None:
        trajectory = self._exporter.export()
        if self.table.include_observed_events:
            observed = [event.to_dict() for event in self._events]
            trajectory["extra"] = (trajectory.get("extra") or {}) | {"observed_events": observed}
        if not self.table.include_llm_requests:
            _remove_llm_requests(trajectory)
        # A reader sees the last flush's file or this one's, never half of one.
        with NamedTemporaryFile("w", dir=self.path.parent, prefix=".atif-", delete=False) as draft:
            try:
                json.dump(trajectory, draft, indent=2)
                draft.close()
                Path(draft.name).replace(self.path)
            finally:
                Path(draft.name).unlink(missing_ok=True)


def _remove_llm_requests(trajectory: dict[str, Any]) -> None:
    for step in trajectory["steps"]:
        (step.get("extra") or {}).pop("llm_request", None)
    for subagent in trajectory.get("subagent_trajectories") or ():
        _remove_llm_requests(subagent)
