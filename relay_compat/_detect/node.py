"""Node's package.json with its overrides, and the lockfiles of npm, pnpm and Yarn."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.parsing import LOCK_LIMIT, MANIFEST_LIMIT, line_of, parse_yaml, read_json, table
from relay_compat._detect.ranges import ANY, npm
from relay_compat._errors import UnreadableError
from relay_compat._files import decode, read_bytes, read_text
from relay_compat._findings import error

PACKAGE = "nemo-relay-node"
SECTIONS = {
    "dependencies": None,
    "devDependencies": "dev",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
}
_OVERRIDE_TABLES = (("overrides",), ("resolutions",), ("pnpm", "overrides"))
# One that names another package first is for that package's copy alone.
_SELECTOR = re.compile(rf"(?:\*\*/)?{PACKAGE}(?:@(?:npm:)?(.+))?")
_ADDRESSES = {
    "path source": re.compile(r"(file|link|portal|workspace):|[.~]*/"),
    "git source": re.compile(r"git(hub|lab)?[+:@]|bitbucket:|[\w-]+/[\w.-]+(#|$)|http\S*(\.git\b|//codeload\.)"),
    "URL source": re.compile(r"https?:"),
}
_CONFLICT = re.compile(r"\n<{7} ")
_PNPM_OWN_SECTION = re.compile(rf"(?m)^(?:{'|'.join(SECTIONS)}):\n(?: .*\n|\n)*+")
_PNPM_COPY = re.compile(rf"(?m)^  ['\"]?/?{PACKAGE}[@/](.+?)['\"]?:(?: \{{\}})?\n((?:    .*\n)*+)")
_PNPM_PEERS = re.compile(r"\(.*|(?<=\d)_.*")
_YARN_ENTRY = re.compile(r"(?m)^([^\s#].*):\n((?: .*\n)*+)")
_VERSION_LINE = re.compile(r"""(?m)^(?:  |    )version:? ["']?([^\s"']+)""")


def package_json(path: Path) -> Iterator[Evidence]:
    text, data = read_json(path)
    for section, condition in SECTIONS.items():
        for name, wanted in table(data, section).items():
            package, written = package_and_range(name, str(wanted))
            if package == PACKAGE:
                yield _asked(path, line_of(text, f'"{section}"', f'"{name}"'), written).when(condition)
    yield from _overrides(path, text, data)


def _overrides(path: Path, text: str, data: dict[str, Any]) -> Iterator[Evidence]:
    for keys in _OVERRIDE_TABLES:
        for selector, wanted in table(data, *keys).items():
            if _SELECTOR.fullmatch(selector):
                line = line_of(text, *(f'"{key}"' for key in (*keys, selector)))
                yield from _override(path, line, selector, wanted.get(".") if isinstance(wanted, dict) else wanted)


def pnpm_workspace(path: Path) -> Iterator[Evidence]:
    """Reads the overrides in pnpm-workspace.yaml, where pnpm 10 keeps them."""
    text = read_text(path, MANIFEST_LIMIT)
    for selector, wanted in parse_yaml(text, str(path)).get("overrides").fields.items() if PACKAGE in text else ():
        yield from _override(path, wanted.line, str(selector), wanted.text)


def package_and_range(name: str, wanted: str) -> tuple[str, str]:
    """Gives the real package and the range of a dependency. `npm:` may begin an alias, or only a range."""
    if not wanted.startswith("npm:"):
        return name, wanted
    package, at, written = wanted.removeprefix("npm:").rpartition("@")
    if at:
        return package, written
    return (written, "*") if written == PACKAGE else (name, written)


def address_source(written: str) -> str | None:
    return next((source for source, address in _ADDRESSES.items() if address.match(written[:500])), None)


def _override(path: Path, line: int | None, selector: str, wanted: object) -> Iterator[Evidence]:
    selected = _SELECTOR.fullmatch(selector)
    if selected and isinstance(wanted, str) and not wanted.startswith("$"):  # "$name" repeats the dependency
        replaced = _asked(path, line, selected[1] or "*").range or ANY
        yield _asked(path, line, package_and_range(PACKAGE, wanted)[1])._replace(overrides=replaced)


def _asked(path: Path, line: int | None, written: str) -> Evidence:
    item = Evidence("manifest", str(path), line, PACKAGE, "node")
    source = address_source(written)
    if source and "#semver:" not in written:
        return item.unversioned(source)
    item = item.within(written.rpartition("#semver:")[2], npm)
    return item._replace(source=source) if item.range else item.unversioned("a tag or a catalog")


def package_lock(path: Path, member: str = "") -> Iterator[Evidence]:
    """Finds the copy that the project, or a workspace's `member`, loads; else those that its dependencies bring."""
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
    """Does for pnpm what `package_lock` does for npm, and parses only the lines about Relay."""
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
    """Does the same for Yarn, whose lock lists each copy under the ranges that the manifests ask for."""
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
