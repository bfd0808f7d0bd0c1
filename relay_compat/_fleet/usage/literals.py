"""Works out a document that code builds from literals and from Relay's config classes."""

import ast
from typing import Any

from relay_compat._fleet.python.flow import Step
from relay_compat._fleet.python.origins import origins
from relay_compat._fleet.python.syntax import is_spread, last_name
from relay_compat._fleet.usage.calls import Call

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
