"""Config version 4, with logs and metrics. The project's file is no longer read, and output paths are confined."""

from dataclasses import replace
from functools import partial

from adapters_v07 import dialect as v07
from relay_compat._document.destinations import LISTS, SIGNAL_LISTS
from relay_compat._plan.paths import confine

DIALECT = replace(
    v07.DIALECT,
    scopes=("user", "system"),
    adds_to=partial(v07.adds_to, lists=LISTS | SIGNAL_LISTS | {"opentelemetry.traces"}),
    steps=(*v07.DIALECT.steps, confine),
    confines_files_from="0.8.1",
)
