"""Under `run`, each worker of a pool or a server starts Relay for itself, and every span arrives."""

import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.documents import atof, document, endpoint, events, file_sink, save, traces

pytestmark = pytest.mark.on_every_line_alike
PROGRAMS = Path(__file__).parents[1] / "support" / "processes"
RUN = ("-m", "relay_compat", "run", "--config", "plugins.toml")
long = pytest.mark.long


@pytest.fixture
def collector(receiver):
    """The delay keeps the spans in each worker until it ends."""
    started = receiver()
    otlp = traces(endpoint(started.url, scheduled_delay_millis=600_000))
    save("plugins.toml", document(3, atof=atof(file_sink(mode="overwrite")), opentelemetry=otlp))
    Path("out").mkdir()
    Path("out/events.jsonl").write_text("from an earlier run\n")
    return started


@pytest.mark.exits
@pytest.mark.parametrize(
    ("pool", "method"),
    [
        ("pool", "fork"),
        pytest.param("pool", "forkserver", marks=long),
        pytest.param("pool", "spawn", marks=long),
        pytest.param("recycling_pool", "fork", marks=long),
        pytest.param("executor", "fork", marks=long),
        pytest.param("executor", "spawn", marks=long),
    ],
)
def test_a_pool(relay, collector, pool, method):
    done = relay.python(*RUN, PROGRAMS / "workers.py", pool, method)
    results, relays_threads_in_the_parent = done.out.splitlines()
    assert (results, relays_threads_in_the_parent, done.err) == ("[0, 1, 2, 3]", "[]", "")
    assert collector.span_names == ["job-0", "job-1", "job-2", "job-3"] + ["model"] * 4
    assert len(events()) == 16


@long
def test_a_name_with_the_process_id_gives_each_worker_a_file(relay):
    save("plugins.toml", document(3, atof=atof(file_sink("{pid}.jsonl"))))
    relay.python(*RUN, PROGRAMS / "workers.py", "recycling_pool", "fork")
    assert [(path.stem.isdigit(), len(events(path))) for path in Path("out").iterdir()] == [(True, 4)] * 4


GUNICORN = ["gunicorn", "--workers=2", "--bind=fd://{fd}", f"--pythonpath={PROGRAMS}", "web:wsgi"]
UVICORN = ["uvicorn", "--fd={fd}", f"--app-dir={PROGRAMS}", "--lifespan=off", "web:asgi"]
SERVERS = {
    "gunicorn": (GUNICORN, 0),
    "gunicorn --preload": ([*GUNICORN, "--preload"], 0),
    "gunicorn gevent": ([*GUNICORN, "--worker-class=gevent"], 0),
    "gunicorn gevent --preload": ([*GUNICORN, "--worker-class=gevent", "--preload"], 0),
    "uvicorn": (UVICORN, -15),
    "uvicorn --workers": ([*UVICORN, "--workers=2"], 0),
}


@long
@pytest.mark.parametrize("server", SERVERS)
def test_a_server(relay, collector, server):
    words, code = SERVERS[server]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, words = (
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            [each.format(fd=listener.fileno()) for each in words],
        )
        with relay.start(*RUN, "-m", *words, pass_fds=[listener.fileno()]) as process:
            try:
                answers = ask_until_each_worker_has_answered(url, 1 if server == "uvicorn" else 2)
            finally:
                process.terminate()
                log = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in log) == (code, False), log
    assert collector.span_names == ["model"] * answers + ["request"] * answers
    assert len(events()) == 4 * answers


def ask_until_each_worker_has_answered(url, workers):
    def ask(_):
        return urllib.request.urlopen(url, timeout=60).read()

    answers = []
    with ThreadPoolExecutor(4) as clients:
        while len(set(answers)) < workers:
            answers += clients.map(ask, range(4))
            time.sleep(0.1)
    return len(answers)
