"""A sender that busy threads starve of the GIL makes its requests from a child process, and can do without one."""

import pytest

from relay_compat._sender import carrier
from support.collectors import Reply


@pytest.fixture(autouse=True)
def starved(monkeypatch):
    monkeypatch.setattr(carrier, "_is_starved", lambda calls: True)


def test_the_child_sends_with_the_same_headers_and_its_failures_are_retried(fed, receiver, monkeypatch):
    monkeypatch.setenv("TOKEN", "at the start")
    monkeypatch.setattr(carrier, "_send_each", lambda *_: pytest.fail("this process made a request"))
    collector = receiver("scripted http_binary", script=[Reply(503)])
    sender = fed(collector.url, header_env={"x-key": "TOKEN"})
    monkeypatch.setenv("TOKEN", "changed")
    sender.send("first").send("second")

    assert (collector.span_names, len(collector.attempts)) == (["first", "second"], 3)
    assert (collector.header("x-key"), sender.stats.last_error) == (["at the start"] * 2, "HTTP 503")


def test_a_close_leaves_no_connection_to_the_child_open(fed, receiver):
    sender = fed(receiver().url).send("first")
    sender.close()

    assert sender.delivery._worker._carrier._child._socket.fileno() == -1


def test_a_host_that_forbids_subprocesses_loses_nothing(fed, receiver, monkeypatch):
    def forbid(*arguments, **options):
        raise RuntimeError("no subprocesses here")

    monkeypatch.setattr("posix.posix_spawn", forbid)
    collector = receiver()
    fed(collector.url).send("kept")

    assert collector.span_names == ["kept"]
