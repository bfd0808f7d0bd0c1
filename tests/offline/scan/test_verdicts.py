"""What `--to 0.11` says of code: the error that it would meet, `unchecked`, or `ready`."""

import pytest

from relay_compat._scan.usage.references import CHANGES
from relay_compat._scan.usage.rules import PATTERNS
from support.projects import plugins

OPEN = {"requirements.txt": "nemo-relay>=0.6,<1"}
HEAD = (
    "import asyncio, importlib, inspect, os, nemo_relay\nfrom importlib.metadata import version\n"
    "from nemo_relay import ToolExecutionResult as Wrapped, guardrails, intercepts, plugin, subscribers, tools\n"
)
FLUSH = "def finish(): subscribers.flush()\n"
V2 = "{'components': [{'kind': 'observability', 'config': {'version': 2}}]}"


def document(settings):
    return "{'version': 1, 'components': [{'kind': 'observability', 'config': {" + settings + "}}]}"


def started(config):
    return f"handle = asyncio.run(plugin.initialize({config}))"


def endpoint(url):
    return document(f"'version': 4, 'opentelemetry': {{'enabled': True, 'endpoints': [{{'type': 'full', {url}}}]}}")


# A case is a.py, which follows HEAD, or several files.
CASES = {
    "api-removed": [
        "class A:\n    def __init__(self): self.r = importlib.import_module('nemo_relay')\n"
        "    def stop(self): self.r.plugin.clear()",
        "class A:\n    def __init__(self, relay): self.relay = relay\nclass B(A):\n"
        "    def stop(self): self.relay.plugin.clear()\nB(relay=nemo_relay)",
        "class A:\n    @property\n    def relay(self): return nemo_relay\nA().relay.plugin.clear()",
        "def load():\n    global R\n    R = __import__('nemo_relay')\ndef stop(): R.plugin.clear()",
        "NAME = 'nemo_relay.plugin'\nimportlib.import_module(NAME).clear()",
        "import sys\nsys.modules['nemo_relay'].plugin.clear()",
        "def optional(name):\n    try: return importlib.import_module(name)\n    except ImportError: return None\n"
        "optional('nemo_relay').plugin.clear()",
        "def stop(host=plugin): host.clear()\nstop()",
        "getattr(plugin, 'clear')()",
        "with mock.patch('nemo_relay.plugin.clear'): pass",
        "def test(monkeypatch): monkeypatch.setattr('nemo_relay.plugin.clear', print)",
        "if (p := getattr(nemo_relay, 'plugin', None)): p.clear()",
        {"a.py": "", "b.py": "from a import plugin\nplugin.clear()"},
        {"a.py": "", "b.py": "import a as telemetry\ntelemetry.plugin.clear()"},
        {"a.py": "", "b.py": "from a import *\nplugin.clear()"},
        {"p/__init__.py": "import nemo_relay as r", "p/q/b.py": "from .. import r\nr.plugin.clear()"},
        {"a.py": "class A:\n    relay = nemo_relay", "b.py": "def stop(host): host.relay.plugin.clear()"},
        {"a.py": "from b import stop\nstop(nemo_relay)", "b.py": "def stop(r): r.plugin.clear()"},
        "from nemo_relay.observability import ObservabilityConfig\nObservabilityConfig(openinference=None)",
        # A guard that is about something else, lets the release through, or only refuses it.
        "if hasattr(plugin, 'initialize'): plugin.clear()",
        "if hasattr(plugin, 'activate'): plugin.clear()",
        "if hasattr(plugin, 'clear') or os.environ: plugin.clear()",
        "if hasattr(plugin, 'clear'): pass\nelse: plugin.report()",
        "if args.version or legacy: plugin.clear()",
        "if version('httpx') < '1': plugin.clear()",
        "DEBUG = False\nif DEBUG: plugin.clear()",
        "if RELAY_VERSION >= (0, 7): plugin.clear()",
        "if version('nemo-relay') < '0.9': plugin.clear()",
        "try: from nemo_relay.plugin import clear\nexcept ImportError: raise SystemExit('install Relay')",
        "try: subscribers.flush_async\nexcept AttributeError: pass\nexcept ValueError: plugin.clear()",
        "try:\n    def f(): plugin.clear()\nexcept AttributeError: pass",
        "def old(): plugin.clear()\nif hasattr(plugin, 'clear'): old()\nelse: old()",
    ],
    "plain-tool-result": [
        {
            "a.py": "class A:\n    def run(self, args): return Wrapped(1)\n"
            "    def go(self): return tools.execute('t', {}, self.run)",
            "b.py": "from a import A\nclass B(A):\n    def run(self, args): return 1",
        },
        "class A:\n    def look(self, args): return {}\n    def go(self): return tools.execute('t', {}, self.look)",
        "def look(args): print(args)\ntools.execute('t', {}, func=look)",
        "async def f(r):\n    print(r)\n    r = await tools.execute('t', {}, lambda args: Wrapped({}))\n    r['a']",
        "result = {'rows': 1}\ntools.call_end(handle, result)",
        "def rows(): return [1]\ntools.call_end(handle, rows())",
        "def run(tool): return tools.execute('t', {}, tool)\nrun(lambda args: Wrapped(1))\nrun(lambda args: 1)",
        "from functools import partial\ndef look(db, args): return str(db)\ntools.execute('t', {}, partial(look, 1))",
        "nemo_relay.typed.tool_execute('t', 1, lambda args: 1, codec, codec)",
        "async def f(): return (await tools.execute('t', {}, lambda args: Wrapped({})))['rows']",
        {"a.py": "from p.b import look\ntools.execute('t', {}, look)", "src/p/b.py": "def look(args): return 1"},
    ],
    "intercept-signature": [
        "class A:\n    async def around(self, name, request, go): ...\n"
        "intercepts.register_llm_execution('a', 1, A().around)",
        "class A:\n    def __call__(self, request, go): ...\nintercepts.register_llm_stream_execution('a', 1, fn=A())",
        {
            "a.py": "from b import P\nplugin.register('p', P())",
            "b.py": "class P:\n    def register(self, config, context):\n"
            "        context.register_llm_execution_intercept('a', 1, lambda name, request, go: 1)",
        },
    ],
    "sanitizer-signature": [
        "class A:\n    def scrub(self, request): ...\nguardrails.register_llm_sanitize_request('a', 1, A().scrub)",
    ],
    "blocking-in-async": [
        "def look(args): return Wrapped(asyncio.run(fetch()))\ntools.execute('t', {}, look)",
        FLUSH + "def outer(): finish()\nasync def turn(): outer()",
        "class A:\n    def close(self): subscribers.flush()\n    async def turn(self): self.close()",
        "class A:\n    def __exit__(self, *_): subscribers.flush()\nasync def turn():\n    with A(): pass",
        "async def scrub(name, args): subscribers.flush()\n"
        "guardrails.register_tool_sanitize_request('a', 1, scrub)\nasync def turn(): await scrub(1, 2)",
        {"a.py": FLUSH, "b.py": "from a import finish as end\nasync def turn(): end()"},
    ],
    "unawaited-guardrail": [
        "def check(): tools.conditional_execution('t', {})\nasync def turn(): check()",
        "async def turn(): print(tools.request_intercepts('t', {}))",
    ],
    "discarded-activation": [
        "async def start():\n    report = await plugin.initialize({})\n    print(report)",
        "async def start(): return await plugin.initialize({})\nasyncio.run(start())",
        "def wait(work): return asyncio.run(work)\nkept = wait(other())\nwait(plugin.initialize({}))",
        "class A:\n    async def start(self): self.report = await plugin.initialize({})\n"
        "    def check(self): return self.report['diagnostics']",
    ],
    "report-shape": [
        "report = plugin.validate({})\nfor each in report['diagnostics']: print(each)",
        "def faults(report): return 'diagnostics' in report\nfaults(plugin.validate({}))",
    ],
    "wrong-config-version": [
        started(document("'version': 2, 'atof': library.settings()")),
        started("""tomllib.loads('[[components]]\\nkind = "observability"\\nconfig.version = 2')"""),
        f"def config(): return {V2}\n" + started("config()"),
        started(document("'version': 3, 'atif': {'enabled': True, 'output_directory': os.environ['A']}")),
        started("plugin.PluginConfig(components=[plugin.ComponentSpec('observability', config=dict(version=2))])"),
        "from nemo_relay.observability import *\n"
        + started("plugin.PluginConfig(components=[ComponentSpec(ObservabilityConfig(version=3))]).to_dict()"),
        {"a.py": "import b\n" + started("b.CONFIG"), "b.py": f"CONFIG = {V2}"},
    ],
    "plain-http": [started(endpoint("'endpoint': 'http://collector.invalid', 'service_name': 'a'"))],
    "plain-http-refused": [
        "nemo_relay.OpenTelemetryConfig('full', 'http://collector.invalid')",
        "c = nemo_relay.OpenTelemetryConfig('full', url)\nc.endpoint = 'http://collector.invalid'",
    ],
    "no-exporter": [
        "try: from nemo_relay import OpenInferenceConfig, scope\nexcept ImportError: scope = None\n"
        "if scope: scope.event('a')",
        "if hasattr(plugin, 'plugin'): plugin.plugin({})",
        "try: nemo_relay.OpenInferenceSubscriber(config)\nexcept AttributeError: pass",
        "try: from nemo_relay import OpenInferenceSubscriber as S\nexcept ImportError: S = None\nif S: S(config)",
    ],
    "code-excludes-target": [
        "if not hasattr(plugin, 'clear'): raise RuntimeError",
        "if Version(version('nemo-relay')) >= Version('0.9'): sys.exit('too new')",
        "assert RELAY_VERSION < (0, 9)",
        "def fits(text):\n    try: return tuple(map(int, text.split('.')[:2])) < (0, 9)\n"
        "    except ValueError: return False\nif not fits(version('nemo-relay')): raise RuntimeError",
    ],
    "unchecked": [
        "def is_supported(): return version('nemo-relay') in SpecifierSet(RANGE)\nif not is_supported(): complain()",
        "framework.setup(nemo_relay)",
        "BACKENDS = {'relay': plugin}",
        "@dataclass\nclass A:\n    relay: object\nA(nemo_relay)",
        "getattr(plugin, os.environ['A'])()",
        "getattr(plugin, 'clear', None)()",
        "importlib.import_module(f'nemo_relay.{name}')",
        "for name in ('nemo_relay', 'other'): importlib.import_module(name)",
        "relay = lazy_import('nemo_relay')",
        "subprocess.run([python, '-c', 'import nemo_relay; go()'])",
        "from nemo_relay._native import anything",
        "plugin.initialize = print",
        "retry(tools.execute, 't', {}, look)",
        "from library import look\ntools.execute('t', {}, look)",
        "from library import scrub\nguardrails.register_llm_sanitize_request('a', 1, scrub)",
        "@traced\ndef look(args): return Wrapped(1)\ntools.execute('t', {}, look)",
        "def run(tool): return tools.execute('t', {}, tool)",
        "result = database.query()\ntools.call_end(handle, result)",
        "result = {}\nif os.environ: result = Wrapped(result)\ntools.call_end(handle, result)",
        "tools.call_end(*arguments)",
        # From 0.7 a plain function runs on the caller's loop, which it may block.
        "def look(args): return Wrapped(db.query())\ntools.execute('t', {}, look)",
        "nemo_relay.llm.execute('m', r, library.call)",
        "guardrails.register_tool_conditional_execution('a', 1, lambda name, args: policy.ask(name))",
        "def look(args):\n    if args: asyncio.run(fetch())\n    return Wrapped(1)\ntools.execute('t', {}, look)",
        "if RELAY_VERSION >= (0, 9) and strict: raise RuntimeError",
        "class A:\n    def run(self, args): raise NotImplementedError\ntools.execute('t', {}, A().run)",
        "try: guardrails.register_llm_sanitize_request('a', 1, lambda request: 1)\nexcept TypeError: pass",
        started("plugin.PluginConfig(components=[nemo_relay.pii_redaction.ComponentSpec(policy)])"),
        {"a.py": started("json.loads(TEMPLATE.format(url))"), "plugins.toml": plugins(4)},
        "intercepts.register_llm_execution('a', 1, lambda *arguments: arguments[2](arguments[1]))",
        "intercepts.register_llm_execution('a', 1, lambda name, request, go, retries=3: go(request))",
        "class A:\n    @property\n    def rows(self): return asyncio.run(fetch())\n"
        "a = A()\ntools.execute('t', {}, lambda args: Wrapped(a.rows))",
        started("{}") + "\nother = asyncio.run(plugin.initialize({}))",
        "for each in tenants: " + started("{}"),
        "async def load():\n    global H\n    H = await plugin.initialize({})\n" + "asyncio.run(load())\n" * 2,
        "library.check(plugin.validate({}))",
        "async def start():\n    handle = await plugin.initialize({})\n    await warm_up()",
        "library.run_later(plugin.initialize({}))",
        FLUSH + "loop.call_soon(finish)",
        "@app.on_event('shutdown')\n" + FLUSH,
        "import library\nclass A(library.Hooks):\n    def on_end(self): subscribers.flush()",
        "class A:\n    def close(self): subscribers.flush()\nasync def turn(agent): agent.close()",
        started("library.config()"),
        started("tomllib.load(open(os.environ['A'], 'rb'))"),
        started(document("'version': int(os.environ['A'])")),
        started(document("**library.settings()")),
        f"config = {document('')}\nconfig['components'][0]['config']['version'] = 2\n" + started("config"),
        "if 'a' in inspect.signature(tools.execute).parameters: plugin.clear()",
        "if version('nemo-relay').split('.')[1] in old: plugin.clear()",
        "async def f():\n    try: await nemo_relay.llm.execute('m', r, call)\n    except RuntimeError: retry()",
        "nemo_relay.capture_propagation_context()",
        "nemo_relay.typed.BestEffortAnyCodec()",
        "nemo_relay.pii_redaction.BuiltinConfig('redact')",
        "import nemo_relay.integrations.langchain\nintercepts.register_tool_execution('a', 1, lambda call, go: 1)",
        {"index.ts": "import { plugin } from 'nemo-relay-node';"},
        {"src/main.rs": "use nemo_relay::plugin;"},
        {"bin/agent": "#!/usr/bin/env python\nimport nemo_relay"},
        {"trial.ipynb": '{"source": ["from nemo_relay import plugin"]}'},
    ],
    "ready": [
        "class A:\n    def __init__(self): self.relay = importlib.import_module('nemo_relay')\n"
        "    def mark(self):\n        if self.relay is not None: self.relay.scope.event('a')",
        "class A:\n    def __init__(self): self.plugin = plugin\nclass B:\n"
        "    def __init__(self): self.plugin = {}\n    def reset(self): self.plugin.clear()",
        "log = logging.getLogger('nemo_relay')\nimportlib.util.find_spec('nemo_relay')",
        "def f(request: nemo_relay.LLMRequest) -> Wrapped: print(nemo_relay.ScopeType.Agent, nemo_relay.__file__)",
        "class A:\n    async def look(self, args): return Wrapped(db.query())\ntools.execute('t', {}, A().look)",
        "result = database.query()\nresult = Wrapped(result)\ntools.call_end(handle, result)",
        "def wrap(value): return Wrapped(value) if hasattr(nemo_relay, 'ToolExecutionResult') else value\n"
        "tools.call_end(handle, wrap({}))",
        "async def f():\n    try: await nemo_relay.llm.execute('m', r, f)\n    except Exception: retry()",
        "async def look(args): return Wrapped(1)\ntools.execute('t', {}, lambda args: look(dict(args)))",
        "tools.execute('t', {}, lambda args: Wrapped(str(args['a']).upper()))",
        "r = tools.execute('t', {}, lambda args: Wrapped(1))\nr = {}\nprint(r['a'])",
        "class A:\n    async def around(self, call, go): ...\nintercepts.register_tool_execution('a', 1, A().around)",
        "subscribers.register('a', library.sink)\nguardrails.register_tool_sanitize_request('a', 1, library.scrub)",
        FLUSH + "async def turn(): await asyncio.to_thread(finish)\nasyncio.run(turn())\nfinish()",
        "mock.patch('nemo_relay.tools.execute'), mock.patch('nemo_relay.plugin.clear', create=True)",
        "async def main():\n    for each in tenants:\n        handle = await plugin.initialize({})\n"
        "        await handle.close()",
        "import atexit\natexit.register(subscribers.flush)",
        FLUSH + "async def scrub(name, args): finish()\nasync def main():\n"
        "    guardrails.register_tool_sanitize_request('a', 1, scrub)",
        "async def main():\n    handle = await plugin.initialize({})\n    await work()\n    await handle.close()",
        "async def main():\n    handle = await plugin.initialize({})\n    nemo_relay.scope.event('a')",
        "async def serve(document):\n    async with plugin.activate(document): pass",
        "print(plugin.validate({})['config']['diagnostics'])",
        "report = plugin.validate({})\nprint(report.get('config', report)['diagnostics'])",
        started(endpoint("'endpoint': os.environ['A'], 'headers': {'a': token()}, 'service_name': name")),
        "from nemo_relay import observability as o\nsink = o.AtofFileSinkConfig(str(folder))\n"
        "settings = o.ObservabilityConfig(atof=o.AtofConfig(enabled=True, sinks=[sink]))\n"
        + started("plugin.PluginConfig(components=[o.ComponentSpec(settings)])"),
        f"import relay_compat\nrelay_compat.activate({V2})",
        f"plugin.validate({V2})",
        {"a.py": started("tomllib.loads(Path('plugins.toml').read_text())"), "plugins.toml": plugins(4)},
        "async def f():\n    try: subscribers.flush()\n    except RuntimeError: await subscribers.flush_async()",
        "nemo_relay.OpenTelemetryConfig('full', 'http://localhost:1')",
        "import nemo_relay.integrations.langchain",
        {"index.js": "// import 'nemo-relay-node'\nimport 'other'", "LICENSE": "nemo_relay is NVIDIA's"},
        "if not hasattr(plugin, 'activate'): raise RuntimeError",
        # A guard of that very use.
        "start = plugin.activate if hasattr(plugin, 'activate') else plugin.plugin\nstart({})",
        "start = getattr(plugin, 'activate', None) or plugin.plugin\nstart({})",
        "stop = getattr(plugin, 'clear', None)\nif callable(stop): stop()",
        "def is_old(): return 'clear' in dir(plugin)\nis_old() and plugin.clear()",
        "def old(): plugin.clear()\nif not hasattr(plugin, 'activate'): old()",
        "class A:\n    def __init__(self): self.old = hasattr(plugin, 'clear')\n"
        "    def stop(self):\n        if self.old: plugin.clear()",
        "try:\n    from nemo_relay.plugin import report\n    OLD = True\nexcept ImportError: OLD = False\n"
        "if OLD: plugin.clear()",
        "def f():\n    try: return plugin.activate({})\n    except AttributeError: pass\n    plugin.clear()",
        "try:\n    plugin.report()\n    plugin.clear()\nexcept AttributeError: pass",
        "if Version(version('nemo-relay')) < Version('0.9'): plugin.clear()",
        "LINE = tuple(map(int, version('nemo_relay').split('.')[:2]))\nif LINE >= (0, 9): pass\nelse: plugin.clear()",
        "if version('nemo-relay').startswith('0.6'): plugin.clear()",
        f"if hasattr(plugin, 'clear'): config = {V2}\nelse: config = {{}}\n" + started("config"),
    ],
}


@pytest.mark.parametrize(
    ("expected", "case"),
    [(expected, case) for expected, cases in CASES.items() for case in cases],
    ids=lambda value: str(value)[:100],
)
def test_code_gets_its_verdict(scan, expected, case):
    files = case if isinstance(case, dict) else {"a.py": case}
    headed = {name: HEAD + text if name == "a.py" else text for name, text in files.items()}
    upgrade = scan(OPEN | headed, "--to", "0.11")["."]["upgrade"]
    codes = {finding["code"] for finding in upgrade["blockers"]} - {"mixed-api"}  # HEAD needs 0.8
    assert (codes or {upgrade["verdict"]}) == {expected}


def test_a_new_row_in_the_tables_is_not_passed_over():
    """Until it has a form, or is listed as harmless, each use of its names is unchecked. These are so on purpose."""
    formless = {row.key for row in CHANGES if row.sort == "changed" and row.key not in PATTERNS and not row.arguments}
    assert formless == {"rooted_propagation", "null_fields", "tool_envelope"}
