"""A Ray cluster with another Relay release on each node runs the example from one document."""

import tempfile
from collections import Counter
from pathlib import Path
from secrets import token_hex

import pytest

from support.children import Relay
from support.documents import document, endpoint, save, section, traces

EXAMPLE = Path(__file__).parents[2] / "examples" / "ray_fleet.py"
# Stating the accelerators spares their detection, which can ask a cloud's metadata service.
NODE = {"num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 100_000_000, "include_dashboard": False}
JOBS = 300

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def run_example(relays, receiver, monkeypatch):
    """Starts a head that has no CPU and no Relay, and a node for each release. The driver has no Relay either."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, makes loopback the node's address
    monkeypatch.setenv("RAY_AUTH_TOKEN", token_hex())
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # With statistics off, the head still reports that they are off, and without this file looks for its cloud.
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", receiver("down").url)
    (Path.home() / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    from ray.cluster_utils import Cluster

    with tempfile.TemporaryDirectory() as sockets:  # pytest's paths are too long for them
        monkeypatch.setenv("RAY_TMPDIR", sockets)
        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(num_cpus=0, **NODE)
            for relay in relays:
                cluster.add_node(num_cpus=1, env_vars={"PYTHONPATH": str(relay.folder)}, **NODE)
            env = {"RAY_ADDRESS": cluster.address}
            yield lambda path: Relay(None).python(EXAMPLE, path, env=env, check=False, timeout=200)
        finally:
            cluster.shutdown()


def test_every_span_of_every_release_reaches_one_receiver(run_example, relays, receiver):
    collector = receiver()
    whole = document(4, opentelemetry=traces(endpoint(collector.url, service_name="fleet")))
    done = run_example(save("fleet.toml", whole))
    assert done.code == 0, done.err
    total, *reports = done.out.splitlines()
    assert total == f"{JOBS} jobs, total {2 * sum(range(JOBS))}"
    assert sorted(report.split(",")[0] for report in reports) == sorted(f"Relay {relay.version}" for relay in relays)

    spans = collector.spans
    assert Counter(span.name for span in spans) == {"double": JOBS, **{f"job-{number}": 1 for number in range(JOBS)}}
    assert {span.service for span in spans} == {"fleet"}
    jobs = {span.proto.trace_id: span.proto.span_id for span in spans if span.name != "double"}
    assert len(jobs) == JOBS
    assert {span.proto.trace_id: span.proto.parent_span_id for span in spans if span.name == "double"} == jobs


def test_a_collector_that_is_down_fails_the_run_but_no_job(run_example, receiver):
    done = run_example(save("fleet.toml", document(2, opentelemetry=section(receiver("down").url))))
    assert done.code == 1
    assert f"{JOBS} jobs, total {2 * sum(range(JOBS))}" in done.out
    assert "Relay 0.11.2, delivery: unknown" in done.out  # its spans wait in the spool
