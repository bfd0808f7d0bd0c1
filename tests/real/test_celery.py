"""A Celery prefork worker under `run`, whose children all leave by `os._exit`.

With this broker, Celery's shutdown sends SIGKILL to a child that replaced another, so none of those is left with spans.
"""

from pathlib import Path

import pytest
from real.on_loopback import RELEASES
from real.servers import eventually

from support.documents import atof, document, endpoint, events, save, traces

PROGRAMS = Path(__file__).parents[1] / "support" / "processes"
TURNS = 6
WORKER = "celery --app=tasks worker --pool=prefork"
ALONE = "--without-gossip --without-mingle --without-heartbeat"


@pytest.mark.parametrize("version", RELEASES)
@pytest.mark.parametrize("is_recycled", [True, False], ids=["recycled", "shut down"])
def test_every_span_of_every_child_arrives(release, receiver, version, is_recycled):
    relay, collector = release(version), receiver()
    otlp = traces(endpoint(collector.url, scheduled_delay_millis=600_000))  # so that only a child's end sends them
    save("plugins.toml", document(3, atof=atof(), opentelemetry=otlp))
    for folder in ("queue", "done"):
        Path(folder).mkdir()
    Path("tasks.py").symlink_to(PROGRAMS / "tasks.py")
    relay.python("-c", f"import tasks; [*map(tasks.turn.delay, range({TURNS}))]")

    def reports():
        return [line.split() for path in Path("done").iterdir() for line in path.read_text().splitlines()]

    pool = ["--concurrency=1", "--max-tasks-per-child=2"] if is_recycled else ["--concurrency=2"]
    run = ("-m", "relay_compat", "run", "--config", "plugins.toml", "-m", *WORKER.split(), *ALONE.split(), *pool)
    with relay.start(*run, env={"C_FORCE_ROOT": "1"}) as worker:
        eventually(lambda: worker.poll() is not None or len(reports()) == TURNS, 100)
        eventually(lambda: not is_recycled or len(collector.spans) == 2 * TURNS, 20)
        worker.terminate()
        log = worker.communicate(timeout=60)[1]

    assert worker.returncode == 0, log
    assert all(Path(module).is_relative_to(relay.folder) for _, module in reports())
    assert not is_recycled or len({process for process, _ in reports()}) == 3
    assert collector.span_names == ["model"] * TURNS + [f"turn-{number}" for number in range(TURNS)]
    assert len(events()) == 4 * TURNS
