"""Forks fail at once with the remedy; the recipes in examples/ work."""

import socket
import urllib.request
from pathlib import Path

import pytest

from support.documents import atif, atof, document, endpoint, events, file_sink, save, traces, trajectories

EXAMPLES = Path(__file__).parents[2] / "examples"
FORK = """
def in_child(*calls):
    sys.stdout.flush()
    if pid := os.fork():
        return answer(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    for call in calls:
        try:
            answer(call())
        except relay_compat.RelayCompatError as problem:
            answer("post_fork" in str(problem))
    sys.exit(0)
"""


def per_process(collector):
    whole = document(3, atof=atof(file_sink("{pid}.jsonl")), opentelemetry=traces(endpoint(collector.url)))
    return {"RELAY_COMPAT_CONFIG": str(save("plugins.toml", whole).absolute()), "PYTHONDONTWRITEBYTECODE": "1"}


def served(relay, words, env):
    """Serves one request from a socket that we hand over, then terminates the server."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [word.format(fd=listener.fileno()) for word in words]
        with relay.start("-m", *words, env=env, pass_fds=[listener.fileno()]) as server:
            try:
                return urllib.request.urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60).read()
            finally:
                server.terminate()
                server.communicate(timeout=60)


def test_a_forked_child_fails_at_once_and_leaves_the_parent_alone(relay, receiver):
    collector = receiver()
    script = """
with relay_compat.activate(given["whole"]) as activation:
    emit("before")
    handle = nemo_relay.scope.push("open", nemo_relay.ScopeType.Agent)
    nemo_relay.subscribers.flush()
    in_child(lambda: relay_compat.activate(given["whole"]), lambda: codes(activation.close()))
    answer(len(os.listdir("trajectories")))
    nemo_relay.scope.pop(handle)
    emit("after")
"""
    done = relay.run(
        FORK + script, whole=document(3, atof=atof(), atif=atif(), opentelemetry=traces(endpoint(collector.url)))
    )
    assert done.answers == [True, ["forked-process"], 0, 1]
    assert (collector.span_names, len(events()), len(trajectories())) == (["after", "before", "open"], 6, 3)


def test_a_fork_is_refused_only_once_relay_has_started_even_without_us(relay):
    script = """
def works():
    with relay_compat.activate(given["whole"]) as activation:
        emit()
    return activation.report.delivery
in_child(works)
async def raw():
    await nemo_relay.llm.execute("model", nemo_relay.LLMRequest({}, {}), lambda request: {})
asyncio.run(raw())
in_child(works)
sys.stdout.flush()
os._exit(0)
"""
    assert relay.run(FORK + script, whole=document(3, atof=atof())).answers == ["ok", 0, True, 0]


def test_another_extensions_threads_are_no_reason_to_refuse_a_fork(relay):
    script = """
import threading
named = threading.Event()
def like_another_rust_extension():
    with open("/proc/thread-self/comm", "w") as name:
        name.write("tokio-runtime-w")
    named.set()
    time.sleep(600)
threading.Thread(target=like_another_rust_extension, daemon=True).start()
named.wait()
def works():
    with relay_compat.activate(given["whole"]) as activation:
        emit()
    return activation.report.delivery
in_child(works)
"""
    assert relay.run(FORK + script, whole=document(3, atof=atof())).answers == ["ok", 0]


def test_changing_the_working_directory_moves_no_output(relay):
    script = """
    os.mkdir("elsewhere")
    with relay_compat.activate(given["whole"]):
        os.chdir("elsewhere")
        emit()
    """
    relay.run(script, whole=document(3, atof=atof(), atif=atif()))
    assert (len(events()), len(trajectories()), [*Path("elsewhere").iterdir()]) == (2, 1, [])


@pytest.mark.on_every_line_alike
def test_spawned_workers_each_write_their_own_file(relay, receiver):
    collector = receiver()
    relay.python(EXAMPLES / "worker_pool.py", env=per_process(collector))
    assert collector.span_names == [f"job-{index}" for index in range(4)]
    assert sum(len(events(path)) for path in Path("out").iterdir()) == 8
    assert all(path.stem.isdigit() for path in Path("out").iterdir())


@pytest.mark.on_every_line_alike
def test_gunicorn_with_preload(relay, receiver):
    collector = receiver()
    words = ["gunicorn", "--preload", "-b", "fd://{fd}", "-c", str(EXAMPLES / "gunicorn.conf.py")]
    assert served(relay, [*words, "--pythonpath", str(EXAMPLES), "wsgi_app:app"], per_process(collector)) == b"4"
    assert collector.span_names == ["add", "request"]


@pytest.mark.on_every_line_alike
def test_an_asgi_lifespan(relay, receiver):
    collector = receiver()
    words = ["uvicorn", "--fd", "{fd}", "--app-dir", str(EXAMPLES), "asgi_app:app"]
    assert served(relay, words, per_process(collector)) == b"4"
    assert collector.span_names == ["add", "request"]
