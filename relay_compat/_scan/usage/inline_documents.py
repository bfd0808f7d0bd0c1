"""The documents that code gives to Relay or to relay-compat: written in place, named by a path, or out of sight."""

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._files import parse_json, parse_toml
from relay_compat._findings import Finding
from relay_compat._releases import Release
from relay_compat._scan.findings import is_unchecked
from relay_compat._scan.python.codebase import Function, argument, is_spread, last_name
from relay_compat._scan.python.flow import FlowStep, decorators, origins
from relay_compat._scan.usage.calls import CodeEvidence, RelayCall
from relay_compat._scan.usage.references import STARTERS

ANY_DOCUMENT = ""  # every path ends with it
DEFAULT_DOCUMENT = "$RELAY_COMPAT_CONFIG"  # or else any
LOADERS = ("activate", "load", "convert")  # of relay-compat
_SUFFIXES = (".toml", ".json", ".yaml", ".yml")
_PARSERS = ("load", "loads", "safe_load")
_TEXT_IN_CODE = (ast.Constant, ast.JoinedStr, ast.BinOp)
_TEXT_MAKERS = ("format", "substitute", "dedent", "replace", "render", "dumps")
# Each class's first parameters, and the keys that it adds. Any other of observability's gives its keywords as they are.
_CLASSES: dict[str, tuple[tuple[str, ...], dict[str, str]]] = {
    "plugin.PluginConfig": (("version", "components"), {}),
    "plugin.ComponentSpec": (("kind", "enabled", "config"), {}),
    "observability.ComponentSpec": (("config", "enabled"), {"kind": "observability"}),
    "observability.ObservabilityConfig": (("version", "atof", "atif", "opentelemetry"), {}),
    "observability.AtofConfig": (("enabled", "sinks"), {}),
    "observability.AtofFileSinkConfig": (("output_directory", "filename", "mode"), {"type": "file"}),
    "observability.AtofStreamSinkConfig": (("url", "transport"), {"type": "stream"}),
    "observability.AtofEndpointConfig": (("url", "transport"), {"type": "stream"}),
    "observability.HttpStorageConfig": (("endpoint",), {"type": "http"}),
    "observability.S3StorageConfig": (("bucket",), {"type": "s3"}),
    "observability.OpenTelemetrySectionConfig": (("enabled", "endpoints"), {}),
    "observability.OpenTelemetryEndpointConfig": (("type", "endpoint"), {}),
    "observability.OpenTelemetrySignalEndpointConfig": (("endpoint",), {}),
}
# Without these there is no telling whether a release takes the document. Other values are a deployment's own.
_SHAPING = (
    *("components", "kind", "config", "version", "type", "atof", "atif", "opentelemetry", "openinference"),
    *("sinks", "storage", "endpoints", "traces", "logs", "metrics", "file_sinks"),
)
_MUTATORS = ("update", "append", "extend", "insert", "setdefault", "pop", "remove", "clear")
_UNKNOWN = object()


class InlineDocument(NamedTuple):
    """A document that code passes to a call, as far as it can be worked out."""

    call: RelayCall
    evidence: CodeEvidence  # its uncertainty says why the data isn't the whole document
    data: dict[str, Any]
    left_out: Collection[str] = ()
    is_from_a_file: bool = False

    @property
    def goes_to_relay(self) -> bool:
        return self.call.name in STARTERS


def documents_given(calls: Iterable[RelayCall]) -> Iterator[InlineDocument]:
    """A document that several calls are given is worked out once, and they share its `data`."""
    known: dict[object, InlineDocument] = {}
    for call in calls:
        is_given = argument(call.node, 0, "config", "source") or is_spread(call.node)
        for origin in call.origins(0, "config", "source") if is_given else ():
            if not _needs_no_check(origin, call):
                key = origin.node, origin.entered
                known[key] = given = known.get(key) or _given(origin, call)
                yield given._replace(call=call, evidence=given.evidence._replace(needs=origin.nodes))


def _given(origin: FlowStep, call: RelayCall) -> InlineDocument:
    node, literal = origin.node, _Evaluator(call)
    if literal.is_table(node):
        data = literal.value(origin)
        return InlineDocument(
            call,
            CodeEvidence(literal.uncertainty, origin.nodes),
            data if isinstance(data, dict) else {},
            literal.left_out,
        )
    if isinstance(node, ast.Call) and last_name(node) in _PARSERS and node.args and not is_changed(node, call):
        sources = [each.node for each in origins(node.args[0], call.flow)]
        if text := call.flow.names.text(node.args[0]):
            with suppress(UnreadableError):
                data = (parse_json if text.lstrip().startswith("{") else parse_toml)(text, "")
                return InlineDocument(call, CodeEvidence(None, origin.nodes), data)
        elif not any(isinstance(each, _TEXT_IN_CODE) or last_name(each) in _TEXT_MAKERS for each in sources):
            uncertainty = "its document is read from a file that isn't in the project"
            return InlineDocument(call, CodeEvidence.at(origin, uncertainty), {}, is_from_a_file=True)
    return InlineDocument(call, CodeEvidence.at(origin, "its document is computed"), {})


