"""Moves tables to where another config version keeps them. Their lines, and so their comments, go along.

Before, in version 2:                 After, for version 3:

    [opentelemetry]                       [opentelemetry]
    enabled = true                        enabled = true
    endpoint = "https://a"  # ours
                                          [[opentelemetry.endpoints]]
    # for the evaluators                  endpoint = "https://a"  # ours
    [openinference]
    enabled = true                        # for the evaluators
    endpoint = "https://b"                [[opentelemetry.endpoints]]
                                          enabled = true
                                          endpoint = "https://b"

Only the tables have moved. The caller then edits single keys: it adds each `type`, and removes the second `enabled`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from relay_compat._document.legacy import SECTIONS
from relay_compat._document.syntax.tree import LINES, Form, Layout, Node, by_place, indent_after
from relay_compat._document.versions import V1_FILE_KEYS
from relay_compat._releases import meaning

OTLP = SECTIONS["full"]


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
        _unlist_endpoints(settings, otlp, [name for name in wanted if name in SECTIONS.values()])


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
    names = [SECTIONS[endpoint["type"]] for endpoint in wanted.get("endpoints", ())]
    sections = [section for name in names or SECTIONS.values() if (section := settings.get(name))]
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
