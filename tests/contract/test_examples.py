import re
import socket
from pathlib import Path
from urllib.request import urlopen

import pytest

from support.documents import atof, document, endpoint, events, save, traces, trajectories

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.on_every_line_alike
def test_the_config_built_in_code(relay, receiver):
    full, inferred = receiver(), receiver()
    done = relay.python(EXAMPLES / "in_code.py", full.url, inferred.url)
    assert f"Relay {relay.version}" in done.out
    assert full.span_names == inferred.span_names == ["add", "agent"]
    assert (len(events("relay-output/events.jsonl")), len(trajectories("relay-output"))) == (4, 1)


def test_the_manuals_python(relay):
    root = EXAMPLES.parent
    pages = ("README.md", "docs/documents.md", "docs/activate.md", "docs/instrumentation.md")
    blocks = [block for page in pages for block in re.findall(r"(?s)```python\n(.*?)```", (root / page).read_text())]
    Path("examples").symlink_to(EXAMPLES)
    save("plugins.toml", document(2, atof=atof()))
    done = relay.run("for block in given['blocks']: exec(block, {})", blocks=blocks)
    assert len(events()) == len(events("events.jsonl")) == 2
    assert f"{relay.version} ok" in done.out
    assert '"checkpoint"' in done.out


@pytest.mark.on_every_line_alike
def test_an_asgi_lifespan(relay, receiver):
    collector = receiver()
    env = {"RELAY_COMPAT_CONFIG": str(save("plugins.toml", document(3, opentelemetry=traces(endpoint(collector.url)))))}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = ["-B", "-m", "uvicorn", "--fd", listener.fileno(), "--app-dir", EXAMPLES, "asgi_app:app"]
        with relay.start(*words, env=env, pass_fds=[listener.fileno()]) as server:
            answer = urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60).read()
            server.terminate()
            server.communicate(timeout=60)
    assert (answer, collector.span_names) == (b"4", ["add", "request"])