def _needs_no_check(origin: FlowStep, call: RelayCall) -> bool:
    """Whether it is None, what relay-compat has converted, or a parameter that only other projects fill in."""
    node, code = origin.node, call.flow.code
    if isinstance(node, ast.arg) and isinstance(function := code.variables[node].scope, Function):
        return not decorators(function) and not call.flow.references(function)
    is_converted = call.relay_name(node) == "convert" or call.relay_name(getattr(node, "value", node)) == "convert"
    return is_converted or isinstance(node, ast.Constant)


def path_endings(loader: RelayCall) -> Iterator[str]:
    """Yields the last part of a path such as `HERE / "relay/plugins.toml"`, and nothing for config written in place."""
    for origin in loader.origins(0, "source"):
        match origin.node:
            case ast.Dict():
                pass
            case ast.Call(args=[]) if origin.node is loader.node and not is_spread(loader.node):
                yield DEFAULT_DOCUMENT
            case (
                ast.Constant(str(text))
                | ast.BinOp(_, ast.Div(), ast.Constant(str(text)))
                | ast.Call(ast.Name("Path") | ast.Attribute(attr="Path" | "join"), [*_, ast.Constant(str(text))])
            ) if text.endswith(_SUFFIXES):
                yield text
            case _:
                yield ANY_DOCUMENT


class _Evaluator:
    """Works out a document that code builds from literals and from Relay's config classes."""

    def __init__(self, call: RelayCall) -> None:
        self._call = call
        self._count = 0
        self.left_out: set[str] = set()  # the keys whose values are computed
        self.uncertainty: str | None = None  # why what has been worked out isn't all that matters

    def is_table(self, node: ast.AST) -> bool:
        name = self._call.relay_name(node)
        is_made = isinstance(node, ast.Call) and last_name(node) in ("dict", "to_dict")
        return isinstance(node, ast.Dict) or is_made or name in _CLASSES or name.startswith("observability.")

    def value(self, step: FlowStep, key: str = "components") -> Any:
        self._count += 1
        found = origins(step, self._call.flow)
        value = self._made_by(found[0], key) if len(found) == 1 else _UNKNOWN
        if value is _UNKNOWN and key in _SHAPING:
            self.uncertainty = (
                f"a part of its document's `{key}` is computed, changed later, or made by a component's class"
            )
        return value

    def _made_by(self, step: FlowStep, key: str) -> Any:
        node = step.node
        if isinstance(node, ast.Constant):
            return node.value
        if self._call.references.named.get(node, "").endswith("OBSERVABILITY_PLUGIN_KIND"):
            return "observability"
        if is_changed(node, self._call):
            return _UNKNOWN
        if isinstance(node, ast.List | ast.Tuple):
            items = [self.value(step.to(item), key) for item in node.elts]
            return [item for item in items if item is not _UNKNOWN]
        if isinstance(node, ast.Dict):
            keys = map(self._call.flow.names.text, node.keys)  # None for `**table`, and for one that is computed
            return self._table(step, list(zip(keys, node.values, strict=True)), key)
        return self._made_by_call(step, node, key) if isinstance(node, ast.Call) and self.is_table(node) else _UNKNOWN

    def _made_by_call(self, step: FlowStep, call: ast.Call, key: str) -> Any:
        if isinstance(call.func, ast.Attribute) and call.func.attr == "to_dict":
            return self.value(step.to(call.func.value), key)
        first, added = _CLASSES.get(self._call.relay_name(call), ((), {}))
        if is_spread(call) or len(call.args) > len(first):
            return _UNKNOWN
        entries = [*zip(first, call.args, strict=False), *((each.arg, each.value) for each in call.keywords)]
        return added | self._table(step, entries, key)

    def _table(self, step: FlowStep, entries: list[tuple[str | None, ast.expr]], own_key: str) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, node in entries:
            value = self.value(step.to(node), key or own_key)
            if key is None:
                table |= value if isinstance(value, dict) else {}
            elif value is not _UNKNOWN:
                table |= {} if value is None else {key: value}
            elif key in ("endpoint", "url"):
                table[key] = f"https://computed-{self._count}.invalid"
            elif key == "enabled":
                table[key] = True
            else:
                self.left_out.add(key)
        return table


def is_changed(made: ast.AST, call: RelayCall) -> bool:
    """Whether code writes into the value, as `config["components"].append(...)` does."""
    parents = call.flow.code.parents
    for end in call.flow.ends(FlowStep(made)):
        node = end.node
        while isinstance(parents[node], ast.Subscript | ast.Attribute):
            node = parents[node]
            if not isinstance(getattr(node, "ctx", None), ast.Load) or last_name(node) in _MUTATORS:
                return True
    return False


def faults_in_code(
    given: InlineDocument, current: Sequence[Release], release: Release, is_converted: bool, line: Release | None
) -> Iterator[Finding]:
    """Checks a document in code, as `check` would in a file. A key whose value is computed isn't missing."""
    from relay_compat._document.reading import from_data  # pydantic is slow to load
    from relay_compat._plan.checking import check_converted, check_move, check_native

    try:
        config = from_data(given.data)
        faults = (check_converted if is_converted else check_native)(config, release)
        faults += check_move(config, current, release, through_compat=is_converted, line=line)
    except ConfigError as problem:
        faults = list(problem.findings)
    for fault in faults:
        if fault.code == "wrong-config-version":
            yield replace(fault, hint="pass it to relay_compat.activate")
        elif given.evidence.uncertainty or (fault.field or "").rpartition(".")[2] in given.left_out:
            continue
        elif fault.severity == "error" or is_unchecked(fault):
            yield fault
