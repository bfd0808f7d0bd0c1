"""The pure half of an adapter: how its releases spell, merge and restrict a document."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from relay_compat import _registry
from relay_compat._convert.draft import Draft
from relay_compat._document.destinations import Destination
from relay_compat._document.hub import Projection
from relay_compat._releases import Release

Scope = Literal["system", "project", "user"]
Step = Callable[[Draft], None]


@dataclass(eq=False, repr=False)
class Dialect:
    # The files that it discovers, weakest first.
    scopes: tuple[Scope, ...]
    # The kinds of span that it makes.
    projections: tuple[Projection, ...]
    # Whether a stronger layer adds to this list, given a component's kind and the list's dotted name, or replaces it.
    adds_to: Callable[[str, str], bool]
    # Its own limits, which repair or leave out what they must.
    steps: tuple[Step, ...]
    # The observability settings, less their version number.
    write: Callable[[Draft], dict[str, Any]] = lambda draft: draft.config.written()
    # Whether a file's disabled component is passed over, rather than switching off the weaker layers.
    skips_disabled_files: bool = True
    loads_dynamic_plugins: bool = False
    # Whether it allocates a whole queue at the start, and aborts the process if it can't.
    preallocates_queues: bool = True
    # Its queue where none is asked for, if it would drop spans from its usual one without a word.
    safer_queue_size: int | None = None
    # What it asks of a destination that the sender serves, too.
    routed_steps: tuple[Step, ...] = ()
    # Those of the destinations that its plugin has no room for, given the settings that its own files force on it.
    beyond_plugin: Callable[[list[Destination], Mapping[str, Any]], Iterable[Destination]] = lambda *_: ()
    # The destination's host, if it sends nothing there over plain HTTP without leave.
    refused_host: Callable[[Destination], str | None] = lambda destination: None
    # The release from which it refuses an output path with "..".
    confines_files_from: str | None = None
    # The release from which it adds exporters, names the service and switches off by OTEL_* variables.
    follows_environment_from: str | None = None


def dialect_of(release: Release) -> Dialect:
    found: Dialect = _registry.pure(release.line, "dialect").DIALECT
    return found


def follows_environment(release: Release) -> bool:
    first = dialect_of(release).follows_environment_from
    return first is not None and release.since(first)
