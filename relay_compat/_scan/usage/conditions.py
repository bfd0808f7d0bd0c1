"""Finds the conditions that depend on which Relay is installed, and evaluates them for one release."""

import ast
import operator
import re
from collections.abc import Callable, Container, Iterable, Iterator
from enum import Enum
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from relay_compat._releases import DISTRIBUTION, Release
from relay_compat._scan.python.codebase import argument, last_name
from relay_compat._scan.python.flow import Flow, FlowStep, earlier
from relay_compat._scan.python.names import Names
from relay_compat._scan.usage.references import References, exists, is_on_every_release

_BY_NAME = ("hasattr", "getattr")
_LOOK_INSIDE = ("dir", "vars", "signature", "getfullargspec", "iscoroutinefunction")
_VERSION_LOOKUPS = ("version", "distribution", "get_distribution", "metadata")
_NAMED_AS_A_VERSION = re.compile(r"(?i)relay_?(version|release|line)")
_MOST_STEPS = 24  # past this a guard isn't seen, so what it guards is reported
_OPERATORS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class Answer(Enum):
    """What a condition comes to on one release. The members are in the order in which they decide an `and`."""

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
    """Combines answers of which one holds, when there is no telling which."""
    distinct = set(answers)
    if len(distinct) == 1:
        return distinct.pop()
    return Answer.UNKNOWN if Answer.UNKNOWN in distinct else Answer.EITHER


class Probes:
    """The values that depend on which Relay is installed. Only a test of one of them can be a guard."""

    def __init__(self, references: References, flow: Flow) -> None:
        self.references, self.flow, self._code = references, flow, flow.code
        self.asks_relay_compat = any(name == "relay_compat.detect" for name, _ in references.calls)
        self.versions = self._spread(self._versions(references))  # made from Relay's version
        self.dependent = self._spread([*self.versions, *self._questions(references), *self._attempts(references)])
        versioned = [step.node for name, step in references.lookups if not is_on_every_release(name)]
        self.names_near_guards = self._names_in(set(map(self._code.module_of, [*self.dependent, *versioned])))

    def _names_in(self, modules: set[ast.AST]) -> set[str]:
        code = self._code
        reads = (read.id for module in modules for read in code.reads[module])
        attributes = code.attributes.items() if modules else ()
        return {*reads, *(name for name, nodes in attributes if not modules.isdisjoint(map(code.module_of, nodes)))}

    def _versions(self, references: References) -> Iterator[ast.AST]:
        code, names = self._code, self.flow.names
        code.read_mentions(DISTRIBUTION, rf"({'|'.join(_VERSION_LOOKUPS)})\(")
        yield from (step.node for name, step in references.calls if name == "relay_compat.detect")
        for node in [node for spelling in (DISTRIBUTION, "nemo_relay") for node in code.constants.get(spelling, ())]:
            for call in filter(None, (code.call_given(end.node) for end in self.flow.ends(FlowStep(node)))):
                if last_name(call) in _VERSION_LOOKUPS or "metadata" in names.dotted(call.func):
                    yield call
        yield from (node for nodes in code.reads.values() for node in nodes if _NAMED_AS_A_VERSION.search(node.id))
        yield from (node for key, nodes in code.attributes.items() if _NAMED_AS_A_VERSION.search(key) for node in nodes)

    def _questions(self, references: References) -> Iterator[ast.AST]:
        for node, name in references.named.items():
            call = self._code.call_given(node)
            if call and last_name(call) in _LOOK_INSIDE:
                yield call
            elif call and last_name(call) in _BY_NAME:
                member = self.flow.names.text(argument(call, 1))
                if member is None or not is_on_every_release(f"{name}.{member}"):
                    yield call
        for text, nodes in self._code.constants.items():
            if not is_on_every_release(text):
                yield from (
                    call for call in map(self._code.call_given, nodes) if call and last_name(call) == "find_spec"
                )

    def _attempts(self, references: References) -> Iterator[ast.AST]:
        """Yields what a `try` sets, if it uses a name that some release lacks."""
        versioned = (step.node for name, step in references.lookups if not is_on_every_release(name))
        attempts = ((each for each, _ in self._code.above(node) if isinstance(each, ast.Try)) for node in versioned)
        for attempt in dict.fromkeys(next(around, None) for around in attempts):
            yield from self._flags_in(attempt) if attempt else ()

    def _flags_in(self, statement: ast.AST) -> Iterator[ast.AST]:
        for node in self._code.nodes_in(statement):
            if isinstance(node, ast.alias):
                yield node
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Return) and isinstance(node.value, ast.Constant):
                yield node.value

    def _spread(self, starts: Iterable[ast.AST]) -> dict[ast.AST, None]:
        """Adds to `starts` what is computed from them, or chosen by them."""
        found: dict[ast.AST, None] = {}
        steps = list(map(FlowStep, starts))
        for step in steps:
            if step.node not in found and len(step.previous) < _MOST_STEPS:
                found[step.node] = None
                steps += [*self.flow.onward(step)[0], *map(step.to, self._made_from(step.node))]
        return found

    def _made_from(self, node: ast.AST) -> Iterator[ast.AST]:
        parent = self._code.parents[node]
        if isinstance(parent, ast.If) and parent.test is node:
            yield from self._flags_in(parent)
        elif isinstance(parent, ast.keyword | ast.comprehension):
            yield self._code.parents[parent]
        # Which function is called may depend on the release; what it gives is no answer to that.
        elif isinstance(parent, ast.expr) and not (self._code.call_of(node) and not isinstance(node, ast.Attribute)):
            yield parent


class Releases(NamedTuple):
    """The release that is installed, and the one whose API the code sees. `written_for` makes them differ."""

    installed: Release
    seen: Release


