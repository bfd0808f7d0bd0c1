"""Settles where an activation's files are."""

import os

from relay_compat._convert import confinement
from relay_compat._convert.changes import PID
from relay_compat._convert.draft import Draft
from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.hub import AtofFile, SpanFile


def settle_paths(draft: Draft) -> None:
    confinement.anchor(draft)
    for each in enabled_destinations(draft.config):
        if isinstance(each.table, AtofFile | SpanFile) and PID in (name := each.table.filename or ""):
            each.table.filename = name.replace(PID, str(os.getpid()))
