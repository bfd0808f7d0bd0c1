"""`verify` on nemo-fabric 0.1.1, whose graph nodes have no scopes from Relay 0.8."""

import sys
from pathlib import Path

from real.programs import scripted_model
from real.test_fabric import PROGRAM

from support.documents import document, endpoint, save, traces


def test_that_change_is_known_in_every_output(cli, monkeypatch):
    Path("agent.py").write_text(PROGRAM)
    monkeypatch.setenv("MODEL_KEY", "none")
    monkeypatch.setenv("ADAPTER_PYTHON", sys.executable)
    file = save("a.toml", document(3, opentelemetry=traces(endpoint("https://b.invalid", "gen_ai"))))
    releases = ("--relay=0.6.0", "--relay=0.7.3", "--relay=0.11.2")
    with scripted_model("write_todos", {"todos": []}) as url:
        words = ("agent.py", url, "https://a.invalid/v1/traces")
        outcome = cli("verify", file, *releases, "--written-for=0.6", "--format=json", "--", *words)
    known = {each["message"].split()[0] for each in outcome.json["findings"] if "graph's node" in each["message"]}
    assert (outcome.code, known) == (0, {"atif", "gen_ai", "openinference"})
