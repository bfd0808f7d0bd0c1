"""Turns a file's text into the text of its conversion, and proves that the file then holds that conversion.

Tables move to where another config version keeps them. Their lines, and so their comments, go along.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from relay_compat._document import envelope, versions
from relay_compat._document.blocks import Block
from relay_compat._document.stored import Document, File
from relay_compat._document.versions import LEGACY_SECTIONS, V1_FILE_KEYS
from relay_compat._editing.tree import (
    COMMENT,
    LINES,
    Editor,
    Form,
    Layout,
    Node,
    SpellingError,
    by_place,
    canonical,
    indent_after,
)
from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding, error, has_errors, info
from relay_compat._plan.conversion import Conversion
from relay_compat._releases import meaning

OTLP = LEGACY_SECTIONS["full"]


def reshape(settings: Node, wanted: dict[str, Any], old: int, new: int, remove: Callable[[Node], None]) -> None:
    """What is left to do afterwards is to add, change and remove single keys."""
    atof, otlp = settings.get("atof"), settings.get(OTLP)
    if old == 1 and atof and (wanted.get("atof") or {}).get("sinks"):
        _list_sinks(atof)
    if meaning(old).has_typed_endpoints and otlp and (alias := otlp.get("traces")):
        alias.name = "endpoints"
    if meaning(new).has_typed_endpoints and not meaning(old).has_typed_endpoints:
        _list_sections(settings, wanted.get(OTLP) or {}, remove)
    elif meaning(old).has_typed_endpoints and not meaning(new).has_typed_endpoints and otlp:
        _unlist_endpoints(settings, otlp, [name for name in wanted if name in LEGACY_SECTIONS.values()])


def _list_sinks(atof: Node) -> None:
    """Version 1's file becomes the first sink, and its endpoints the others."""
    file = _split_off(atof, lambda child: child.name in V1_FILE_KEYS or child.is_remark)
    streams = atof.get("endpoints")
    if not (streams and streams.members):
        _enlist(atof, "sinks", [file])
        return
    first = streams.members[0]
    start = streams.children.index(first)
    if streams.form is Form.BRACKETS and (file.form is Form.BRACKETS or not file.has_comments()):
        file.form, file.layout, streams.name = Form.BRACKETS, first.layout, "sinks"
        streams.children.insert(start, file)
        return
    streams.children, entries = streams.children[:start], streams.children[start:]
    streams.erase()
    atof.children.remove(streams)
    first.lead = f"{streams.lead}\n{first.lead}" if streams.lead else first.lead
    _enlist(atof, "sinks", [file, *entries])


def _list_sections(settings: Node, wanted: dict[str, Any], remove: Callable[[Node], None]) -> None:
    """The first section stays, as `opentelemetry`, and each hands its settings to an entry of its list."""
    names = [LEGACY_SECTIONS[endpoint["type"]] for endpoint in wanted.get("endpoints", ())]
    sections = [section for name in names or LEGACY_SECTIONS.values() if (section := settings.get(name))]
    if not sections:
        return
    host, *others = sections
    if (namesake := settings.get(OTLP)) and namesake not in sections:
        remove(namesake)
    host.name = OTLP
    if not names:
        return
    entries = [_split_off(host, lambda child: child.name != "enabled"), *others]
    for section in others:
        settings.children.remove(section)
        section.name = None
        if host.form is Form.BRACKETS:  # its line now holds both, so a comment beside it would be about neither
            entries[0].trail, host.trail = host.trail, ""
    _enlist(host, "endpoints", entries)


def _unlist_endpoints(settings: Node, otlp: Node, names: list[str]) -> None:
    """The first entry merges with its section, and a second becomes a section of its own."""
    listing = otlp.get("endpoints")
    if not (listing and listing.members):
        return
    first, *others = listing.members
    listing.children = [child for child in listing.children if child.is_remark]
    if listing.form is Form.BRACKETS and listing.home is LINES:
        # Among the first entry's keys, the comments of one that is left out would seem to be about them.
        settings.children += (replace(remark, form=Form.BLOCK_REMARK) for remark in listing.children)
        listing.children = []
    listing.erase()
    host, guest = (first, otlp) if first.form is Form.HEADER and otlp.form is not Form.HEADER else (otlp, first)
    host.children, guest.children = [*host.children, *guest.children, guest], []
    guest.erase()
    guest.form = Form.REMARK
    settings.children.remove(otlp)
    for name, section in zip(names, (host, *others), strict=True):
        section.name = name
        if section.form is Form.BRACKETS and host.form is not Form.BRACKETS and host.home is LINES:
            section.recast(Form.HEADER)
        settings.children.append(section)


