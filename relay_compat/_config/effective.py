"""Works out what several layers mean together: each read in its own dialect, and no destination twice."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from relay_compat._config import legacy, outer, typed, versions
from relay_compat._config.destinations import URL_KEYS, Destination, destinations, live
from relay_compat._config.dialect import Dialect
from relay_compat._config.discovery import Layer
from relay_compat._config.hub import Config
from relay_compat._config.merging import deep_merge, merge
from relay_compat._config.reading import from_data
from relay_compat._config.table import Table
from relay_compat._findings import Finding, warning
from relay_compat._releases import Release


def combine(layers: Sequence[Layer], release: Release, dialect: Dialect) -> tuple[Config, list[Finding]]:
    """`layers` are weakest first. The findings name each destination that a stronger layer takes away."""
    active = _active(layers, dialect)
    alone = [from_data(layer.document, layer.path) for layer in active]
    wanted = [destination for config in alone for destination in live(config)]
    if len(active) > 1:
        config = _fold(_joined(active, release))
        _keep_provenance(config, alone)
    else:
        config = alone[0] if alone else from_data({}, layers[-1].path if layers else None)
    config._document = outer.with_component(merge(layers, dialect), enabled=bool(active))
    _drop_repeats(config)
    kept = {destination.identity: destination for destination in live(config)}
    return config, [
        warning(
            "destination-overridden",
            f"a stronger layer {'has other settings for' if each.identity in kept else 'replaces or switches off'} "
            f"{each.kind} to {each.target}",
            field=each.table.origin.field,
            path=each.table.origin.path,
        )
        for each in wanted
        if each.identity not in kept or _is_replaced(each, kept[each.identity])
    ]


def _active(layers: Sequence[Layer], dialect: Dialect) -> list[Layer]:
    """The layers whose observability settings count. Those of a disabled component never come alive."""
    active: list[Layer] = []
    is_off = False
    for layer in layers:
        if (part := outer.component(layer.document)) is None:
            continue
        switch = part.get("enabled", True if layer.scope is None else None)
        if switch is False and (layer.scope is None or not dialect.skips_disabled_files):
            active, is_off = [], True
        elif switch or (switch is None and not is_off):
            active, is_off = [*active, layer], False
    return active


def _joined(layers: Sequence[Layer], release: Release) -> list[Config]:
    """Neighbours in version 1 or 2 may be partial, and replace each other's lists, so they merge before reading."""
    stack: list[tuple[dict[str, Any], Layer]] = []
    for layer in layers:
        settings = outer.settings(layer.document)
        if stack and (version := _shared_legacy_version(stack[-1][0], settings, release)):
            settings = deep_merge(_without_foreign_headers(stack.pop()[0], settings), settings) | {"version": version}
        stack.append((settings, layer))
    return [from_data(outer.around(settings), layer.path) for settings, layer in stack]


def _shared_legacy_version(weaker: dict[str, Any], stronger: dict[str, Any], release: Release) -> int | None:
    fits = set(versions.fitting(weaker)), set(versions.fitting(stronger))
    shared = {version for version in fits[0] & fits[1] if version < versions.FIRST_TYPED_VERSION}
    could_be_typed = all(max(each) >= versions.FIRST_TYPED_VERSION for each in fits)
    return max(shared) if shared and (not could_be_typed or release.line.writes in shared) else None


def _without_foreign_headers(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Headers stay behind when a stronger layer points their section at another URL."""
    weaker = dict(weaker)
    for projection, name in legacy.SECTIONS.items():
        below, above = weaker.get(name) or {}, stronger.get(name) or {}
        is_redirected = "endpoint" in above and (below.get("endpoint") or below.get("enabled"))
        if is_redirected and legacy.meant_url(projection, below) != legacy.meant_url(projection, below | above):
            weaker[name] = {key: value for key, value in below.items() if not key.startswith("header")}
    return weaker


def _fold(configs: Sequence[Config]) -> Config:
    for weaker, stronger in pairwise(configs):
        _inherit(weaker, stronger, "")
    return configs[-1]


def _inherit(weaker: Table, stronger: Table, prefix: str) -> None:
    switches = (weaker.written().get("enabled"), stronger.written().get("enabled"))
    if switches == (False, True) and len(stronger.model_fields_set) > 1:
        return  # enabling a section of one's own doesn't revive one that was switched off
    for name in weaker.model_fields_set - weaker.unknown.keys():
        below, above = getattr(weaker, name), getattr(stronger, name)
        if name not in stronger.model_fields_set:
            setattr(stronger, name, below)
        elif isinstance(below, Table) and isinstance(above, Table):
            _inherit(below, above, f"{prefix}{name}.")
        else:
            setattr(stronger, name, deep_merge(below, above, _adds_to, prefix + name))
    stronger.unknown.update(weaker.unknown | stronger.unknown)


def _adds_to(name: str) -> bool:
    return name in typed.LISTS | typed.SIGNAL_LISTS


def _keep_provenance(config: Config, alone: Sequence[Config]) -> None:
    """After a legacy merge, a destination belongs to the strongest layer that names it."""
    paths = {each.identity: each.table.origin.path for layer in alone for each in destinations(layer)}
    for each in destinations(config):
        origin = each.table.origin
        if origin.version < versions.FIRST_TYPED_VERSION:
            each.table._origin = origin._replace(path=paths.get(each.identity, origin.path))


def _drop_repeats(config: Config) -> None:
    """Entries stand strongest first. Within one layer, two that differ in their settings are both meant."""
    kept: dict[tuple[str, ...], list[Destination]] = {}
    for each in live(config):
        if each.holder is None:
            continue
        rivals = kept.setdefault(each.identity, [])
        twin = next((rival for rival in rivals if _settings(rival) == _settings(each)), None)
        if twin is None and all(rival.table.origin.path == each.table.origin.path for rival in rivals):
            rivals.append(each)
            continue
        # Of equal entries the weaker stays, because Relay may insist on that file's own spelling.
        gone = twin or each
        each.holder[:] = [entry for entry in each.holder if entry is not gone.table]
        rivals[:] = [each if rival is twin else rival for rival in rivals]


def _is_replaced(wanted: Destination, kept: Destination) -> bool:
    is_entry = wanted.holder is not None and wanted.table.origin.version >= versions.FIRST_TYPED_VERSION
    return is_entry and wanted.table.origin.path != kept.table.origin.path and _settings(wanted) != _settings(kept)


def _settings(destination: Destination) -> dict[str, Any]:
    table = destination.table
    spelled_freely = (URL_KEYS.get(type(table)), "output_directory")
    return {key: value for key, value in (dict(table) | table.written()).items() if key not in spelled_freely}
