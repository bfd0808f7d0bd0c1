"""The documents that code gives to Relay or to relay-compat: written in place, named by a path, or out of sight."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from types import MappingProxyType
from typing import Any, NamedTuple

from relay_compat._errors import DetectionError, UnreadableError
from relay_compat._files import parse_json, parse_toml
from relay_compat._releases import Release, resolve
from relay_compat._scan.python.flow import Step, decorators, origins
from relay_compat._scan.python.syntax import Function, argument, is_spread, last_name
from relay_compat._scan.usage.api import STARTERS
from relay_compat._scan.usage.calls import Call, Sign

# Works out a document that code builds from literals and from Relay's config classes.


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
_MOST_VALUES = 5000
_UNKNOWN = object()


class Literal:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._count = 0
        self.left_out: set[str] = set()  # the keys whose values are computed
        self.doubt: str | None = None  # why what has been worked out isn't all that matters

    def is_table(self, node: ast.AST) -> bool:
        name = self._call.relay_name(node)
        is_made = isinstance(node, ast.Call) and last_name(node) in ("dict", "to_dict")
        return isinstance(node, ast.Dict) or is_made or name in _CLASSES or name.startswith("observability.")

    def value(self, step: Step, key: str = "components") -> Any:
        self._count += 1
        found = origins(step, self._call.flow) if self._count < _MOST_VALUES else []
        value = self._made_by(found[0], key) if len(found) == 1 else _UNKNOWN
        if value is _UNKNOWN and key in _SHAPING:
            self.doubt = f"a part of its document's `{key}` is computed, changed later, or made by a component's class"
        return value

    def _made_by(self, step: Step, key: str) -> Any:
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

    def _made_by_call(self, step: Step, call: ast.Call, key: str) -> Any:
        if isinstance(call.func, ast.Attribute) and call.func.attr == "to_dict":
            return self.value(step.to(call.func.value), key)
        first, added = _CLASSES.get(self._call.relay_name(call), ((), {}))
        if is_spread(call) or len(call.args) > len(first):
            return _UNKNOWN
        entries = [*zip(first, call.args, strict=False), *((each.arg, each.value) for each in call.keywords)]
        return added | self._table(step, entries, key)

    def _table(self, step: Step, entries: list[tuple[str | None, ast.expr]], own_key: str) -> dict[str, Any]:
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


def is_changed(made: ast.AST, call: Call) -> bool:
    """Whether code writes into the value, as `config["components"].append(...)` does."""
    parents = call.flow.code.parents
    for end in call.flow.ends(Step(made)):
        node = end.node
        while isinstance(parents[node], ast.Subscript | ast.Attribute):
            node = parents[node]
            if not isinstance(getattr(node, "ctx", None), ast.Load) or last_name(node) in _MUTATORS:
                return True
    return False


# The lines that a project says it was written for, by `written_for` or by `run --written-for`.


_OPTION = re.compile(r"""--written-for["',=\s-]+(?:(\w+)=)?(\d+\.\d+)""")


class WrittenFor(NamedTuple):
    line: Release | None = None
    packages: Mapping[str, Release] = MappingProxyType({})
    bare_scripts: frozenset[str] = frozenset()  # that are started without it

    @classmethod
    def from_command(cls, text: str) -> "WrittenFor":
        try:
            lines = {package: resolve(line) for package, line in _OPTION.findall(text)}
        except DetectionError:  # `run` would refuse it, so it excuses nothing
            return cls()
        return cls(lines.pop("", None), lines)

    @classmethod
    def from_call(cls, call: Call) -> "WrittenFor | None":
        """None if a line is computed, or is none that we know."""
        line, packages = argument(call.node, 0, "line"), argument(call.node, None, "packages")
        names = call.flow.names
        match names.meanings(packages) if packages else [ast.Dict([], [])]:
            case [ast.Dict(keys, values)] if line or packages or not is_spread(call.node):
                with suppress(DetectionError):
                    lines = [resolve(names.text(value) or "") for value in values]
                    by_package = dict(zip((names.text(key) or "" for key in keys), lines, strict=True))
                    return cls(resolve(names.text(line) or "") if line else None, by_package)
        return None

    @classmethod
    def merged(cls, all_said: Iterable["WrittenFor"]) -> "WrittenFor":
        said = list(all_said)
        packages = {package: line for each in said for package, line in each.packages.items()}
        return cls(next((each.line for each in said if each.line), None), packages)

    @property
    def is_used(self) -> bool:
        return bool(self.line or self.packages)

    @property
    def options(self) -> list[str]:
        values = [self.line.line.name] if self.line else []
        values += (f"{package}={release.line.name}" for package, release in self.packages.items())
        return [word for value in values for word in ("--written-for", value)]

    def line_of(self, path: str) -> Release | None:
        """For a file, by its path below the project."""
        default = None if path in self.bare_scripts else self.line
        names = PurePath(path).with_suffix("").parts
        return next((self.packages[name] for name in names if name in self.packages), default)


