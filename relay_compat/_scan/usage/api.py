"""Which names Relay has on each release, as far as the adapters' tables say."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import Enum

from relay_compat._changes import Change, changes
from relay_compat._releases import LINES, Release

# What a condition comes to on one release.


class Answer(Enum):
    """In the order in which they decide an `and`."""

    NO = 0
    UNKNOWN = 1  # it depends on the release, in a way that the scan can't work out
    EITHER = 2  # it has nothing to do with the release
    YES = 3

    @classmethod
    def of(cls, fact: object) -> "Answer":
        return cls.YES if fact else cls.NO

    def negated(self) -> "Answer":
        return {Answer.NO: Answer.YES, Answer.YES: Answer.NO}.get(self, self)


def all_of(answers: Iterable[Answer]) -> Answer:
    return min(answers, key=lambda answer: answer.value, default=Answer.YES)


def any_of(answers: Iterable[Answer]) -> Answer:
    return all_of(answer.negated() for answer in answers).negated()


def one_of(answers: Iterable[Answer]) -> Answer:
    """When it is one of these, and there is no telling which."""
    distinct = set(answers)
    if len(distinct) == 1:
        return distinct.pop()
    return Answer.UNKNOWN if Answer.UNKNOWN in distinct else Answer.EITHER


PACKAGES = ("nemo_relay", "relay_compat")
CHANGES = [change for line in LINES.values() for change in changes(line)]
# Below nemo_relay: what makes events, and what starts Relay with a document.
EMITTERS = (
    *("scope.scope", "scope.push", "scope.event", "scope.metric", "tools.call", "tools.execute"),
    *("llm.call", "llm.execute", "llm.stream_execute", "typed.tool_execute", "typed.llm_execute"),
    "typed.llm_stream_execute",
)
STARTERS = ("plugin.initialize", "plugin.plugin", "plugin.activate", "plugin.initialize_with_dynamic_plugins")

_COMES_OR_GOES: dict[str, list[Change]] = defaultdict(list)
_MEMBERS: dict[str, dict[str, None]] = defaultdict(dict)
for _change in CHANGES:
    for _name in _change.names:
        _parts = ["nemo_relay", *_name.split(".")]
        for _count in range(1, len(_parts)):
            _MEMBERS[".".join(_parts[:_count])][_parts[_count]] = None
        if _change.sort in ("added", "removed"):
            _COMES_OR_GOES[".".join(_parts)].append(_change)


def members_of(name: str) -> Collection[str]:
    """Those of a module or a class that some line changed."""
    return _MEMBERS.get(name, ())


def is_module(name: str) -> bool:
    return name in PACKAGES or (name in _MEMBERS and name.islower())


def is_on_every_release(name: str) -> bool:
    return name not in _COMES_OR_GOES


def exists(name: str, release: Release) -> bool:
    owner = name.rpartition(".")[0]
    is_there = all(release.since(row.since) == (row.sort == "added") for row in _COMES_OR_GOES.get(name, ()))
    return is_there and (not owner or exists(owner, release))
