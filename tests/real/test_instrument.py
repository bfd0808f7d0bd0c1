"""Our start-up hook beside the real `opentelemetry-instrument`: each does its work, in either order."""

import sys
from pathlib import Path

import pytest

PROGRAMS = Path(sys.executable).parent
OURS, THEIRS = f"{PROGRAMS}/relay-compat run --written-for 0.7", f"{PROGRAMS}/opentelemetry-instrument"
QUIET = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}
PROGRAM = Path(__file__).parents[1] / "support" / "line_programs" / "for_0_7.py"
INSTRUMENTED = f"""
import runpy, sys
from opentelemetry import trace
assert type(trace.get_tracer_provider()).__name__ == "TracerProvider"
sys.path.insert(0, {str(PROGRAM.parent)!r})
runpy.run_path({str(PROGRAM)!r})
"""


@pytest.mark.parametrize(
    ("start", "variable"),
    [(f"{OURS} {THEIRS}", ""), (f"{THEIRS} {OURS}", ""), (THEIRS, "--written-for 0.7")],
    ids=["around", "inside", "variable"],
)
def test_the_program_is_adapted_and_instrumented(release, receiver, start, variable):
    collector = receiver()
    words = [*start.split(), sys.executable, "-c", INSTRUMENTED, f"{collector.url}/v1/traces"]
    release("0.11.2").python(*words, env=QUIET | {"RELAY_COMPAT_RUN": variable})
    assert [span.resource["nemo_relay.version"] for span in collector.spans] == ["0.11.2"] * 6


def test_verify_redirects_such_a_program(cli, receiver, monkeypatch):
    real = receiver()
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    words = [THEIRS, sys.executable, "-c", INSTRUMENTED, f"{real.url}/v1/traces"]
    outcome = cli("verify", "--relay=0.7.3", "--relay=0.11.2", "--written-for=0.7", "--", *words)
    assert (outcome.code, real.requests) == (0, [])
