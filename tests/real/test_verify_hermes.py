"""`verify` on hermes-agent 0.19.0, which exits 0 on Relay 0.11 and sends nothing."""

from pathlib import Path

import pytest
from real.programs import hermes

from support.documents import atof, document, save, section


@pytest.mark.parametrize(("options", "code"), [([], 1), (["--written-for=0.6"], 0)])
def test_it_is_verified_only_behind_its_own_lines_api(options, code, cli, receiver, monkeypatch):
    collector = receiver()
    with hermes(save("plugins.toml", document(2, atof=atof(), openinference=section(collector.url)))) as (words, env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        outcome = cli("verify", "--relay=0.6.0", "--relay=0.11.2", *options, "--format=json", "--", *words)
    home, newest = outcome.json["runs"]
    assert (outcome.code, home["exit_code"], newest["exit_code"]) == (code, 0, 0)
    assert [each["received"] > 0 for each in home["destinations"]] == [True, True]
    assert [each["tree"] for each in newest["destinations"]] == [
        each["tree"] if options else [] for each in home["destinations"]
    ]
    assert (collector.requests, Path("out").exists()) == ([], False)
