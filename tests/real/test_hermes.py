"""hermes-agent 0.19.0, unmodified. It starts Relay itself, keeps the module in an attribute, and swallows errors."""

import sys
from pathlib import Path

import pytest
from real.on_loopback import RELEASES
from real.programs import ANSWER, hermes, line_of, lines_that_ran, model_and_tool_spans

from support.documents import atif, document, save, section

EXPECTED = [("LLM", 11, 5), ("TOOL", "todo"), ("LLM", 11, 5)]


@pytest.mark.parametrize("version", RELEASES)
def test_it_delivers_what_it_does_on_its_own_line(version, release, receiver):
    collector = receiver()
    with hermes(save("plugins.toml", document(2, atif=atif(), openinference=section(collector.url)))) as (words, env):
        done = release(version).python("-m", "relay_compat", "run", "--written-for", "0.6", *words, env=env)
    assert ANSWER in done.out
    assert model_and_tool_spans(collector) == EXPECTED
    assert lines_that_ran() == {line_of(version)}


@pytest.mark.parametrize(("version", "expected"), [("0.6.0", EXPECTED), ("0.11.2", [])])
def test_by_itself_it_delivers_only_on_its_own_line(version, expected, release, receiver):
    collector = receiver()
    with hermes(save("plugins.toml", document(2, atif=atif(), openinference=section(collector.url)))) as (words, env):
        done = release(version).python(Path(sys.executable).with_name("hermes"), *words[1:], env=env)
    assert ANSWER in done.out
    assert model_and_tool_spans(collector) == expected
    assert lines_that_ran() == ({line_of(version)} if expected else set())
