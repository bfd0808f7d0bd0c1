"""Writes a config as a release takes it from a file, with no help from `activate`."""

from dataclasses import dataclass, field
from typing import Any

from relay_compat._convert.changes import describe_changes
from relay_compat._convert.content_switch import refuse_content_switch
from relay_compat._convert.dialect import dialect_of
from relay_compat._convert.draft import Draft
from relay_compat._convert.narrowing import narrow
from relay_compat._convert.output_rules import check_outputs
from relay_compat._convert.table_rules import check_tables
from relay_compat._convert.unknown_keys import check_unknown_keys
from relay_compat._document import envelope
from relay_compat._document.hub import Config
from relay_compat._document.plain_data import to_plain_data
from relay_compat._findings import Finding
from relay_compat._releases import Release


@dataclass
class Conversion:
    """What `convert` gives.

    `document` is the whole document as plain data, ready for that release's `plugin.initialize` or to be saved.
    `findings` says what was rewritten, left out or not checked; none of them is an error.
    """

    document: dict[str, Any] = field(repr=False)
    findings: tuple[Finding, ...]
    _kept: frozenset[str] = field(default=frozenset(), repr=False, compare=False)  # the source's tables, by field


def plan(config: Config, release: Release, allow_loss: bool = False, *, is_layer: bool = False) -> Conversion:
    """An error among the findings means that the document must not be used. A layer needn't be complete."""
    draft = Draft(config.model_copy(deep=True), release, allow_loss)
    check(draft, is_layer=is_layer)
    refuse_content_switch(draft)
    narrow(draft)
    document = write(draft)
    describe_changes(draft)
    kept = frozenset(table.origin.field for table in draft.config.tables())
    return Conversion(to_plain_data(document), tuple(dict.fromkeys(draft.findings)), kept)


def check(draft: Draft, *, is_layer: bool = False) -> None:
    """The rules that hold on every release."""
    check_unknown_keys(draft)
    check_tables(draft)
    if not is_layer:
        check_outputs(draft)


def write(draft: Draft) -> envelope.Document:
    """Applies the release's own limits, and spells the result its way."""
    dialect = dialect_of(draft.release)
    for step in dialect.steps:
        step(draft)
    settings = {"version": draft.release.line.writes, **dialect.write(draft)}
    return envelope.with_component(draft.config._document, config=settings)
