"""The lockfiles of npm, pnpm and Yarn. Each gives the copy that the project, or a workspace's `member`, loads; else
those that its dependencies bring. Of pnpm's and Yarn's, only the lines about Relay are parsed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.node import PACKAGE, SECTIONS, address_source, package_and_range
from relay_compat._detect.texts import LOCK_LIMIT, parse_yaml, read_json, table
from relay_compat._document.files import decode, read_bytes
from relay_compat._errors import UnreadableError
from relay_compat._findings import error

_CONFLICT = re.compile(r"\n<{7} ")
_PNPM_OWN_SECTION = re.compile(rf"(?m)^(?:{'|'.join(SECTIONS)}):\n(?: .*\n|\n)*+")
_PNPM_COPY = re.compile(rf"(?m)^  ['\"]?/?{PACKAGE}[@/](.+?)['\"]?:(?: \{{\}})?\n((?:    .*\n)*+)")
_PNPM_PEERS = re.compile(r"\(.*|(?<=\d)_.*")
_YARN_ENTRY = re.compile(r"(?m)^([^\s#].*):\n((?: .*\n)*+)")
_VERSION_LINE = re.compile(r"""(?m)^(?:  |    )version:? ["']?([^\s"']+)""")


def package_lock(path: Path, member: str = "") -> Iterator[Evidence]:
    _, lock = read_json(path, LOCK_LIMIT)
    packages = table(lock, "packages") or {
        f"node_modules/{name}": entry for name, entry in table(lock, "dependencies").items()
    }
    copies = [
        place
        for place, entry in packages.items()
        if "node_modules/" in place and table(entry).get("name", place.rpartition("node_modules/")[2]) == PACKAGE
    ]
    nearest = [place for place in (f"{member}/node_modules/{PACKAGE}", f"node_modules/{PACKAGE}") if place in copies]
    for place in nearest[:1] or copies:
        entry = table(packages, place)
        resolved = str(entry.get("resolved"))
        if entry.get("link"):
            yield _locked(path, table(packages, resolved).get("version"), "path source")
        else:  # a registry's archive has a URL too
            yield _locked(path, entry.get("version"), None if resolved.startswith("http") else address_source(resolved))


def pnpm_lock(path: Path, member: str = "") -> Iterator[Evidence]:
    text = _text_naming_relay(path)
    copies: dict[str, str] = {}
    for resolution, body in _PNPM_COPY.findall(text):
        copies.setdefault(_PNPM_PEERS.sub("", resolution), body)
    for resolution in [*_pnpm_own(text, path, member or ".")] or copies:
        if source := address_source(resolution):
            yield _locked(path, _version_in(copies.get(resolution, "")), source)
        else:
            yield _locked(path, resolution, None)


def yarn_lock(path: Path, member: str = "") -> Iterator[Evidence]:
    """It keeps each copy under the ranges that it serves, so the manifest tells which is the project's."""
    copies, asked = [], _descriptors(path.parent / member / "package.json")
    for heading, body in _YARN_ENTRY.findall(_text_naming_relay(path)):
        descriptors = [each.strip(' "') for each in heading.split(",")] if PACKAGE in heading else []
        for name, _, wanted in (descriptor.partition("@") for descriptor in descriptors):
            package, written = package_and_range(name, wanted)
            if package == PACKAGE:
                version = _version_in(body)
                locked = _locked(path, version != "0.0.0-use.local" and version, address_source(written))
                copies.append((locked, (name, written) in asked))
    yield from [locked for locked, is_asked in copies if is_asked] or [locked for locked, _ in copies]


def _pnpm_own(text: str, path: Path, member: str) -> Iterator[str]:
    importers = re.findall(rf"(?m)^  ['\"]?{re.escape(member)}['\"]?:\n((?:    .*\n|\n)*+)", text)
    for part in importers or _PNPM_OWN_SECTION.findall(text):  # before version 9, only a workspace had importers
        if PACKAGE not in part:
            continue
        root = parse_yaml(part, str(path))
        for name, entry in (pair for section in SECTIONS for pair in root.get(section).fields.items()):
            resolution = _PNPM_PEERS.sub("", entry.get("version").text or entry.text or "").removeprefix("/")
            if resolution.startswith((f"{PACKAGE}@", f"{PACKAGE}/")):  # under an alias
                yield resolution[len(PACKAGE) + 1 :]
            elif name == PACKAGE:
                yield resolution


def _descriptors(manifest: Path) -> set[tuple[str, str]]:
    with suppress(UnreadableError):  # there is none, or it has a finding of its own
        _, data = read_json(manifest)
        asked = (pair for section in SECTIONS for pair in table(data, section).items())
        return {(name, package_and_range(name, str(wanted))[1]) for name, wanted in asked}
    return set()


def _text_naming_relay(path: Path) -> str:
    data = read_bytes(path, LOCK_LIMIT)
    lines = decode(data, str(path)).splitlines() if PACKAGE.encode() in data else []
    text = "".join(f"{line.rstrip()}\n" for line in lines)
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.end()) + 1
        raise UnreadableError([error("syntax-error", "has a merge conflict", path=str(path), line=line)])
    return text


def _version_in(body: str) -> str | None:
    return found[1] if (found := _VERSION_LINE.search(body)) else None


def _locked(path: Path, version: object, source: str | None) -> Evidence:
    return Evidence("lock", str(path), None, PACKAGE, "node").at(version, source)
