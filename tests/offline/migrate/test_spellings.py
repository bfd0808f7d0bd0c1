"""Documents of every version, in random spellings, to every line."""

import json
import re
import tomllib
from pathlib import Path
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

import relay_compat
from relay_compat._editing.syntax import parse, render
from relay_compat._migrate import migrate
from relay_compat._releases import LINES, resolve
from support.spellings import spell_json, spell_toml

NEIGHBOUR = {"kind": "ledger", "config": {"sources": [{"path": "a # b"}], "opentelemetry": {"endpoint": "x"}}}


def table(required=(), **optional):
    values = {key: st.just(value) if not hasattr(value, "map") else value for key, value in optional.items()}
    needed = {key: values.pop(key) for key in required}
    return (
        st.fixed_dictionaries(needed, optional=values).flatmap(lambda made: st.permutations([*made.items()])).map(dict)
    )


SWITCH = st.sampled_from([True, True, True, False])
URL = st.builds(
    "{}:{}{}".format,
    st.sampled_from(["http://localhost", "http://box"]),
    st.integers(1, 4),
    st.sampled_from(["", "/v1/traces"]),
)
HEADERS = st.sampled_from([{}, {"authorization": "Bearer ${TOKEN}", "x.team": 'it\'s "é"'}])
FILE = {"output_directory": "C:\\logs", "filename": "events.jsonl"}
OTLP = {"endpoint": URL, "headers": HEADERS, "service_name": "app", "attribute_mappings": [{"key": "a", "alias": "b"}]}
SECTION = table(["enabled"], enabled=SWITCH, **OTLP) | table(**OTLP)
STREAM = {"url": URL, "headers": HEADERS}
SINK = table(["type"], type="file", **FILE) | table(["type", "url"], type="stream", header_file={"k": "/k"}, **STREAM)
ATOF = table(["enabled", "sinks"], enabled=SWITCH, sinks=st.lists(SINK, min_size=1, max_size=3))
ATIF = table(enabled=SWITCH, storage=[{"type": "http", "endpoint": "https://box/atif"}], include_llm_requests=False)
PROJECTION = st.sampled_from(["full", "openinference", "full", "openinference", "gen_ai"])
ENDPOINTS = st.lists(table(["type", "endpoint"], type=PROJECTION, max_queue_size=9, **OTLP), min_size=1, max_size=3)
LOGS = {"enabled": True, "endpoints": [{"endpoint": "https://box/v1/logs"}]}
V1_ATOF = table(enabled=SWITCH, endpoints=st.lists(table(["url"], **STREAM), max_size=2), **FILE)
SETTINGS = st.one_of(
    table(["version", "atof"], version=1, atof=V1_ATOF, opentelemetry=SECTION),
    table(["openinference"], version=2, atof=ATOF, opentelemetry=SECTION, openinference=SECTION),
    table(["version", "opentelemetry"], version=2, atif=ATIF, opentelemetry=SECTION, openinference=SECTION),
    table(["opentelemetry"], version=3, opentelemetry=table(["endpoints"], enabled=SWITCH, endpoints=ENDPOINTS)),
    table(
        ["opentelemetry"],
        version=4,
        atof=ATOF,
        atif=ATIF,
        opentelemetry=table(["enabled", "traces"], enabled=SWITCH, traces=ENDPOINTS, logs=LOGS),
    ),
)
DOCUMENTS = SETTINGS.flatmap(
    lambda config: st.sampled_from(
        [
            {"version": 1, "components": [NEIGHBOUR, {"kind": "observability", "config": config}]},
            {
                "components": [{"config": config, "kind": "observability"}, NEIGHBOUR],
                "policy": {"unknown_field": "warn"},
            },
            {"kind": "observability", "config": config},
            config,
        ]
    )
)
RANDOM = st.integers(0, 2**32).map(Random)


def migrated(name, text, line):
    Path(name).write_bytes(text.encode())
    [result] = migrate([name], resolve(line), {}, allow_loss=True, allow_new_content=True)
    return result


def check_everything(name, text, line):
    """Returns the new text."""
    result = migrated(name, text, line)
    try:
        expected = relay_compat.convert(name, line, allow_loss=True).document
    except relay_compat.ConfigError:
        assert not result.changed
        return text
    assert [finding for finding in result.findings if finding.severity == "error"] == []
    assert result.text.count("\r\n") == result.text.count("\n") * ("\r\n" in text)
    assert result.text.endswith("\n") == text.endswith("\n")
    again = migrated(name, result.text, line)
    assert not again.changed
    assert relay_compat.convert(name, line).document == expected
    return result.text


@given(DOCUMENTS, RANDOM)
@settings(max_examples=120)
def test_toml_keeps_its_meaning_and_its_comments(data, random):
    for line in ("0.6", *random.sample([*LINES][1:], 2)):
        text = spell_toml(data, random)
        assert tomllib.loads(text) == data
        assert render(parse(text, False), text, False) == text
        new = check_everything("plugins.toml", text, line)
        tomllib.loads(new)  # TOML 1.0, which has no line ends in inline tables
        assert sorted(re.findall(r"# \d+.*?;", new)) == sorted(re.findall(r"# \d+.*?;", text))
        assert not re.search(r"[ \t]\r?\n", new)
        beside = re.findall(r"""(\w+)['"]? *= *[^=\n]*# \d+ of (\w+)""", new)
        assert [key for key, about in beside if key not in (about, "team")] == []


@given(DOCUMENTS, RANDOM)
@settings(max_examples=60)
def test_json_keeps_its_meaning_and_its_layout(data, random):
    for line in ("0.6", random.choice([*LINES][1:])):
        seed = random.random()
        text = spell_json(data, Random(seed))
        new = check_everything("plugins.json", text, line)
        if "{}" not in text:  # an empty object shows no layout to follow
            as_its_author_would = spell_json(json.loads(new), Random(seed))
            assert sorted(new.replace(",", "")) == sorted(as_its_author_would.replace(",", ""))
