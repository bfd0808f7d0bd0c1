"""Turns a document's text into the text of its conversion, and proves that the result is that."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from relay_compat._convert.conversion import Conversion
from relay_compat._document import envelope, legacy, versions
from relay_compat._document.syntax.parsing import parse
from relay_compat._document.syntax.printing import render
from relay_compat._document.syntax.tree import COMMENT, Node
from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding, error, has_errors, info
from relay_compat._migrate.documents import Document, parse_data
from relay_compat._migrate.editing import Editor, canonical
from relay_compat._migrate.outline import Outline
from relay_compat._migrate.reshaping import reshape
from relay_compat._releases import meaning

_NULLABLE = {*legacy.SECTIONS.values(), "endpoint", "service_namespace", "service_version", "instrumentation_scope"}


def rewrite(document: Document, conversion: Conversion) -> tuple[str, list[Finding]]:
    """The new text, which is the old one if there is an error, and the findings with their lines."""
    old, new = envelope.settings(document.whole), envelope.settings(conversion.document)
    is_needless = has_errors(conversion.findings) or is_unchanged(old, new)
    if is_needless and not conversion.findings:
        return document.text, []
    outline = Outline(document)
    root, settings, nodes = outline.root, outline.settings, outline.nodes
    findings = [*map(outline.located, conversion.findings)]
    if is_needless or not settings:
        return document.text, findings

    comments, editor = _comments(root), Editor(settings, document.is_json)
    for field in {table.origin.field for table in document.config.tables()} - conversion._kept:
        if field.endswith("]") and field in nodes:
            editor.remove(nodes[field])
    reshape(settings, new, document.config.origin.version, new["version"], editor.remove)
    editor.update(settings, new)
    text = render(root, document.text, document.is_json)
    if not _is_faithful(text, document, conversion, comments):
        hint = "write the observability settings as standard tables, or use relay_compat.convert"
        fault = error("rewrite-failed", "can't be rewritten faithfully as it is spelled", path=document.path, hint=hint)
        return document.text, [*findings, fault]
    return text, [*findings, *_remarks(document, new, [*map(outline.line_at, editor.orphans)])]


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


def _is_faithful(text: str, document: Document, conversion: Conversion, comments: Counter[str]) -> bool:
    try:
        data = envelope.whole(parse_data(text, document.path, document.is_json))
    except UnreadableError:
        return False
    return canonical(data) == canonical(conversion.document) and _comments(parse(text, document.is_json)) == comments


def _remarks(document: Document, new: dict[str, Any], orphan_lines: list[int]) -> Iterator[Finding]:
    if "version" not in envelope.settings(document.whole):
        yield info("setting-rewritten", f"is written out as {new['version']}", field="version", path=document.path)
    for line in sorted(orphan_lines):
        message = "this setting is gone; its comments are kept in its place"
        yield info("comment-orphaned", message, path=document.path, line=line, hint="delete them if they are stale")
