"""The catalog files that a `pricing` component names. Relay reads them as it validates."""

import os
from collections.abc import Iterator
from pathlib import Path

from relay_compat._components.kinds import PRICING
from relay_compat._document.envelope import Document
from relay_compat._document.plain_data import to_plain_data


def catalog_files(part: Document) -> Iterator[tuple[str, Document]]:
    """Each source that is a file, with its field."""
    sources = part.get("config", {}).get("sources") if part["kind"] == PRICING else None
    for index, source in enumerate(sources) if isinstance(sources, list) else ():
        if isinstance(source, dict) and source.get("type") == "file" and isinstance(source.get("path"), str):
            yield f"{PRICING}.sources[{index}].path", source


def anchored(part: Document) -> Document:
    """A copy that means the same from any working directory."""
    copy: Document = to_plain_data(part, dates_as_text=True)
    for _, source in catalog_files(copy):
        source["path"] = str(Path(source["path"]).absolute())
    return copy


def take_out_missing(part: Document) -> list[str]:
    """Gives the fields of those that are no regular file here."""
    missing = {field: source for field, source in catalog_files(part) if not os.path.isfile(source["path"])}
    for source in missing.values():
        part["config"]["sources"].remove(source)
    return [*missing]
