"""`scan` flags a piece of code on a release exactly if that release fails to run it."""

from pathlib import Path

from relay_compat._scan.usage.references import CHANGES
from support.projects import pinned, write

LLM = "nemo_relay.LLMRequest({}, {'secret': 1})"
SANITIZED = """
def clean({parameters}): return nemo_relay.LLMRequest({{}}, {{}})
seen = []
nemo_relay.subscribers.register("s", lambda event: seen.append(event.data))
try:
    nemo_relay.guardrails.register_llm_sanitize_request("g", 1, clean)
    nemo_relay.llm.call_end(nemo_relay.llm.call("m", {llm}), {{}})
    nemo_relay.subscribers.flush()
finally:
    nemo_relay.guardrails.deregister_llm_sanitize_request("g"), nemo_relay.subscribers.deregister("s")
assert seen and "secret" not in str(seen)
"""
ASYNC_SANITIZED = """
async def clean(name, args): return {}
seen = []
nemo_relay.subscribers.register("s", lambda event: seen.append(event.data))
nemo_relay.guardrails.register_tool_sanitize_request("g", 1, clean)
nemo_relay.tools.call("t", {"secret": 1})
nemo_relay.subscribers.flush()
nemo_relay.guardrails.deregister_tool_sanitize_request("g"), nemo_relay.subscribers.deregister("s")
assert seen and "secret" not in str(seen)
"""
REJECTED = """
nemo_relay.guardrails.register_tool_conditional_execution("g", 1, lambda name, args: "no")
async def main():
    try: nemo_relay.tools.conditional_execution("t", {})
    except RuntimeError: return
    finally: nemo_relay.guardrails.deregister_tool_conditional_execution("g")
    raise AssertionError
asyncio.run(main())
"""
DISCARDED = """
import gc, os, time
sinks = [{"type": "file", "filename": "kept.jsonl"}]
config = {"components": [{"kind": "observability", "config": {"atof": {"enabled": True, "sinks": sinks}}}]}
asyncio.run(nemo_relay.plugin.initialize(config))
for _ in range(40):  # Relay lets go of the result, and closes, on threads of its own
    time.sleep(0.05)
    gc.collect()
    size = os.path.getsize("kept.jsonl")
    nemo_relay.scope.event("mark")
    nemo_relay.subscribers.flush()
    assert os.path.getsize("kept.jsonl") > size
"""
FLUSHED_IN_A_SANITIZER = """
flushed = []
def finish(): flushed.append(nemo_relay.subscribers.flush())
async def clean(name, args): return finish() or args
async def main():
    nemo_relay.guardrails.register_tool_sanitize_request("g", 1, clean)
    nemo_relay.tools.call("t", {})
    await asyncio.to_thread(nemo_relay.subscribers.flush)
nemo_relay.subscribers.register("s", lambda event: None)
asyncio.run(main())
nemo_relay.guardrails.deregister_tool_sanitize_request("g"), nemo_relay.subscribers.deregister("s")
assert flushed
"""
STARTED = """
plugin = nemo_relay.plugin
start = plugin.activate if hasattr(plugin, "activate") else plugin.plugin
async def main():
    async with start({{"components": [{{"kind": "observability", "config": {{"version": {version}}}}}]}}): pass
asyncio.run(main())
"""
INTERCEPTED = """
called = []
async def around({parameters}):
    called.append(1)
    raise ValueError
async def main():
    try: {call}
    except Exception: pass
nemo_relay.intercepts.register_{kind}_execution("i", 1, around)
asyncio.run(main())
nemo_relay.intercepts.deregister_{kind}_execution("i")
assert called
"""
CALLS = {
    "tool": ("await nemo_relay.tools.execute('t', {}, print)", "ab", "abc"),
    "llm": (f"await nemo_relay.llm.execute('m', {LLM}, print)", "abc", "abcd"),
    "llm_stream": (
        f"[c async for c in await nemo_relay.llm.stream_execute('m', {LLM}, print, print, dict)]",
        "ab",
        "abcd",
    ),
}
# But for members of classes, and for the integrations, which need their frameworks.
COME_OR_GO = [
    parts
    for change in CHANGES
    for parts in (name.split(".") for name in change.names)
    if change.sort in ("added", "removed") and parts[0] != "integrations" and all(map(str.islower, parts[:-1]))
]
PIECES = [
    *dict.fromkeys(f"from {'.'.join(['nemo_relay', *parts[:-1]])} import {parts[-1]}" for parts in COME_OR_GO),
    "nemo_relay.observability.AtofConfig(enabled=True, filename='a')",
    "nemo_relay.OpenTelemetryConfig()",
    "nemo_relay.OpenTelemetryConfig('full', 'https://example.invalid')",
    *(SANITIZED.format(parameters=each, llm=LLM) for each in ("request", "request, context", "request, context=None")),
    "async def main(): nemo_relay.subscribers.flush()\nasyncio.run(main())",
    "async def main(): nemo_relay.plugin.clear()\nasyncio.run(main())",
    "async def main(): await nemo_relay.tools.conditional_execution('t', {})\nasyncio.run(main())",
    "def ask(request): return {'a': asyncio.run(asyncio.sleep(0))}\n"
    f"async def main(): await nemo_relay.llm.execute('m', {LLM}, ask)\nasyncio.run(main())",
    ASYNC_SANITIZED,
    REJECTED,
    "async def main(): await nemo_relay.tools.execute('t', {}, lambda args: {'a': 1})\nasyncio.run(main())",
    *(
        INTERCEPTED.format(kind=kind, call=call, parameters=", ".join(letters))
        for kind, (call, *signatures) in CALLS.items()
        for letters in signatures
    ),
    "def finish(): nemo_relay.subscribers.flush()\nasync def main(): finish()\nasyncio.run(main())",
    FLUSHED_IN_A_SANITIZER,
    "async def main(): assert nemo_relay.tools.request_intercepts('t', {}) == {}\nasyncio.run(main())",
    "async def main(): await nemo_relay.llm.request_intercepts('m', " + LLM + ")\nasyncio.run(main())",
    "nemo_relay.plugin.validate({})['diagnostics']",
    "nemo_relay.plugin.validate({})['config']",
    "nemo_relay.scope.event('mark', severity=None)",
    "nemo_relay.observability.ObservabilityConfig(openinference=None)",
    *(STARTED.format(version=version) for version in (2, 3, 4)),
    "async def main(): await (await nemo_relay.plugin.initialize({})).close()\nasyncio.run(main())",
    DISCARDED,
    "report = asyncio.run(nemo_relay.plugin.initialize({}))\nreport['diagnostics']",
    "nemo_relay.tools.call_end(nemo_relay.tools.call('t', {}), {'a': 1})",
]
RUN_EACH = Path(__file__).parents[1] / "support" / "run_pieces.py"


def test_the_table_is_true(relay, scratch, cli):
    pieces = [f"import asyncio, nemo_relay\n{piece}" for piece in PIECES]
    write(scratch, pinned(relay.version) | {f"{number}.py": piece for number, piece in enumerate(pieces)})
    [project] = cli("scan", ".", "--format", "json").json["projects"]
    flagged = {PIECES[int(finding["path"].removesuffix(".py"))] for finding in project["findings"]}
    assert flagged == {PIECES[number] for number in relay.python(RUN_EACH, len(pieces)).answer}
