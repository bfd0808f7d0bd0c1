"""An override takes the place of what a project asks for."""

from relay_compat._detect.claims import KNOWN
from relay_compat._detect.evidence import Clue, Evidence


def with_overrides_applied(clues: list[Clue]) -> list[Clue]:
    for override in [clue for clue in clues if isinstance(clue, Evidence) and clue.overrides]:
        replaced = [clue for clue in clues if isinstance(clue, Evidence) and _replaces(override, clue)]
        clues = [clue for clue in clues if clue not in replaced]
        if replaced and not (override.version or override.range):  # only a source: what was asked for is still shown
            clues.remove(override)
            clues += (item.taken_from(override.source) for item in replaced)
        elif not replaced and any(_is_about(override, clue) for clue in clues if isinstance(clue, Evidence)):
            clues.remove(override)  # it is for other versions than this project's
    return clues


def _is_about(override: Evidence, item: Evidence) -> bool:
    # uv.toml is also for `uv pip install -r`. No override reaches the pip of a Dockerfile.
    kinds = ("manifest", "requirements", "constraint") if override.path.endswith("uv.toml") else ("manifest",)
    is_same = (item.ecosystem, item.package) == (override.ecosystem, override.package)
    return is_same and item.kind in kinds and not item.overrides


def _replaces(override: Evidence, item: Evidence) -> bool:
    if not (override.overrides and _is_about(override, item)):
        return False
    if override.overrides.written == "*" or not item.range:
        return True
    return any(override.overrides.allows(version) and item.allows(version) for version in KNOWN | item.range.bounds)
