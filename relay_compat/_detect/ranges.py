"""Version ranges of pip, Poetry, conda, npm and Cargo, each translated into PEP 440. Bad text is a `ValueError`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_TERM = re.compile(r"(?:(\^|~[=>]?|[<>!]=|[<>]|={1,3})\s*)?v?([\d*xX][\w.*+!-]*)\s*,?", re.A)
_HYPHEN = re.compile(r"^\s*(\S+)\s+-\s+(\S+)\s*$")
_WILDCARD = re.compile(r"(?:(?:^|\.)[*xX])+$")
_SEMVER = re.compile(r"(\d+\.\d+\.\d+)(-[\w.-]+)?(?:\+[\w.-]+)?", re.A)
_LONGEST_VERSION = 100
_LONGEST_RANGE = 500


@dataclass(frozen=True)
class Range:
    """The versions that a requirement allows."""

    written: str
    alternatives: tuple[SpecifierSet, ...]
    bounds: frozenset[Version]  # every version that it names
    pin: Version | None  # the only version that it allows, if it says so outright

    def __hash__(self) -> int:
        return hash(self.written)

    def allows(self, version: Version) -> bool:
        return any(specifiers.contains(version, prereleases=True) for specifiers in self.alternatives)


@lru_cache(maxsize=1024)
def parse_version(text: str) -> Version:
    """Parses a PEP 440 or SemVer version, and pads it to three numbers: `==0.7` pins 0.7.0, not the newest 0.7."""
    if len(text) > _LONGEST_VERSION:
        raise ValueError("too long")
    try:
        version = Version(text)
    except ValueError:
        semver = _SEMVER.fullmatch(text)
        if not semver:
            raise
        # PEP 440 has no place for a tag such as "-nightly", but it sorts first.
        return Version(semver[1] + (".dev0" if semver[2] else ""))
    padded = version.base_version + ".0" * (3 - len(version.release))
    return Version(str(version).replace(version.base_version, padded, 1))


def _notation(translate: Callable[[str], list[list[str]]]) -> Callable[[str], Range]:
    """Makes a parser of a function that gives the PEP 440 terms of each alternative."""

    @lru_cache(maxsize=1024)
    def parse(text: str) -> Range:
        if len(text) > _LONGEST_RANGE:
            raise ValueError("too long")
        alternatives = tuple(SpecifierSet(",".join(terms)) for terms in translate(text))
        named = {term: parse_version(term.version.removesuffix(".*")) for terms in alternatives for term in terms}
        pins = [named[term] for term in named if term.operator in ("==", "===") and "*" not in term.version]
        pin = pins[0] if len(pins) == len(alternatives) == 1 else None
        return Range(text.strip() or "*", alternatives, frozenset(named.values()), pin)

    return parse


@_notation
def pep440(text: str) -> list[list[str]]:
    return [[] if text.strip() == "*" else [text]]


@_notation
def poetry(text: str) -> list[list[str]]:
    return [_poetry_terms(part) for part in re.split(r"\|\|?", text)]


@_notation
def conda(text: str) -> list[list[str]]:
    """Reads conda's ranges, which are Poetry's except that `=0.7` is every 0.7."""
    fuzzy = re.sub(r"(?<![<>=!~])=(\d+(?:\.\d+)?)(?![\w.])|(?<![<>=!~])=?(\d[\d.]*\d)\*", r"==\1\2.*", text)
    return [_poetry_terms(part) for part in fuzzy.split("|")]


@_notation
def npm(text: str) -> list[list[str]]:
    return [_semver_terms(_HYPHEN.sub(r">=\1 <=\2", part), bare="=") for part in text.split("||")]


@_notation
def cargo(text: str) -> list[list[str]]:
    return [_semver_terms(text, bare="^")]


ANY = pep440("*")


def _terms(text: str) -> list[tuple[str, str]]:
    if _TERM.sub("", text).strip():
        raise ValueError("not a range")
    return _TERM.findall(text)


def _poetry_terms(text: str) -> list[str]:
    terms = []
    for operator, version in _terms(text):
        if operator in ("^", "~"):
            terms += _semver_term(operator, version)
        elif version != "*":
            terms.append(("==" if operator in ("", "=") else operator) + version)
    return terms


def _semver_terms(text: str, bare: str) -> list[str]:
    return [
        term
        for operator, version in _terms(text)
        for term in _semver_term(operator or ("=" if _WILDCARD.search(version) else bare), version)
    ]


def _semver_term(operator: str, written: str) -> list[str]:
    text = _WILDCARD.sub("", written.partition("+")[0])
    text = re.sub(r"-(\d+)$", r".dev\1", text)  # a pre-release, which PEP 440 would take for a post-release
    if not text:
        return []
    lowest = parse_version(text)
    given = min(3, len(re.split(r"[^\d.]", text)[0].strip(".").split(".")))

    def after(count: int) -> str:
        return ".".join(map(str, [*lowest.release[: count - 1], lowest.release[count - 1] + 1]))

    significant = next((place for place in range(1, given) if lowest.release[place - 1]), given)
    whole = given == 3  # a partial version stands for every version that begins with it
    translations = {
        "^": [f">={lowest}", f"<{after(significant)}"],
        "~": [f">={lowest}", f"<{after(min(given, 2))}"],
        "=": [f"=={lowest}"] if whole else [f">={lowest}", f"<{after(given)}"],
        ">": [f">{lowest}"] if whole else [f">={after(given)}"],
        "<=": [f"<={lowest}"] if whole else [f"<{after(given)}"],
        ">=": [f">={lowest}"],
        "<": [f"<{lowest}"],
    }
    try:
        return translations["~" if operator == "~>" else operator]
    except KeyError:
        raise ValueError("not a SemVer operator") from None
