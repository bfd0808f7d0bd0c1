"""The tutorial and the README work word for word, with a loopback receiver in Phoenix's place."""

import re
import subprocess

import pytest

from support import tutorial


def test_each_command_prints_what_the_page_shows_and_two_traces_arrive(release, receiver):
    phoenix = receiver()
    assert tutorial.follow(release, phoenix.url) > 0
    assert phoenix.span_names == ["calculator", "calculator", "chat", "chat"]


@pytest.mark.long
def test_the_readmes_three_uses(release, receiver):
    collector = receiver()
    environment = tutorial.copy_agent(collector.url) | {"PYTHONPATH": str(release("0.11.2").folder)}
    uses = (tutorial.ROOT / "README.md").read_text().partition("## Three uses")[2].partition("\n## ")[0]
    commands = re.findall(r"(?m)^(?:relay-compat |RELAY_COMPAT_RUN=).*", uses)
    codes = [subprocess.run(command, shell=True, env=environment).returncode for command in commands]
    assert (codes, collector.span_names) == ([0, 1, 1, 0], ["calculator", "chat"])
