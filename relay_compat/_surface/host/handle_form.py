"""`nemo_relay.plugin` for the lines where a handle owns the configuration."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakSet

from relay_compat._releases import Line
from relay_compat._runtime.handle import Running
from relay_compat._surface.api import INSTALLED
from relay_compat._surface.host import documents, reports
from relay_compat._surface.host.owner import OWNER

File = str | os.PathLike[str] | None
_held: "WeakSet[_Handle]" = WeakSet()


class _Handle:
    """Goes inside a PluginHostActivation. If it is dropped, the export goes on until the next start or exit."""

    def __init__(self, running: Running) -> None:
        self._running = running
        _held.add(self)

    @property
    def report(self) -> dict[str, Any]:
        session = self._running._session
        report = _host_report(reports.of_activation(self._running), session.prepared.config._document)
        return report | {"config_paths": session.prepared.forced_files, "dynamic_plugins": session.dynamic_plugins()}

    @property
    def is_active(self) -> bool:
        return OWNER.programs_activation is self._running

    async def close(self) -> None:
        """Delivers what is queued and stops, within the close deadline."""
        await OWNER.stop(self._running)


class HandlePlugin:
    def __init__(self, line: Line) -> None:
        self._line = line

    def validate(self, config: Any, additional_plugins_toml: File = None) -> dict[str, Any]:
        """Tells what starting with this document, of any config version, would find."""
        with documents.as_user_file(additional_plugins_toml):
            return self._validated(config, with_files=True)

    def validate_exact(self, config: Any) -> dict[str, Any]:
        """The same, with no files merged in."""
        return self._validated(config, with_files=False)

    async def initialize(self, config: Any, additional_plugins_toml: File = None) -> Any:
        """Starts with a document of any config version."""
        with documents.in_relays_terms(), documents.as_user_file(additional_plugins_toml):
            if any(handle.is_active for handle in _held):
                raise documents.HostError("conflict: another activation is active; close it first")
            running = await OWNER.start(documents.layers_of(config, self._line))
        return INSTALLED["plugin.PluginHostActivation"](_Handle(running))

    @asynccontextmanager
    async def activate(self, config: Any, additional_plugins_toml: File = None) -> AsyncIterator[Any]:
        async with await self.initialize(config, additional_plugins_toml) as activation:
            yield activation

    def _validated(self, config: Any, *, with_files: bool) -> dict[str, Any]:
        report = reports.of_document(config, self._line, with_files=with_files)
        return _host_report(report, documents.as_its_line_meant(config, self._line))


def _host_report(report: reports.ConfigReport, document: dict[str, Any]) -> dict[str, Any]:
    return {"config": report, "config_paths": [], "dynamic_plugins": [], "resolved_config": document}
