"""A program's own start and stop. Whatever its line calls them, they go through the owner."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any
from weakref import WeakSet

from relay_compat._api import convert
from relay_compat._changes import has_change
from relay_compat._document import envelope, versions
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, has_errors
from relay_compat._plan.options import Options
from relay_compat._registry import installed, installed_adapter
from relay_compat._releases import Line
from relay_compat._runtime import draining
from relay_compat._runtime.activation import Running
from relay_compat._runtime.owner import OWNER
from relay_compat._runtime.session import OWN_KIND, Diagnostic
from relay_compat._runtime.starting import prepare_here
from relay_compat._runtime.threads import is_on_a_loop
from relay_compat._written_for import documents
from relay_compat._written_for.api import INSTALLED, api_of

# Relay's own form of a report, holding both its diagnostics and our findings.


ConfigReport = dict[str, list[Diagnostic]]


async def _start(config: Any, line: Line) -> Running:
    return await OWNER.initialize(documents.layers_of(config, line), _options_for(line))


def _options_for(line: Line) -> Options:
    return OWNER.chosen_options._replace(written_for=line.name)


def report_of_activation(running: Running) -> ConfigReport:
    said = [each for each in running._session.diagnostics() if not each["code"].startswith(OWN_KIND)]
    at_start = [each for each in said if "count" not in each]
    report = {"diagnostics": _together(at_start, running._session.prepared.findings)}
    ours = [_diagnostic(each) | {"count": 1} for each in running._session.findings() if each.severity == "error"]
    if since_start := [*(each for each in said if "count" in each), *ours]:
        report["runtime_diagnostics"] = since_start
    return report


def report_of_document(config: Any, line: Line, *, with_files: bool) -> ConfigReport:
    """It has an error if starting would raise one."""
    with documents.in_relays_terms():
        written = documents.as_its_line_meant(config, line)
    try:
        layers = documents.layers_of(written, line, with_files=with_files)
        prepared = prepare_here(layers, _options_for(line), with_files=with_files)
        findings, document = prepared.findings, written if has_errors(prepared.findings) else prepared.document
    except ConfigError as problem:
        findings, document = list(problem.findings), written
    return {"diagnostics": _together(installed_adapter().session().validate(_readable_part(document)), findings)}


def _readable_part(document: envelope.Document) -> envelope.Document:
    """Of settings in another config version, the sections whose shape the installed release has too."""
    settings, line = envelope.settings(document), installed().line
    if settings.get("version") in line.reads:
        return document
    kept = {key: value for key, value in settings.items() if line.writes in versions.fitting({key: value})}
    return envelope.with_component(document, config=kept | {"version": line.writes})


def _together(theirs: list[Diagnostic], findings: Iterable[Finding]) -> list[Diagnostic]:
    """Programs know Relay's codes, so what it has found is told in its words. Our advice is only logged."""
    told = {each["level"] for each in theirs}
    ours = (each for each in findings if each.severity == "error" or each.code == "unknown-field")
    return [*theirs, *(_diagnostic(each) for each in ours if each.severity not in told)]


def _diagnostic(finding: Finding) -> dict[str, Any]:
    message = f"{finding.message}; {finding.hint}" if finding.hint else finding.message
    diagnostic = {"level": finding.severity, "code": finding.code, "component": envelope.KIND, "message": message}
    return diagnostic | ({"field": finding.field} if finding.field else {})


# `nemo_relay.plugin` for the lines with one configuration a process, which each start replaces.


class GlobalPlugin:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._cleared: Running | None = None

    def validate(self, config: Any) -> ConfigReport:
        """Tells what starting with this document, of any config version, would find."""
        return report_of_document(config, self._line, with_files=False)

    async def initialize(self, config: Any) -> ConfigReport:
        """Starts with a document of any config version, in place of the one before."""
        with documents.in_relays_terms():
            return report_of_activation(await _start(config, self._line))

    async def initialize_with_dynamic_plugins(self, config: Any, dynamic_plugins: Any) -> Any:
        """Only Relay itself can start these, so the document is converted for it and nothing more."""
        with documents.in_relays_terms():
            document = convert(documents.as_its_line_meant(config, self._line), installed().version).document
        return await api_of(self._line)["plugin.initialize_with_dynamic_plugins"](document, dynamic_plugins)

    def report(self) -> ConfigReport | None:
        running = OWNER.programs_activation
        return report_of_activation(running) if running else None

    def clear(self) -> None:
        """Delivers what is queued and stops, within the close deadline."""
        if has_change(self._line, "blocking_flush") and is_on_a_loop():
            raise documents.HostError("plugin.clear() would block the running event loop; await plugin.clear_async()")
        if running := self._to_clear():
            running.close(draining.worth_blocking(OWNER.chosen_options.close_timeout))

    async def clear_async(self) -> None:
        if running := self._to_clear():
            await running.aclose()

    def _to_clear(self) -> Running | None:
        """A second clear waits for the first, whose caller may have been cancelled."""
        self._cleared = OWNER.programs_activation or self._cleared
        return self._cleared

    @asynccontextmanager
    async def plugin(self, config: Any, *, clear_on_exit: bool = True) -> AsyncIterator[ConfigReport]:
        report = await self.initialize(config)
        try:
            yield report
        finally:
            await (self.clear_async() if clear_on_exit else draining.wait_async(draining.DEFAULT_TIMEOUT))


# `nemo_relay.plugin` for the lines where a handle owns the configuration.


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
        report = _host_report(report_of_activation(self._running), session.prepared.config._document)
        return report | {"config_paths": session.prepared.forced_files, "dynamic_plugins": session.dynamic_plugins()}

    @property
    def is_active(self) -> bool:
        return OWNER.programs_activation is self._running

    async def close(self) -> None:
        """Delivers what is queued and stops, within the close deadline."""
        await self._running.aclose()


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
            running = await _start(config, self._line)
        return INSTALLED["plugin.PluginHostActivation"](_Handle(running))

    @asynccontextmanager
    async def activate(self, config: Any, additional_plugins_toml: File = None) -> AsyncIterator[Any]:
        async with await self.initialize(config, additional_plugins_toml) as activation:
            yield activation

    def _validated(self, config: Any, *, with_files: bool) -> dict[str, Any]:
        report = report_of_document(config, self._line, with_files=with_files)
        return _host_report(report, documents.as_its_line_meant(config, self._line))


def _host_report(report: ConfigReport, document: dict[str, Any]) -> dict[str, Any]:
    return {"config": report, "config_paths": [], "dynamic_plugins": [], "resolved_config": document}


@cache
def plugin_module_of(line: Line) -> object:
    """Has, as its attributes, the functions of that line's `nemo_relay.plugin` that touch the host."""
    return HandlePlugin(line) if has_change(line, "owning_handle") else GlobalPlugin(line)
