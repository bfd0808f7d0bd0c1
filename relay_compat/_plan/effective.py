"""Works out what several layers mean together: each read in its own dialect, and no destination twice.

Before, three layers, weakest first:

    system, version 2:   [opentelemetry] enabled = true, endpoint = A, headers = {key = "for A"}
    user, version 2:     [opentelemetry] endpoint = B
    code, version 4:     opentelemetry.endpoints = [{type = "gen_ai", endpoint = C}]

After, one config: `gen_ai` to C, and `full` to B without A's header; and a warning that A is replaced.

The two old layers merge key by key, as their own releases did, and are then read as one. Every layer that has been
read is folded into the next, where lists of destinations add up. Last, a destination that stands twice loses an entry.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from relay_compat._document import envelope, versions
from relay_compat._document.destinations import (
    LISTS,
    SIGNAL_LISTS,
    URL_KEYS,
    Destination,
    destinations,
    enabled_destinations,
    leave_out_all,
)
from relay_compat._document.models import Config, Endpoint, Table
from relay_compat._document.reading import from_data
from relay_compat._findings import Finding, warning
from relay_compat._plan.dialect import Dialect
from relay_compat._plan.layers import Layer, deep_merge, merge
from relay_compat._releases import Release, meaning


def combine(layers: Sequence[Layer], release: Release, dialect: Dialect) -> tuple[Config, list[Finding]]:
    """`layers` are weakest first. The findings name each destination that doesn't come through as it was written."""
    active = _active(layers, dialect)
    if active:
        config = _fold([_read_together(*group) for group in _grouped(active, release)])
    else:
        config = from_data({}, layers[-1].path if layers else None)
    config._document = envelope.with_component(merge(layers, dialect), enabled=bool(active))
    config.number_tables()
    findings = [*_drop_repeats(config)]
    kept = {destination.identity: destination for destination in enabled_destinations(config)}
    for layer in layers if len(layers) > 1 else ():
        for each in enabled_destinations(_read(layer)) if envelope.is_enabled(layer.document) else ():
            if each.identity not in kept:
                findings.append(
                    _warning("destination-overridden", each, "is replaced or switched off by another layer")
                )
            elif _is_replaced(each, kept[each.identity]):
                findings.append(_warning("destination-overridden", each, "gets a stronger layer's settings"))
    return config, findings


def _warning(code: str, destination: Destination, fate: str) -> Finding:
    origin = destination.table.origin
    return warning(code, f"{destination.kind} to {destination.target} {fate}", field=origin.field, path=origin.path)


def _read(layer: Layer) -> Config:
    return layer.config.model_copy(deep=True) if layer.config else from_data(layer.document, layer.path)


def _active(layers: Sequence[Layer], dialect: Dialect) -> list[Layer]:
    """The layers whose observability settings count. Those of a disabled component never come alive."""
    active: list[Layer] = []
    is_off = False
    for layer in layers:
        if (part := envelope.component(layer.document)) is None:
            continue
        switch = part.get("enabled", True if layer.scope is None else None)
        if switch is False and (layer.scope is None or not dialect.skips_disabled_files):
            active, is_off = [], True
        elif switch or (switch is None and not is_off):
            active, is_off = [*active, layer], False
    return active


def _grouped(layers: Sequence[Layer], release: Release) -> list[tuple[dict[str, Any], list[Layer]]]:
    """Neighbours in version 1 or 2 may be partial, and replace each other's lists, so they merge before reading."""
    groups: list[tuple[dict[str, Any], list[Layer]]] = []
    for layer in layers:
        settings, members = envelope.settings(layer.document), [layer]
        if groups and (version := _shared_legacy_version(groups[-1][0], settings, release)):
            weaker, others = groups.pop()
            settings = deep_merge(_without_foreign_headers(weaker, settings), settings) | {"version": version}
            members = [*others, layer]
        groups.append((settings, members))
    return groups


def _read_together(settings: dict[str, Any], members: list[Layer]) -> Config:
    """A destination belongs to the strongest of the layers that names it."""
    if len(members) == 1:
        return _read(members[0])
    config = from_data(envelope.around(settings), members[-1].path)
    paths = {each.identity: layer.path for layer in members for each in destinations(_read(layer))}
    for each in destinations(config):
        each.table._origin = each.table.origin._replace(path=paths.get(each.identity, members[-1].path))
    return config


def _shared_legacy_version(weaker: dict[str, Any], stronger: dict[str, Any], release: Release) -> int | None:
    fits = set(versions.fitting(weaker)), set(versions.fitting(stronger))
    shared = {version for version in fits[0] & fits[1] if not meaning(version).has_typed_endpoints}
    could_be_typed = all(meaning(max(each)).has_typed_endpoints for each in fits)
    return max(shared) if shared and (not could_be_typed or release.line.writes in shared) else None


def _without_foreign_headers(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Headers stay behind when a stronger layer points their section at another URL."""
    weaker = dict(weaker)
    for projection, name in versions.LEGACY_SECTIONS.items():
        below, above = weaker.get(name) or {}, stronger.get(name) or {}
        is_redirected = "endpoint" in above and (below.get("endpoint") or below.get("enabled"))
        if is_redirected and versions.legacy_url(projection, below) != versions.legacy_url(projection, below | above):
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
    return name in LISTS | SIGNAL_LISTS


def _drop_repeats(config: Config) -> Iterator[Finding]:
    """Entries stand strongest first. Within one layer, two that differ in their settings are both meant."""
    by_place: defaultdict[tuple[str, ...], list[Destination]] = defaultdict(list)
    for each in enabled_destinations(config):
        if each.has_entry:
            by_place[each.identity].append(each)
    gone = []
    for rivals in (rivals for rivals in by_place.values() if len(rivals) > 1):
        kept: dict[str, Destination] = {}  # by their settings
        layers: Counter[str | None] = Counter()  # that the kept ones are from
        for each in rivals:
            settings, path = json.dumps(_settings(each), sort_keys=True, default=str), each.table.origin.path
            if twin := kept.get(settings):
                if twin.table.origin.path == path:
                    yield _warning(
                        "duplicate-destination", each, f"repeats {twin.table.origin.field}, and is sent once"
                    )
                # Of equal entries the weaker stays, because Relay may insist on that file's own spelling.
                gone.append(twin)
                layers[twin.table.origin.path] -= 1
            elif layers[path] < len(kept):  # a stronger layer has other settings for this place
                gone.append(each)
                _keep_content_hidden(each, kept.values())
                continue
            kept[settings] = each
            layers[path] += 1
    leave_out_all(config, gone)


def _keep_content_hidden(replaced: Destination, replacements: Iterable[Destination]) -> None:
    """Only a layer that says so lets content through to a place that a weaker one keeps it from."""
    if isinstance(replaced.table, Endpoint) and not replaced.table.capture_content:
        for each in replacements:
            if "capture_content" not in each.table.model_fields_set:
                each.table.capture_content = False


def _is_replaced(wanted: Destination, kept: Destination) -> bool:
    # Between two layers of version 1 or 2, a section's keys merge; so there, other settings are no news.
    is_entry = wanted.has_entry and any(each.table.origin.meaning.has_typed_endpoints for each in (wanted, kept))
    return is_entry and wanted.table.origin.path != kept.table.origin.path and _settings(wanted) != _settings(kept)


def _settings(destination: Destination) -> dict[str, Any]:
    table = destination.table
    spelled_freely = (URL_KEYS.get(type(table)), "output_directory")
    return {key: value for key, value in (dict(table) | table.written()).items() if key not in spelled_freely}
