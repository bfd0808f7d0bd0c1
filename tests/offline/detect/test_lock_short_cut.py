"""Cutting Relay's entries out of a lockfile gives what parsing all of it gives."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay_compat import ConfigError
from relay_compat._detect.locks import by_full_parse, by_short_cut, relay_entries
from support.projects import entry, lock

NAMES = ["nemo-relay", "NeMo_Relay", "NEMO.RELAY", "nemo-relay-cli-bin", "nemo-relay-plugin", "anemone", "anyio"]
HEADERS = ["[[package]]"] * 4 + ["[[ package ]]", "  [[package]]", '[["package"]]', "[[package]] # nemo", "[[other]]"]
NAME_LINES = ['name = "{}"', "name='{}'", '\t"name" = "{}" # why', "'name'\t=\t\"{}\"", '# name = "{}"']
BODIES = [
    "",
    'dependencies = [\n    { name = "nemo-relay" },\n]',
    'wheels = [{ url = "https://example.invalid/nemo_relay-0.1.whl" }]',
    '# [[package]]\n# name = "nemo-relay"',
    '[package.source]\nname = "nemo-relay"',
    '[[package.files]]\nname = "nemo-relay"\nversion = "9"',
    'marker = "os_name == \\"nt\\""',
]
TRAPS = [
    'text = """\n[[package]]\nname = "nemo-relay"\n"""',
    "text = '''\n[[package]]\nname = 'nemo-relay'\n'''",
    'text = """\n[[package]]\nname = "nemo-relay"\n[[package]]\n"""',
    "text = ['''\n[[package]]\nname = 'nemo-relay'\n[[package]]\n''']",
    '[[package]]\nname = "\\u006eemo-relay"',
    '[[package]]\nname = """\nnemo-relay"""',
]


@st.composite
def locks(draw, bodies):
    lines = ["version = 1", "[[package]]"] if draw(st.booleans()) else [draw(st.sampled_from(HEADERS[:-1]))]
    for number in range(draw(st.integers(0, 6))):
        header, name_line = draw(st.sampled_from(HEADERS)), draw(st.sampled_from(NAME_LINES))
        keys = draw(st.permutations([name_line.format(draw(st.sampled_from(NAMES))), f'version = "0.{number}"']))
        lines += [header, *keys, draw(st.sampled_from(bodies))]
    text = "\n".join([*lines, "[[package]]", draw(st.sampled_from(["", 'name = "nemo-relay"', "[metadata]\na = 1\n"]))])
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))).encode(
        draw(st.sampled_from(["utf-8", "utf-8-sig"]))
    )


@settings(max_examples=300)
@given(locks(BODIES))
def test_the_short_cut_is_taken_and_agrees(data):
    assert by_short_cut(data, "package") == by_full_parse(data, "uv.lock", "package")


@settings(max_examples=200)
@given(locks(BODIES + TRAPS))
def test_the_short_cut_is_never_fooled(data):
    assert by_short_cut(data, "package") in (None, by_full_parse(data, "uv.lock", "package"))


@pytest.mark.parametrize(
    "damage",
    [
        "wheels = [\n<<<<<<< HEAD\n1,\n=======\n2,\n>>>>>>> b\n]\n" + entry("z"),
        "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> b\n" + entry("z"),
        'wheels = [\n { url = "h',
    ],
)
def test_a_large_lock_that_is_conflicted_or_cut_short_is_refused(damage):
    text = lock("0.7.3", more="".join(entry(f"p{number}") for number in range(1000)) + damage)
    with pytest.raises(ConfigError, match=r"uv.lock:40\d\d: .*not valid TOML"):
        relay_entries(text.encode(), "uv.lock", "package")
