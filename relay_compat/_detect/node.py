"""package.json: what it asks for, and the overrides of npm, Yarn and pnpm."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.ranges import ANY, npm
from relay_compat._detect.texts import MANIFEST_LIMIT, line_of, parse_yaml, read_json, table
from relay_compat._document.files import read_text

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
    """pnpm 10 keeps its overrides here."""
    text = read_text(path, MANIFEST_LIMIT)
    for selector, wanted in parse_yaml(text, str(path)).get("overrides").fields.items() if PACKAGE in text else ():
        yield from _override(path, wanted.line, str(selector), wanted.text)


def package_and_range(name: str, wanted: str) -> tuple[str, str]:
    """`npm:` may begin an alias of another package, or only a range."""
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
