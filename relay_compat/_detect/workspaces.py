"""What a member of a uv, Node or Cargo workspace takes from the workspace's root."""

import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from relay_compat._detect import manifests, node
from relay_compat._detect.environments import in_environment
from relay_compat._detect.evidence import Evidence
from relay_compat._detect.locks import leads_to_relay, toml_lock
from relay_compat._detect.parsing import MANIFEST_LIMIT, listed, parse_yaml, read_json, read_toml, table
from relay_compat._detect.rust import cargo_toml, inherited_names
from relay_compat._errors import UnreadableError
from relay_compat._files import read_text

NODE_LOCKS = {
    "package-lock.json": node.package_lock,
    "npm-shrinkwrap.json": node.package_lock,
    "pnpm-lock.yaml": node.pnpm_lock,
    "yarn.lock": node.yarn_lock,
}


def uv_member(manifest: Path, declares_relay: bool) -> Iterator[Evidence]:
    for root, member, data in _above(manifest, read_toml):
        if _is_member(member, table(data, "tool", "uv", "workspace")):
            name = table(read_toml(manifest)[1], "project").get("name")
            lock = root / "uv.lock"
            locked = list(toml_lock(lock)) if lock.exists() else []
            if declares_relay or (locked and leads_to_relay(lock, name)):
                yield from locked
                yield from in_environment(root / ".venv")
            if declares_relay:
                yield from manifests.for_uv_members(root / manifest.name)
                yield from manifests.uv_toml(root / "uv.toml") if (root / "uv.toml").exists() else ()
            return


def cargo_member(manifest: Path, declares_relay: bool) -> Iterator[Evidence]:
    for root, member, data in _above(manifest, read_toml):
        # Path dependencies are members without being listed, so only an exclusion counts.
        if "workspace" in data and _is_member(member, table(data, "workspace") | {"members": "**"}):
            own = read_toml(manifest)[1]
            said = list(cargo_toml(root / manifest.name, inherited_names(own)))
            inherited = [item for item in said if not item.overrides]
            yield from said if declares_relay or inherited else ()
            lock = root / "Cargo.lock"
            locked = list(toml_lock(lock, ecosystem="rust")) if lock.exists() else []
            if locked and (declares_relay or inherited or leads_to_relay(lock, table(own, "package").get("name"))):
                yield from locked
            return


def node_member(manifest: Path, declares_relay: bool) -> Iterator[Evidence]:
    for root, member, data in _above(manifest, read_json) if declares_relay else ():
        patterns = listed(table(data, "workspaces").get("packages") or data.get("workspaces"))
        if (for_pnpm := root / "pnpm-workspace.yaml").exists():
            settings = parse_yaml(read_text(for_pnpm, MANIFEST_LIMIT), str(for_pnpm))
            patterns = [entry.text for entry in settings.get("packages").entries]
        excluded = [pattern[1:] for pattern in map(str, patterns) if pattern.startswith("!")]
        if _is_member(member, {"members": patterns, "exclude": excluded}):
            yield from (item for item in node.package_json(root / manifest.name) if item.overrides)
            yield from node.pnpm_workspace(for_pnpm) if for_pnpm.exists() else ()
            for name, read in NODE_LOCKS.items():
                yield from read(root / name, str(member)) if (root / name).exists() else ()
            return


def folders_above(folder: Path) -> Iterator[Path]:
    """Yields the parents of `folder`, nearest first, up to the top of its repository; relative if it is."""
    real = folder.resolve()
    for below, parent in zip((real, *real.parents), real.parents, strict=False):
        if os.access(below / ".git", os.F_OK):
            return
        yield parent if folder.is_absolute() else Path(os.path.relpath(parent))


def _above(
    manifest: Path, read: Callable[[Path], tuple[str, dict[str, Any]]]
) -> Iterator[tuple[Path, PurePosixPath, dict[str, Any]]]:
    """Yields each folder above that has a manifest of the same name, the way down from it, and that manifest's data."""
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