def _split_off(section: Node, belongs: Callable[[Node], bool]) -> Node:
    """A list's entry with some of the section's children, written in the section's way."""
    is_in_lines = section.form is not Form.BRACKETS and section.home is LINES
    if is_in_lines and section.form is Form.DOTTED and "#" in section.opening.lead and not belongs(section.opening):
        section.recast(Form.HEADER)  # or that comment would stay behind, far from what it is about
    taken = [*filter(belongs, section.children)]
    section.children = [child for child in section.children if not belongs(child)]
    if is_in_lines:
        return Node(Form.HEADER, place=section.place + 0.25, children=taken)
    place = min(map(by_place, taken), default=max(map(by_place, section.walk())) + 0.25)
    return Node(Form.BRACKETS, place=place, children=taken, layout=section.layout or section.home)


def _enlist(section: Node, name: str, entries: list[Node]) -> None:
    """The list stays in brackets only if every entry is in them, since comments have no room there."""
    members = [entry for entry in entries if not entry.is_remark]
    has_headers = any(entry.form is not Form.BRACKETS and entry.home in (LINES, None) for entry in members)
    listing = Node(Form.IMPLIED if has_headers else Form.BRACKETS, name, entries[0].place, entries, is_list=True)
    if not has_headers:
        listing.layout = _list_layout(members[0].layout or Layout(), members[-1])
    elif section.form is Form.BRACKETS:
        section.recast(Form.HEADER)
    for entry in members:
        entry.layout = entry.layout or entry.home
        entry.recast(Form.HEADER if has_headers else Form.BRACKETS)
    section.children.append(listing)


def _list_layout(around: Layout, last: Node) -> Layout:
    """One entry a line, if the section has one key a line or the entries had a line each."""
    if around.is_tall:
        return around
    if "\n" not in last.lead or not last.home:
        return Layout(between=around.between)
    indent = indent_after(last.lead)
    inner = f"\n{indent}{indent.removeprefix(last.home.indent) or '  '}"
    return Layout(inner, inner, f"\n{indent}", ends_in_comma=last.home is LINES, indent=indent)


_NULLABLE = {
    *versions.LEGACY_SECTIONS.values(),
    "endpoint",
    "service_namespace",
    "service_version",
    "instrumentation_scope",
}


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


Texts = dict[Document, str]


def rewrite_file(file: File, conversions: Mapping[Document, Conversion]) -> tuple[Texts, list[Finding]]:
    """The new text of each document that needs one, and the findings with their lines. An error leaves no texts."""
    findings = [document.located(each) for document in conversions for each in conversions[document].findings]
    wanted = {document: _wanted(document, conversion) for document, conversion in conversions.items()}
    pending = [document for document in wanted if wanted[document] is not document.config._document]
    if has_errors((*file.findings, *findings)):
        return {}, findings

    texts: Texts = {}
    # A document that is made of YAML aliases may come right once what they stand for has changed.
    for borrows in (False, True):
        turn = [document for document in pending if document.block.borrows == borrows]
        for document in turn:
            try:
                texts[document], remarks = rewrite(document, conversions[document])
            except (SpellingError, UnreadableError):
                return {}, [*findings, _failure(document)]
            findings += map(document.located, remarks)
        if turn:
            pending = _still_wrong(file, texts, wanted)
    return ({}, [*findings, _failure(pending[0])]) if pending else (texts, findings)


def spliced(file: File, texts: Texts) -> str:
    return "".join(_pieces(file, {document.block: text for document, text in texts.items()}))


def _pieces(file: File, texts: Mapping[Block, str]) -> Iterator[str]:
    position = 0
    for block in sorted(texts, key=lambda block: block.span.start):
        yield file.text[position : block.span.start] + block.spell(texts[block])
        position = block.span.stop
    yield file.text[position:]


def _wanted(document: Document, conversion: Conversion) -> envelope.Document:
    old = document.config._document
    return old if is_unchanged(envelope.settings(old), envelope.settings(conversion.document)) else conversion.document


def _still_wrong(file: File, texts: Texts, wanted: Mapping[Document, envelope.Document]) -> list[Document]:
    """Reads the new file afresh. If more has changed than its documents, every new text is in doubt."""
    try:
        blocks, _, lent = file.contents(spliced(file, texts))
    except UnreadableError:
        return list(texts)
    if len(blocks) != len(wanted) or canonical(lent) != canonical(file.lent):
        return list(texts)
    found = (envelope.whole(block.data) for block in blocks)
    return [each for each, data in zip(wanted, found, strict=True) if canonical(data) != canonical(wanted[each])]


def _failure(document: Document) -> Finding:
    hint = "write the observability settings as standard tables, with no YAML anchors, or use relay_compat.convert"
    message = "can't be rewritten faithfully as it is spelled"
    return document.located(error("rewrite-failed", message, path=document.path, hint=hint))
