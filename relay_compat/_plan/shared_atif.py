"""Lets a program keep its own ATIF beside that of `run --config`, though Relay has room for one ATIF section.

Before, merged as layers are, where the program's folder and settings are lost:

    the program:  output_directory = "own", agent_name = "shop"
    run:          output_directory = "fleet"

After, one section whose storage lists both places. Each entry has the section that it stands for, and the sender names
and trims each trajectory as that section would have.
"""

from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.models import Atif, Config

_PLACE = {"output_directory", "storage"}
_LEFT_TO_EACH = ("agent_version", "include_observed_events", "include_llm_requests")


def keep_both(merged: Config, own: Config, served: Config) -> bool:
    """Changes `merged`, which is `served` over `own`, and says whether there were two places to keep."""
    if not (merged.atif and own.atif and served.atif and _places(own) and _places(served)):
        return False
    if _PLACE.isdisjoint(served.atif.model_fields_set) or _places(own) == _places(served):
        return False  # it only has a say in the program's
    theirs = merged.atif.model_copy(update={"storage": served.atif.storage}, deep=True)
    section = own.atif.model_copy(deep=True)
    entries = [*_entries(theirs), *_entries(own.atif, besides=_places(served))]
    section.storage = entries  # type: ignore[assignment]  # a folder's entry is its own section
    for name in _LEFT_TO_EACH:
        section.unset(name)
    merged.atif = section
    merged.number_tables()
    return True


def _places(config: Config) -> set[tuple[str, ...]]:
    return {each.identity for each in enabled_destinations(config) if each.kind == "atif"}


def _entries(section: Atif, besides: set[tuple[str, ...]] | None = None) -> list[object]:
    alone = Config.model_construct(atif=section.model_copy(deep=True))
    entries = [each.table for each in enabled_destinations(alone) if each.identity not in (besides or ())]
    for entry in entries:
        if not isinstance(entry, Atif):
            entry._section = section.model_copy(update={"storage": []})
    return entries
