"""Made-up texts that the synthetic agent carries, to show where content arrives and what a policy removes."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from relay_compat._redaction.actions import DETECTORS
from relay_compat._redaction.policy import Builtin, Profile
from relay_compat._verify import workload
from relay_compat._verify.samples import sample_of


class Spot(NamedTuple):
    surface: str | None  # the switch of a policy that covers it
    pointer: str | None = None  # where a policy finds it, if it is one text; otherwise it takes any JSON


SPOTS = {
    "prompt": Spot("input", "/messages/0/content"),
    "request header": Spot("input", f"/headers/{workload.HEADER}"),
    "reply": Spot("output", "/message"),
    "tool arguments": Spot("tool_input"),
    "tool result": Spot("tool_output"),
    "failed call's data": Spot("tool_output"),
    "scope input": Spot("input"),
    "scope output": Spot("output"),
    "mark data": Spot("mark"),
    "scope metadata": Spot(None),
    "exception text": Spot(None, ""),
    "end user": Spot(None, ""),
}
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # so that no detector takes a label for a number
_MOST_PATHS = 200


class Canary(NamedTuple):
    text: str
    spot: str
    profile: str | None = None  # the one that should catch it


@dataclass
class Planted:
    canaries: list[Canary] = field(default_factory=list)
    payloads: dict[str, Any] = field(default_factory=dict)  # by spot
    untested: list[str] = field(default_factory=list)  # profiles that got no canary

    def add(self, spot: str, steps: list[str], text: str, profile: str | None = None) -> None:
        """Texts for one place share it. One whose place lies inside another's text is left out."""
        holder = self.payloads
        *outer, last = [spot] if SPOTS[spot].pointer is not None else [spot, *steps]
        for step in outer:
            if not isinstance(holder := holder.setdefault(step, {}), dict):
                return
        if isinstance(before := holder.get(last, ""), str):
            holder[last] = f"{before} {text}".lstrip()
            self.canaries.append(Canary(text, spot, profile))


def plant(profiles: Iterable[Profile]) -> Planted:
    planted = Planted()
    for spot in SPOTS:
        planted.add(spot, ["content"], _label(planted))
    for profile in profiles:
        before = len(planted.canaries)
        for spot, steps in _covered(profile):
            label = _label(planted)
            text = _text(profile.builtin, label, seed=len(planted.canaries))
            if text and (label in text or SPOTS[spot].pointer is None):
                planted.add(spot, steps or [label.replace("canary", "key")], text, profile.field)
        if len(planted.canaries) == before:
            planted.untested.append(profile.field)
    return planted


def found_in(canaries: Iterable[Canary], bodies: list[bytes]) -> set[Canary]:
    """As it is, or inside JSON, which a span may hold as text inside JSON again."""

    def spellings(text: str) -> Iterator[bytes]:
        for _ in range(3):
            yield text.encode()
            text = json.dumps(text, ensure_ascii=False)[1:-1]

    return {each for each in canaries if any(text in body for text in spellings(each.text) for body in bodies)}


def _label(planted: Planted) -> str:
    return f"canary_{len(planted.canaries)}_z".translate(_DIGITS_AS_LETTERS)


def _covered(profile: Profile) -> Iterator[tuple[str, list[str]]]:
    """Each spot where the profile should act, with the steps to that place inside it, if it names one."""
    builtin = profile.builtin
    paths = [*builtin.target_paths, *builtin.target_path_globs][:_MOST_PATHS]
    for name, spot in SPOTS.items():
        keeps_marks = builtin.preset and builtin.custom_mark_payload_policy != "redact_all_leaves"
        if spot.surface not in profile.surfaces or (spot.surface == "mark" and keeps_marks):
            continue
        if not paths or (spot.pointer and any(_matches(path, spot.pointer) for path in paths)):
            yield name, []
        elif spot.pointer is None:
            yield from ((name, _steps(path)) for path in paths if path)


def _matches(path: str, pointer: str) -> bool:
    return path.count("/") == pointer.count("/") and fnmatchcase(pointer, path)


def _steps(path: str) -> list[str]:
    return ["0" if step == "*" else step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]


def _text(builtin: Builtin, label: str, seed: int) -> str | None:
    """The label tells one spot's canary from another's, but an anchored pattern leaves no room for it."""
    if builtin.pattern:
        sample = sample_of(builtin.pattern, seed)
        return f"{label} {sample}" if sample and re.search(builtin.pattern, f"{label} {sample} {label}") else sample
    if builtin.detector:
        return f"{label} {DETECTORS[builtin.detector].sample}" if builtin.detector in DETECTORS else None
    return label
