"""What a member of a uv, npm or Cargo workspace takes from the workspace's root."""

import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.installed import in_environment
from relay_compat._detect.locks import leads_to_relay, toml_lock
from relay_compat._detect.node import package_lock
from relay_compat._detect.rust import cargo_toml, inherited_names
from relay_compat._detect.texts import listed, read_json, read_toml, table
from relay_compat._errors import UnreadableError


def uv_member(manifest: Path, declares_relay: bool) -> Iterator[Evidence]:
    for root, member, data in _above(manifest, read_toml):
        if _is_member(member, table(data, "tool", "uv", "workspace")):
            name = table(read_toml(manifest)[1], "project").get("name")
            lock = root / "uv.lock"
            locked = list(toml_lock(lock)) if lock.exists() else []
            if declares_relay or (locked and leads_to_relay(lock, name)):
                yield from locked
                yield from in_environment(root / ".venv")
            return


def cargo_member(manifest: Path, declares_relay: bool) -> Iterator[Evidence]:
    for root, member, data in _above(manifest, read_toml):
        # Path dependencies are members without being listed, so only an exclusion counts.
        if "workspace" in data and _is_member(member, table(data, "workspace") | {"members": "**"}):
            own = read_toml(manifest)[1]
            inherited = list(cargo_toml(root / manifest.name, inherited_names(own)))
            yield from inherited
            lock = root / "Cargo.lock"
            locked = list(toml_lock(lock, ecosystem="rust")) if lock.exists() else []
            if locked and (declares_relay or inherited or leads_to_relay(lock, table(own, "package").get("name"))):
                yield from locked
            return


def npm_member(manifest: Path, declares_relay: bool) -> Iterator[Evidence]:
    for root, member, data in _above(manifest, read_json) if declares_relay else ():
        patterns = listed(table(data, "workspaces").get("packages") or data.get("workspaces"))
        excluded = [pattern[1:] for pattern in map(str, patterns) if pattern.startswith("!")]
        if _is_member(member, {"members": patterns, "exclude": excluded}):
            if (lock := root / "package-lock.json").exists():
                yield from package_lock(lock, str(member))
            return


def folders_above(folder: Path) -> Iterator[Path]:
    """The parents of `folder`, nearest first, up to the top of its repository; relative if it is."""
    real = folder.resolve()
    for below, parent in zip((real, *real.parents), real.parents, strict=False):
        if os.access(below / ".git", os.F_OK):
            return
        yield parent if folder.is_absolute() else Path(os.path.relpath(parent))


def _above(
    manifest: Path, read: Callable[[Path], tuple[str, dict[str, Any]]]
) -> Iterator[tuple[Path, PurePosixPath, dict[str, Any]]]:
    """Each folder above that has a manifest of the same name, the way down from it, and that manifest's data."""
    for root in folders_above(manifest.parent):
        try:
            _, data = read(root / manifest.name)
        except UnreadableError:
            continue  # there is none, or it is that project's finding
        yield root, PurePosixPath(manifest.parent.resolve().relative_to(root.resolve()).as_posix()), data


def _is_member(member: PurePosixPath, workspace: dict[str, Any]) -> bool:
    def is_in(key: str) -> bool:
        patterns = (PurePosixPath(str(pattern)) for pattern in listed(workspace.get(key)))
        return any(
            fnmatchcase(str(member), str(pattern))
            and ("**" in pattern.parts or len(pattern.parts) == len(member.parts))
            for pattern in patterns
        )

    return is_in("members") and not is_in("exclude")
