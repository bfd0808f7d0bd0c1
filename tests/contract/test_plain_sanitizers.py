"""A sanitizer that is registered through plain `nemo_relay` fails closed, whenever and however it is registered."""

import json
from pathlib import Path

import pytest

from support.documents import atof, document, events

PROGRAM = """
import asyncio, json, sys
{imports}

KINDS = [f"{{call}}_sanitize_{{side}}" for call in ("tool", "llm") for side in ("request", "response")]

def broken(*arguments):
    raise ValueError(f"can't clean {{arguments}}")

class Plugin:
    def validate(self, config):
        return []

    def register(self, config, context):
        for kind in KINDS:
            getattr(context, f"register_{{kind}}_guardrail")("broken", 1, broken)

async def main(way, document):
    if way == "before activate":
        for kind in KINDS:
            getattr(nemo_relay.guardrails, f"register_{{kind}}")("broken", 1, broken)
    if way == "in a plugin":
        nemo_relay.plugin.register("own", Plugin())
        document["components"].append({{"kind": "own", "config": {{}}}})
    async with relay_compat.activate(document) as activation:
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent) as agent:
            for kind in KINDS if way == "in a scope" else ():
                getattr(nemo_relay.scope_local, f"register_{{kind}}")(agent, "broken", 1, broken)
            assert await relay_compat.tools.execute("tool", "CANARY", lambda given: given) == "CANARY"
            request = nemo_relay.LLMRequest({{}}, {{"prompt": "CANARY"}})
            assert await nemo_relay.llm.execute("llm", request, lambda _: {{"a": "CANARY"}}) == {{"a": "CANARY"}}
    print(activation.release)

asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
"""


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize(
    ("way", "imports"),
    [
        ("before activate", "import nemo_relay, relay_compat"),
        ("before activate", "import relay_compat, nemo_relay"),
        ("in a scope", "import nemo_relay, relay_compat"),
        ("in a plugin", "import nemo_relay, relay_compat"),
    ],
)
def test_its_payload_is_left_out_and_the_call_goes_on(relay, way, imports):
    Path("program.py").write_text(PROGRAM.format(imports=imports))

    done = relay.python("program.py", way, json.dumps(document(4, atof=atof())))

    assert done.out.strip() == relay.version
    assert [event["name"] for event in events()] == ["agent", "tool", "tool", "llm", "llm", "agent"]
    assert "CANARY" not in Path("out/events.jsonl").read_text()
