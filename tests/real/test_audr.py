"""audr-adapter-nemo-relay 0.4.0, written for 0.8, beside whichever release is really installed.

The program is the first example of its own description. It checks Relay's version, and writes one usage record.
"""

import json
import re
from importlib.metadata import metadata
from pathlib import Path

from real.programs import line_of, lines_that_ran

from support.documents import atif, document, save

HOME = "0.8.4"
ATTRIBUTION = {"account_id": "acct_42", "environment": "production", "subscription_id": "sub_7"}
EXPECTED = [(ATTRIBUTION, {"llm": {"input_tokens": 12, "output_tokens": 7, "requests": 1}}, "gpt-4o-mini")]


def run_example(relay, **variables):
    example = re.search(r"```python\n(.*?)```", metadata("audr-adapter-nemo-relay").json["description"], re.S)
    Path("example.py").write_text(example[1])
    save("~/.config/nemo-relay/plugins.toml", document(4, atif=atif()))  # only to tell which release ran
    return relay.python("example.py", env=variables, check=False)


def usage_records():
    records = map(json.loads, Path("audr.jsonl").read_text().splitlines())
    return [(each["attribution"], each["usage"], each["resource"]["name"]) for each in records]


def test_one_variable_has_it_record_what_it_does_at_home(relay):
    done = run_example(relay, RELAY_COMPAT_RUN="--written-for auto")
    assert (done.code, done.err) == (0, "")
    assert lines_that_ran() == {line_of(relay.version)}
    assert usage_records() == EXPECTED


def test_by_itself_it_runs_only_at_home(relay):
    done = run_example(relay)
    if relay.version == HOME:
        assert lines_that_ran() == {line_of(HOME)}
        assert usage_records() == EXPECTED
    else:
        assert done.code == 1
