"""ATIF's remote storage is retried, spooled and counted, and a trajectory that it refuses is kept on disk."""

import json

import pytest

from support.collectors import Reply
from support.documents import atif, document, trajectories

AGENTS = """
with relay_compat.activate(given["whole"]) as activation:
    for name in given["names"]:
        emit(name)
    activation.flush(given.get("wait", 30))
[status] = activation.status()
answer({"delivery": activation.report.delivery, "sent": status.sent, "lost": status.lost, "spooled": status.spooled})
"""
S3_KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up"}


def stored_at(url):
    return document(4, atif=atif(storage=[{"type": "http", "endpoint": url, "headers": {"x-key": "k"}}]))


def agents_in(storage):
    return [json.loads(each.body)["extra"]["observed_events"][0]["name"] for each in storage.requests]


def test_one_failed_upload_costs_nothing_and_the_request_is_relays(relay, receiver):
    ours, relays, proxy = receiver("scripted http_binary", script=[Reply(503)]), receiver(), receiver()
    url = ours.url.replace("127.0.0.1", "localhost")
    env = {"HTTP_PROXY": proxy.url, "NO_PROXY": "localhost"}
    done = relay.run(AGENTS, whole=stored_at(url), names=["first", "second"], env=env)
    native = 'with relay_compat.activate(given["whole"], reliable=False, spans_as="installed"): emit()'
    relay.run(native, whole=stored_at(relays.url))

    assert done.answer == {"delivery": "ok", "sent": 2, "lost": 0, "spooled": 0}
    assert (agents_in(ours), proxy.requests, trajectories()) == (["first", "second"], [], [])
    [expected], request = relays.requests, ours.requests[0]
    session = json.loads(request.body)["session_id"]
    assert request.headers["x-nemo-relay-atif-filename"] == f"nemo-relay-atif-{session}.json"
    assert request.headers["content-type"] == expected.headers["content-type"]
    assert {name for name in expected.headers if name.startswith("x-")} <= request.headers.keys()


@pytest.mark.long
def test_the_next_run_uploads_what_an_outage_left(relay, receiver):
    storage = receiver("scripted http_binary", reply=lambda request: Reply(503))
    first = relay.run(AGENTS, whole=stored_at(storage.url), names=["early"], wait=0).answer
    storage.reply = lambda request: Reply()
    second = relay.run(AGENTS, whole=stored_at(storage.url), names=["late"]).answer

    assert first == {"delivery": "unknown", "sent": 0, "lost": 0, "spooled": 1}
    assert second == {"delivery": "ok", "sent": 2, "lost": 0, "spooled": 0}
    assert sorted(agents_in(storage)) == ["early", "late"]
    assert len(set(storage.header("x-nemo-relay-atif-filename"))) == 2


@pytest.mark.on_every_line_alike
def test_an_agent_that_is_open_at_the_close_is_uploaded(relay, receiver):
    storage = receiver()
    script = 'with relay_compat.activate(given["whole"]): nemo_relay.scope.push("open", nemo_relay.ScopeType.Agent)'
    relay.run(script, whole=stored_at(storage.url))

    assert agents_in(storage) == ["open"]


@pytest.mark.on_every_line_alike
def test_a_bucket_that_refuses_one_trajectory_gets_the_later_ones(relay, receiver):
    bucket = receiver(
        "scripted http_binary", script=[Reply(403), Reply(503)], reply=lambda _: Reply(headers=[("etag", "1")])
    )
    storage = {"type": "s3", "bucket": "b", "key_prefix": "runs", "endpoint_url": bucket.url, "allow_http": True}
    whole = document(4, atif=atif(storage=[storage | {"region": "us-east-1"}]))
    done = relay.run(AGENTS, whole=whole, names=["refused", "retried", "taken"], env=S3_KEYS)

    assert done.answer == {"delivery": "failed", "sent": 2, "lost": 1, "spooled": 0}
    assert agents_in(bucket) == ["retried", "taken"]
    assert all(each.path.startswith("/b/runs/nemo-relay-atif-") for each in bucket.requests)
    assert all("Credential=made-up/" in value for value in bucket.header("authorization"))
    assert [each["extra"]["observed_events"][0]["name"] for each in trajectories()] == ["refused"]
    assert "HTTP 403" in done.err
