import re
from pathlib import Path

import pytest

from support.documents import atof, document, events, save, trajectories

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
