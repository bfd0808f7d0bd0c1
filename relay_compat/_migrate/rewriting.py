"""Turns a document's text into the text of its conversion."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from relay_compat._convert.conversion import Conversion
from relay_compat._document import envelope, legacy, versions
from relay_compat._document.stored import Document
from relay_compat._document.syntax.tree import COMMENT, Node, SpellingError
from relay_compat._findings import Finding, info
from relay_compat._migrate.editing import Editor, canonical
from relay_compat._migrate.reshaping import reshape
from relay_compat._releases import meaning

_NULLABLE = {*legacy.SECTIONS.values(), "endpoint", "service_namespace", "service_version", "instrumentation_scope"}


def rewrite(document: Document, conversion: Conversion) -> tuple[str, list[Finding]]:
    """The new text, with every comment, and remarks on it. Raises where there can be none."""
    block, new = document.block, envelope.settings(conversion.document)
    root, settings, nodes = block.outline.root, block.outline.settings, block.outline.nodes
    if not settings:
        raise SpellingError
    comments, editor = _comments(root), Editor(settings, block.syntax.decode)
    for field in {table.origin.field for table in document.config.tables()} - conversion._kept:
        if field.endswith("]") and field in nodes:
            editor.remove(nodes[field])
    reshape(settings, new, document.config.origin.version, new["version"], editor.remove)
    editor.update(settings, new)
    text = block.syntax.render(root, block.text)
    block.syntax.load(text, block.path)  # the tree can be built only from what a real parser has accepted
    if _comments(block.syntax.parse(text)) != comments:
        raise SpellingError
    return text, [*_remarks(document, new, [*map(block.outline.line_at, editor.orphans)])]


def is_unchanged(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Relay takes a missing number for its own, so a document that is right without one needs none."""
    if not new:
        return True
    if not meaning(new["version"]).has_typed_endpoints:
        new = _with_nulls(new, old)
    return new["version"] in versions.fitting(old) and canonical({"version": new["version"]} | old) == canonical(new)


def _with_nulls(new: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    """Version 2's sections may spell "left out" as a JSON null, which the conversion doesn't keep."""
    for key in _NULLABLE & old.keys():
        if old[key] is None:
            new = new | {key: None}
        elif isinstance(old[key], dict) and isinstance(new.get(key), dict):
            new = new | {key: _with_nulls(new[key], old[key])}
    return new


def _comments(root: Node) -> Counter[str]:
    return Counter(comment for node in root.walk() for comment in COMMENT.findall(f"{node.lead}\n{node.trail}"))


def _remarks(document: Document, new: dict[str, Any], orphan_lines: list[int]) -> Iterator[Finding]:
    if "version" not in envelope.settings(document.config._document):
        yield info("setting-rewritten", f"is written out as {new['version']}", field="version", path=document.path)
    for line in sorted(orphan_lines):
        message = "this setting is gone; its comments are kept in its place"
        yield info("comment-orphaned", message, path=document.path, line=line, hint="delete them if they are stale")
