"""npm's manifest and lockfile."""

from collections.abc import Iterator
from pathlib import Path

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.ranges import npm
from relay_compat._detect.texts import LOCK_LIMIT, line_of, read_json, table

PACKAGE = "nemo-relay-node"
_SECTIONS = {
    "dependencies": None,
    "devDependencies": "dev",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
}


def package_json(path: Path) -> Iterator[Evidence]:
    text, data = read_json(path)
    for section, condition in _SECTIONS.items():
        for name, wanted in table(data, section).items():
            package, written = str(wanted)[4:].partition("@")[::2] if str(wanted).startswith("npm:") else (name, wanted)
            if package == PACKAGE:
                line = line_of(text, f'"{section}"', f'"{name}"')
                item = Evidence("manifest", str(path), line, PACKAGE, "node", condition=condition).within(written, npm)
                yield item if item.range else item.unversioned("a tag, path or git source")


def package_lock(path: Path, member: str = "") -> Iterator[Evidence]:
    """The copy that the project, or the workspace's `member`, loads; else those that its dependencies bring."""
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
        entry = table(packages, str(entry.get("resolved"))) if entry.get("link") else entry
        yield Evidence("lock", str(path), None, PACKAGE, "node").at(entry.get("version"))
