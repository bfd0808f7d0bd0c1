"""How names and guards are followed. That the table is true of real releases is a contract test."""

import pytest

from support.projects import pinned

PLUGIN = "from nemo_relay import plugin\n"
FOUND = [
    "import nemo_relay as relay\nrelay.plugin.clear()",
    "import nemo_relay.plugin\nnemo_relay.plugin.clear()",
    "import nemo_relay.plugin as p\natexit.register(p.clear)",
    "from nemo_relay.plugin import (\n    clear as stop,\n)",
    "from nemo_relay import *\nplugin.clear()",
    "import importlib\nrelay = importlib.import_module('nemo_relay'); relay.plugin.clear()",
    "def f():\n    import nemo_relay; p = nemo_relay.plugin; p.clear()",
    "try: from nemo_relay import plugin\nexcept ImportError: plugin = None\nif plugin: plugin.clear()",
    PLUGIN + "try: plugin.clear()\nexcept Exception: pass",
    PLUGIN + "class A:\n    plugin = 1\n    def f(self): plugin.clear()",
    PLUGIN + "async def f(): plugin.clear()",
    PLUGIN + "if conversion_done: plugin.clear()",
    PLUGIN + "try: plugin.clear()\nexcept RuntimeError: pass",
    "import nemo_relay\ndef f(config: nemo_relay.OpenInferenceConfig): ...",
    PLUGIN + "if hasattr(args, 'stop') and sys.version_info > (3,): plugin.clear()",
    PLUGIN + "if hasattr(plugin, 'report'): pass\nplugin.clear()",
    PLUGIN + "plugin.clear()  # relay-compat: ignore[mixed-api]",
    "\ufeff# -*- coding: utf-8 -*-\r\n" + PLUGIN + "plugin.clear(); '\\d'\r\n",
    b"# coding: latin-1\nimport nemo_relay; nemo_relay.plugin.clear() # \xe9",
]
NOT_FOUND = [
    "import nemo_relay\n# nemo_relay.plugin.clear()\n'nemo_relay.plugin.clear()'",
    "import nemo_relay\nfrom other import plugin\nplugin.clear()",
    "import nemo_relay\nfrom .nemo_relay import plugin\nplugin.clear()",
    "import nemo_relay\nself.plugin.clear()",
    "import nemo_relay\na = b\nb = a\na.clear()",
    "import nemo_relay\nx = nemo_relay" + ".a" * 500,
    PLUGIN + "def f(plugin): plugin.clear()",
    PLUGIN + "[plugin.clear() for plugin in caches]",
    PLUGIN + "plugin = {}\nplugin.clear()",
    PLUGIN + "def f(x):\n    match x:\n        case {'cache': plugin}: plugin.clear()",
    PLUGIN + "plugin.clear = print",
    PLUGIN + "async def f():\n    got = await plugin.initialize({})\n    return got['a'] if type(got) is dict else got",
    "from __future__ import annotations\nimport nemo_relay\ndef f() -> list[nemo_relay.OpenInferenceConfig]: ...",
    "import nemo_relay.subscribers as s\nasync def f():\n try: s.flush()\n except RuntimeError: await s.flush_async()",
    PLUGIN + "if hasattr(plugin, 'clear'): plugin.clear()",
    PLUGIN + "OLD = hasattr(plugin, 'clear')\ndef f():\n    if not OLD: return\n    plugin.clear()",
    PLUGIN + "if RELAY_VERSION < (0, 9): plugin.clear()",
    PLUGIN + "try: plugin.clear()\nexcept (AttributeError, OSError): pass",
    PLUGIN + "with suppress(AttributeError): plugin.clear()",
    "try: from nemo_relay.plugin import activate\nexcept ImportError: from nemo_relay.plugin import clear",
    "import nemo_relay\nif TYPE_CHECKING: from nemo_relay import OpenInferenceConfig",
    PLUGIN + "plugin.clear()  # relay-compat: ignore[mixed-api, api-removed]",
    PLUGIN + "# relay-compat: ignore[api-removed]\nplugin.clear()",
    "# relay-compat: ignore-file[api-removed]\n" + PLUGIN + "plugin.clear()",
    PLUGIN + "async def f(): return await plugin.initialize({})",
    PLUGIN + "async def f(self): self.held = await plugin.initialize({})",
    "from nemo_relay import subscribers\nasync def f():\n    await to_thread(lambda: subscribers.flush())",
    "from nemo_relay import tools\nasync def f():\n    check = tools.conditional_execution('a', {})\n    await check",
    "from nemo_relay import guardrails as g\n@wrap\ndef f(a): ...\ng.register_llm_sanitize_request('a', 1, f)",
    "from nemo_relay import guardrails as g\ng.register_llm_sanitize_request('a', 1, lambda *all: None)",
    "from relay_compat import guardrails as g\ng.register_llm_sanitize_request('a', 1, lambda one: None)",
    "import nemo_relay\nnemo_relay.OpenTelemetryConfig(**settings)",
]


@pytest.mark.parametrize("source", FOUND)
def test_a_use_is_found(scan, source):
    assert scan(pinned("0.9.4") | {"a.py": source})["."]["codes"] == ["api-removed"]


@pytest.mark.parametrize("source", NOT_FOUND, ids=lambda source: source[:120])
def test_there_is_no_false_alarm(scan, source):
    assert scan(pinned("0.9.4") | {"a.py": source})["."]["codes"] == []


@pytest.mark.parametrize(
    ("call", "codes"),
    [
        ("tools.conditional_execution('a', {})", ["unawaited-guardrail"]),
        ("scope_local.register_tool_execution(scope, 'a', 1, lambda name, args, go: 1)", ["intercept-signature"]),
        ("await tools.execute('a', {}, lambda args: {})", []),
    ],
)
def test_a_call_that_our_stand_ins_only_pass_on_is_checked(scan, call, codes):
    source = f"from relay_compat import scope_local, tools\nasync def f(): {call}"
    assert scan(pinned("0.9.4") | {"a.py": source})["."]["codes"] == codes


def test_a_root_inside_a_project_stays_part_of_it(scan, cli):
    scan(pinned("0.9.4") | {"src/a.py": FOUND[0]})
    [project] = cli("scan", "src", ".", "--format", "json").json["projects"]
    assert [finding["code"] for finding in project["findings"]] == ["api-removed"]


def test_a_file_that_no_release_runs_is_found_even_without_a_pin(scan):
    source = "import nemo_relay as r\nr.OpenInferenceSubscriber\nr.OpenTelemetryConfig('full', url)"
    mixed = scan({"a.py": source})["."]["findings"][-1]
    assert (mixed["code"], mixed["path"], mixed["line"]) == ("mixed-api", "a.py", 3)
    assert "OpenInferenceSubscriber is used as before 0.7 (line 2)" in mixed["message"]


def test_python_is_not_judged_by_another_ecosystem_s_release(scan):
    files = {"package.json": '{"dependencies": {"nemo-relay-node": "0.9.4"}}', "a.py": FOUND[0]}
    assert scan(files)["."]["codes"] == []


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_comment_silences_its_line_however_lines_end(scan, end):
    lines = ["import nemo_relay as nr", "nr.plugin.clear()  # relay-compat: ignore[api-removed]", "nr.plugin.clear()"]
    assert [each["line"] for each in scan(pinned("0.9.4") | {"a.py": end.join(lines)})["."]["findings"]] == [3]