ANY_DOCUMENT = ""  # every path ends with it
LOADERS = ("activate", "load", "convert")  # of relay-compat
_SUFFIXES = (".toml", ".json", ".yaml", ".yml")
_PARSERS = ("load", "loads", "safe_load")
_TEXT_IN_CODE = (ast.Constant, ast.JoinedStr, ast.BinOp)
_TEXT_MAKERS = ("format", "substitute", "dedent", "replace", "render", "dumps")


class Given(NamedTuple):
    call: Call
    sign: Sign  # its doubt says why the data isn't the whole document
    data: dict[str, Any]
    left_out: Collection[str] = ()
    is_from_a_file: bool = False

    @property
    def goes_to_relay(self) -> bool:
        return self.call.name in STARTERS


def documents_given(call: Call) -> Iterator[Given]:
    if argument(call.node, 0, "config", "source") or is_spread(call.node):
        for origin in call.origins(0, "config", "source"):
            if not _needs_no_check(origin, call):
                yield _given(origin, call)


def _given(origin: Step, call: Call) -> Given:
    node, literal = origin.node, Literal(call)
    if literal.is_table(node):
        data = literal.value(origin)
        return Given(call, Sign(literal.doubt, origin.way), data if isinstance(data, dict) else {}, literal.left_out)
    if isinstance(node, ast.Call) and last_name(node) in _PARSERS and node.args and not is_changed(node, call):
        sources = [each.node for each in origins(node.args[0], call.flow)]
        if text := call.flow.names.text(node.args[0]):
            with suppress(UnreadableError):
                data = (parse_json if text.lstrip().startswith("{") else parse_toml)(text, "")
                return Given(call, Sign(None, origin.way), data)
        elif not any(isinstance(each, _TEXT_IN_CODE) or last_name(each) in _TEXT_MAKERS for each in sources):
            doubt = "its document is read from a file that isn't in the project"
            return Given(call, Sign.at(origin, doubt), {}, is_from_a_file=True)
    return Given(call, Sign.at(origin, "its document is computed"), {})


def _needs_no_check(origin: Step, call: Call) -> bool:
    """None; what relay-compat has converted; or the parameter of a function that only other projects call."""
    node, code = origin.node, call.flow.code
    if isinstance(node, ast.arg) and isinstance(function := code.variables[node].scope, Function):
        return not decorators(function) and not call.flow.references(function)
    is_converted = call.relay_name(node) == "convert" or call.relay_name(getattr(node, "value", node)) == "convert"
    return is_converted or isinstance(node, ast.Constant)


def path_endings(loader: Call) -> Iterator[str]:
    """The last part of a path such as `HERE / "relay/plugins.toml"`; nothing for config that is written in place."""
    for origin in loader.origins(0, "source"):
        match origin.node:
            case ast.Dict():
                pass
            case (
                ast.Constant(str(text))
                | ast.BinOp(_, ast.Div(), ast.Constant(str(text)))
                | ast.Call(ast.Name("Path") | ast.Attribute(attr="Path" | "join"), [*_, ast.Constant(str(text))])
            ) if text.endswith(_SUFFIXES):
                yield text
            case _:
                yield ANY_DOCUMENT
