"""`nemo_relay.plugin` for the lines with one configuration a process, which each start replaces."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from relay_compat._api import convert
from relay_compat._changes import has_change
from relay_compat._registry import installed
from relay_compat._releases import Line
from relay_compat._runtime import draining
from relay_compat._runtime.worker import is_on_a_loop
from relay_compat._surface.api import api_of
from relay_compat._surface.host import documents, reports
from relay_compat._surface.host.owner import OWNER


class GlobalPlugin:
    def __init__(self, line: Line) -> None:
        self._line = line

    def validate(self, config: Any) -> reports.ConfigReport:
        """Tells what starting with this document, of any config version, would find."""
        return reports.of_document(config, self._line, with_files=False)

    async def initialize(self, config: Any) -> reports.ConfigReport:
        """Starts with a document of any config version, in place of the one before."""
        with documents.in_relays_terms():
            return reports.of_activation(await OWNER.start(documents.layers_of(config, self._line)))

    async def initialize_with_dynamic_plugins(self, config: Any, dynamic_plugins: Any) -> Any:
        """Only Relay itself can start these, so the document is converted for it and nothing more."""
        with documents.in_relays_terms():
            document = convert(documents.as_its_line_meant(config, self._line), installed().version).document
        return await api_of(self._line)["plugin.initialize_with_dynamic_plugins"](document, dynamic_plugins)

    def report(self) -> reports.ConfigReport | None:
        running = OWNER.programs_activation
        return reports.of_activation(running) if running else None

    def clear(self) -> None:
        """Delivers what is queued and stops, within the close deadline."""
        if has_change(self._line, "blocking_flush") and is_on_a_loop():
            raise documents.HostError("plugin.clear() would block the running event loop; await plugin.clear_async()")
        if running := OWNER.programs_activation:
            OWNER.stop_blocking(running)

    async def clear_async(self) -> None:
        if running := OWNER.programs_activation:
            await OWNER.stop(running)

    @asynccontextmanager
    async def plugin(self, config: Any, *, clear_on_exit: bool = True) -> AsyncIterator[reports.ConfigReport]:
        report = await self.initialize(config)
        try:
            yield report
        finally:
            await (self.clear_async() if clear_on_exit else draining.wait_async(draining.DEFAULT_TIMEOUT))
