"""Finds the values that depend on which Relay is installed. Only a test of one of them can be a guard."""

import ast
import re
from collections.abc import Iterable, Iterator

from relay_compat._fleet.python.flow import Flow, Step
from relay_compat._fleet.python.syntax import argument, last_name
from relay_compat._fleet.usage.api import is_on_every_release
from relay_compat._fleet.usage.references import References
from relay_compat._releases import DISTRIBUTION

_BY_NAME = ("hasattr", "getattr")
_LOOK_INSIDE = ("dir", "vars", "signature", "getfullargspec", "iscoroutinefunction")
_VERSION_LOOKUPS = ("version", "distribution", "get_distribution", "metadata")
_NAMED_AS_A_VERSION = re.compile(r"(?i)relay_?(version|release|line)")
_MOST_STEPS = 24  # past this a guard isn't seen, so what it guards is reported


class Probes:
    def __init__(self, references: References, flow: Flow) -> None:
        self._flow, self._code = flow, flow.code
        self.versions = self._spread(self._versions(references))  # made from Relay's version
        self.dependent = self._spread([*self.versions, *self._questions(references), *self._attempts(references)])
        versioned = [step.node for name, step in references.lookups if not is_on_every_release(name)]
        self.modules = set(map(self._code.module_of, [*self.dependent, *versioned]))  # that may hold a guard

    def _versions(self, references: References) -> Iterator[ast.AST]:
        code, names = self._code, self._flow.names
        code.read_mentions(DISTRIBUTION, rf"({'|'.join(_VERSION_LOOKUPS)})\(")
        yield from (step.node for name, step in references.calls if name == "relay_compat.detect")
        for node in [node for spelling in (DISTRIBUTION, "nemo_relay") for node in code.constants.get(spelling, ())]:
            for call in filter(None, (code.call_given(end.node) for end in self._flow.ends(Step(node)))):
                if last_name(call) in _VERSION_LOOKUPS or "metadata" in names.dotted(call.func):
                    yield call
        yield from (node for key, nodes in code.reads.items() if _NAMED_AS_A_VERSION.search(key.name) for node in nodes)
        yield from (node for key, nodes in code.attributes.items() if _NAMED_AS_A_VERSION.search(key) for node in nodes)

    def _questions(self, references: References) -> Iterator[ast.AST]:
        for node, name in references.named.items():
            call = self._code.call_given(node)
            if call and last_name(call) in _LOOK_INSIDE:
                yield call
            elif call and last_name(call) in _BY_NAME:
                member = self._flow.names.text(argument(call, 1))
                if member is None or not is_on_every_release(f"{name}.{member}"):
                    yield call
        for text, nodes in self._code.constants.items():
            if not is_on_every_release(text):
                yield from (
                    call for call in map(self._code.call_given, nodes) if call and last_name(call) == "find_spec"
                )

    def _attempts(self, references: References) -> Iterator[ast.AST]:
        """What a `try` sets, if it uses a name that some release lacks."""
        for name, step in references.lookups:
            if not is_on_every_release(name):
                attempt = next((each for each, _ in self._code.above(step.node) if isinstance(each, ast.Try)), None)
                yield from self._flags_in(attempt) if attempt else ()

    def _flags_in(self, statement: ast.AST) -> Iterator[ast.AST]:
        for node in ast.walk(statement):
            if isinstance(node, ast.alias):
                yield node
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Return) and isinstance(node.value, ast.Constant):
                yield node.value

    def _spread(self, starts: Iterable[ast.AST]) -> dict[ast.AST, None]:
        """With what is computed from them, or chosen by them."""
        found: dict[ast.AST, None] = {}
        steps = list(map(Step, starts))
        for step in steps:
            if step.node not in found and len(step.trail) < _MOST_STEPS:
                found[step.node] = None
                steps += [*self._flow.onward(step)[0], *map(step.to, self._made_from(step.node))]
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