class Conditions:
    """Evaluates, for one release, the conditions that ask what Relay offers."""

    def __init__(self, releases: Releases, probes: Probes, runs: Callable[[ast.AST], Answer]) -> None:
        self._releases, self._runs = releases, runs
        self._named, self._flow, self._probes = probes.references.named, probes.flow, probes
        self._answers: dict[ast.AST, Answer] = {}

    def holds(self, test: ast.AST) -> Answer:
        if test not in self._answers:
            self._answers[test] = Answer.EITHER  # for one that depends on itself
            self._answers[test] = self._work_out(test)
        return self._answers[test]

    def _work_out(self, test: ast.AST) -> Answer:
        match test:
            case ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"):
                return Answer.NO
            case ast.UnaryOp(ast.Not(), inner) | ast.Compare(inner, [ast.Is()], [ast.Constant(None)]):
                return self.holds(inner).negated()
            case ast.Compare(inner, [ast.IsNot()], [ast.Constant(None)]):
                return self.holds(inner)
            case ast.Call(ast.Name("callable" | "bool"), [inner]):
                return self.holds(inner)
            case ast.BoolOp(joint, values):
                return (all_of if isinstance(joint, ast.And) else any_of)(map(self.holds, values))
            case _ if test not in self._probes.dependent:
                return Answer.EITHER
            case ast.Call(ast.Name("hasattr"), [owner, name]) | ast.Compare(
                name, [ast.In()], [ast.Call(ast.Name("dir"), [owner])]
            ) if owner in self._named:
                return one_of(self._has_member(owner, each) for each in self._flow.names.meanings(name))
            case ast.Call(args=[ast.Constant(str(name))]) if last_name(test) == "find_spec":
                return self._has(name)
            case ast.Call(ast.Name("getattr"), [_, _, _]) | ast.alias() if test in self._named:
                return self._has(self._named[test])
        if sources := [step.node for step in earlier(FlowStep(test), self._flow)]:
            self._flow.code.spend(test, len(sources))
            return self._of_flag(sources)
        if test in self._probes.versions:
            # Under `written_for`, metadata gives the program's own line, and `detect` the installed one.
            installed, seen = self._releases
            releases = (installed, seen) if self._probes.asks_relay_compat else (seen,)
            answers = {_compare_version(test, each, self._probes.versions, self._flow.names) for each in releases}
            return answers.pop() if len(answers) == 1 else Answer.UNKNOWN
        return Answer.UNKNOWN

    def _has_member(self, owner: ast.AST, name: ast.AST) -> Answer:
        return self._has(f"{self._named[owner]}.{name.value!s}") if isinstance(name, ast.Constant) else Answer.UNKNOWN

    def _has(self, name: str) -> Answer:
        return Answer.EITHER if is_on_every_release(name) else Answer.of(exists(name, self._releases.seen))

    def _of_flag(self, sources: list[ast.AST]) -> Answer:
        """Evaluates a variable. A constant counts only if the release chose it; `DEBUG = False` guards nothing."""
        runs = {source: self._runs(source) for source in sources} if len(sources) > 1 else {}
        live = [source for source in sources if runs.get(source) is not Answer.NO]
        if Answer.UNKNOWN in runs.values():
            return Answer.UNKNOWN
        if len(live) == len(sources):
            usual = [source for source in live if not self._is_error_fallback(source)]
            return one_of(map(self.holds, usual or live))
        return one_of(map(self._of_chosen, live))

    def _is_error_fallback(self, source: ast.AST) -> bool:
        """Whether it is as in `except PackageNotFoundError: return None`, which an installed Relay never meets."""
        is_handling = any(isinstance(parent, ast.ExceptHandler) for parent, _ in self._flow.code.above(source))
        return is_handling and source not in self._probes.dependent

    def _of_chosen(self, source: ast.AST) -> Answer:
        match self._flow.names.meanings(source):
            case [ast.Constant(value)]:
                return Answer.of(value)
        return self.holds(source)


def _compare_version(test: ast.AST, release: Release, versions: Container[ast.AST], names: Names) -> Answer:
    """Evaluates a comparison of Relay's version with a literal, such as `RELAY_VERSION < (0, 9)`."""
    answers = set()
    match test:
        case ast.Compare(left, [relation], [right]) if type(relation) in _OPERATORS:
            holds = _OPERATORS[type(relation)]
            if left in versions:
                answers = {holds(own, bound) for own, bound in _pairs(right, release, names)}
            else:
                answers = {holds(bound, own) for own, bound in _pairs(left, release, names)}
        case ast.Call(ast.Attribute(attr="startswith"), [ast.Constant(str(start))]):
            answers = {release.version.startswith(start)}
        case ast.Call(function) if names.dotted(function).endswith("metadata.version"):  # only that there is one
            answers = {True}
    return Answer.of(answers.pop()) if len(answers) == 1 else Answer.UNKNOWN


def _pairs(bound: ast.expr, release: Release, names: Names) -> list[tuple[Any, Any]]:
    """Pairs the bound with each value that the version may have: it may have been cut after the line, or not."""
    try:
        match names.meanings(bound):
            case [ast.Constant(str(text))] if "." in text:  # compared as text, so "0.11" is less than "0.9"
                return [(release.version, text), (release.line.name, text)]
            case [ast.Call(args=[ast.Constant(str(text))])]:
                return [(Version(release.version), Version(text))]
            case [ast.Tuple(items)] if all(isinstance(getattr(item, "value", None), int) for item in items):
                numbers, wanted = Version(release.version).release, tuple(map(ast.literal_eval, items))
                return [(numbers, wanted), (numbers[:2], wanted)]
    except InvalidVersion:
        pass
    return []
