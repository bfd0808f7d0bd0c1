"""Every public name and flag is in the reference, explains itself, and can be named in a user's annotations."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import relay_compat
from relay_compat import _cli
from relay_compat._cli.options import FLAGS
from relay_compat._plan.options import DEFAULT_OPTIONS, KEYWORDS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "api.md").read_text()
PUBLIC = {name: getattr(relay_compat, name) for name in relay_compat.__all__}


def named_in_row(start):
    """The words in code spans, on the rows that name `start`."""
    rows = (row for row in REFERENCE.splitlines() if re.match(rf"\|.*`{re.escape(start)}[`(=]", row))
    return {word for row in rows for span in re.findall("`(.*?)`", row) for word in re.findall(r"[\w-]+", span)}


@pytest.mark.parametrize("name", [*dir(relay_compat), "__version__"])
def test_the_reference_has_every_name(name):
    assert name in named_in_row(name)


@pytest.mark.parametrize("module", ["config", "testing"])
def test_the_reference_has_every_name_of_a_module(module):
    assert set(getattr(relay_compat, module).__all__) <= named_in_row(module)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if inspect.isfunction(value)])
def test_the_reference_has_every_parameter(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert [each for each in parameters if each not in named_in_row(name) | named_in_row(each)] == []


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if dataclasses.is_dataclass(value)])
def test_the_reference_and_help_have_every_field(name):
    fields = {field.name for field in dataclasses.fields(PUBLIC[name]) if not field.name.startswith("_")}
    assert fields <= named_in_row(name)
    assert fields - {"findings"} <= set(re.findall(r"\w+", PUBLIC[name].__doc__))


def test_the_reference_and_help_have_every_method_of_an_activation():
    members = {name for name in vars(relay_compat.Activation) if not name.startswith("_")}
    assert members <= named_in_row("Activation")
    assert all(getattr(relay_compat.Activation, name).__doc__ for name in members - {"release"})


@pytest.mark.parametrize("command", _cli._COMMANDS)
def test_the_reference_has_every_flag_and_help_ends_with_an_example(cli, command):
    options, _, examples = cli(command, "--help").out.partition("\nexamples:\n")
    flags = set(re.findall(r"(?m)^  (--?[\w-]+)", options)) - {"-h"}
    assert flags and flags <= named_in_row(command)
    assert f"relay-compat {command}" in examples


def test_activate_has_each_option_with_its_default():
    assert relay_compat.activate.__kwdefaults__ == {name: getattr(DEFAULT_OPTIONS, name) for name in KEYWORDS}


def test_the_version_is_printed(cli):
    assert cli("--version")[:2] == (0, f"relay-compat {relay_compat.__version__}\n")


def test_every_keyword_that_changes_what_is_sent_has_a_flag():
    assert set(KEYWORDS) - set(FLAGS) == {"required", "handle_sigterm"}
