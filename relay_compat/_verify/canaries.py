"""Made-up texts that the synthetic agent carries, to show where content arrives and what a policy removes.

The judge asks whether one release lets through what another removes, and whether a destination gets what it declined.
"""

import json
import re
import string
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import import_module
from random import Random
from typing import Any, NamedTuple

from relay_compat._document.destinations import Destination
from relay_compat._findings import Finding, error, info, warning
from relay_compat._redaction.actions import DETECTORS
from relay_compat._redaction.policy import Builtin, Profile
from relay_compat._releases import Release
from relay_compat._text import listed
from relay_compat._verify import agent


class Spot(NamedTuple):
    surface: str | None  # the switch of a policy that covers it
    pointer: str | None = None  # where a policy finds it, if it is one text; otherwise it takes any JSON


SPOTS = {
    "prompt": Spot("input", "/messages/0/content"),
    "request header": Spot("input", f"/headers/{agent.HEADER}"),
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
            text = _caught_by(profile.builtin, label, seed=len(planted.canaries))
            if text and (label in text or SPOTS[spot].pointer is None):
                planted.add(spot, steps or [label.replace("canary", "key")], text, profile.field)
        if len(planted.canaries) == before:
            planted.untested.append(profile.field)
    return planted


def found_in(canaries: Iterable[Canary], bodies: list[bytes]) -> set[Canary]:
    """Finds each as it is, or inside JSON, which a span may hold as text inside JSON again."""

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


def _caught_by(builtin: Builtin, label: str, seed: int) -> str | None:
    """Makes a text that a profile catches. The label tells canaries apart, if the pattern leaves room for it."""
    if builtin.pattern:
        sample = sample_of(builtin.pattern, seed)
        return f"{label} {sample}" if sample and re.search(builtin.pattern, f"{label} {sample} {label}") else sample
    if builtin.detector:
        return f"{label} {DETECTORS[builtin.detector].sample}" if builtin.detector in DETECTORS else None
    return label


# The judge


class Sightings(NamedTuple):
    """Where the canaries of one run turned up."""

    release: Release
    planted: Planted
    in_events: set[Canary]  # what a policy has left; a projection may leave out more
    at_destinations: list[tuple[Destination, set[Canary]]]


def judge(runs: Sequence[Sightings]) -> Iterator[Finding]:
    for run in runs:
        yield from _unwanted_content(run)
        for untested in run.planted.untested:
            yield warning("not-checked", "got no canary: verify can't make up a text that it catches", field=untested)
    for profile in dict.fromkeys(each.profile for run in runs for each in run.planted.canaries if each.profile):
        yield from _redaction(profile, runs)


def _unwanted_content(run: Sightings) -> Iterator[Finding]:
    for destination, arrived in run.at_destinations:
        origin = destination.table.origin
        if arrived and getattr(destination.table, "capture_content", None) is False:
            got = f"got the {_spots(arrived)} on Relay {run.release}"
            message = f"{destination.kind} to {destination.target} asks for no content, but {got}"
            yield error("content-leaked", message, field=origin.field, path=origin.path)


def _redaction(profile: str, runs: Sequence[Sightings]) -> Iterator[Finding]:
    removed = {run.release.version: _of(profile, run.planted.canaries) - run.in_events for run in runs}
    removable, unremoved = set().union(*removed.values()), set[Canary]()
    for run in runs:
        leaked = _of(profile, (canary for _, arrived in run.at_destinations for canary in arrived))
        unremoved |= leaked - removable
        if differing := leaked & removable:
            others = listed([version for version in removed if removed[version] & differing])
            message = f"Relay {run.release} lets a canary through in the {_spots(differing)}; {others} removed it"
            yield error("redaction-differs", message, field=profile)
    if unremoved:
        yield warning(
            "canary-not-removed", f"no release tried removes a canary from the {_spots(unremoved)}", field=profile
        )
    kept_in = {each.spot for run in runs for each in _of(profile, run.in_events)}
    if everywhere := [each for each in removable if each.spot not in kept_in]:
        yield info(
            "canaries-removed", f"each release removes the canaries from the {_spots(everywhere)}", field=profile
        )


def _of(profile: str, canaries: Iterable[Canary]) -> set[Canary]:
    return {each for each in canaries if each.profile == profile}


def _spots(canaries: Iterable[Canary]) -> str:
    names = {each.spot for each in canaries}
    return listed([spot for spot in SPOTS if spot in names], most=len(SPOTS))


# Texts that a regular expression matches

_ALPHABETS = (string.ascii_lowercase + string.ascii_uppercase + string.digits, " -_.@:/+")
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s", "NOT_DIGIT": r"\D", "NOT_WORD": r"\W", "NOT_SPACE": r"\S"}
_REPEATS = 6
_LONGEST = 1000


def sample_of(pattern: str, seed: int) -> str | None:
    """Makes up a text that matches: "SECRET-[a-z]+" gives something like "SECRET-qhvbna".

    Gives None for a pattern that is beyond this, or that Python reads differently from Rust.
    """
    try:
        with warnings.catch_warnings(action="error"):  # as of [[:alpha:]], which Python takes for something else
            text = _text(import_module("re._parser").parse(pattern), Random(seed))
            return text if text and re.search(pattern, text) else None
    except (re.error, FutureWarning, ValueError, OverflowError, RecursionError):
        return None


def _text(parts: Any, random: Random) -> str:
    text = "".join(_part(operation.name, argument, random) for operation, argument in parts)
    return _within_limit(text)


def _part(operation: str, argument: Any, random: Random) -> str:
    if operation == "LITERAL":
        return chr(argument)
    if operation == "AT":
        return ""
    if operation == "SUBPATTERN":
        return _text(argument[-1], random)
    if operation == "BRANCH":
        return _text(argument[1][0], random)
    if operation in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, repeated = argument
        text = ""
        for _ in range(min(max(least, _REPEATS), most, _LONGEST)):
            text = _within_limit(text + _text(repeated, random))
        return text
    for alphabet in _ALPHABETS:  # letters and digits first, since nothing on the way escapes them
        if fitting := [char for char in alphabet if _is_among(char, operation, argument)]:
            return random.choice(fitting)
    raise ValueError(operation)


def _is_among(char: str, operation: str, argument: Any) -> bool:
    if operation == "IN":
        names = [each.name for each, _ in argument]
        return any(_is_among(char, each.name, value) for each, value in argument) != ("NEGATE" in names)
    if operation == "RANGE":
        return bool(argument[0] <= ord(char) <= argument[1])
    if operation == "CATEGORY":
        return bool(re.match(_CATEGORIES[argument.name.removeprefix("CATEGORY_")], char))
    is_same: bool = ord(char) == argument
    return {"ANY": True, "LITERAL": is_same, "NOT_LITERAL": not is_same}.get(operation, False)


def _within_limit(text: str) -> str:
    if len(text) > _LONGEST:
        raise OverflowError
    return text
