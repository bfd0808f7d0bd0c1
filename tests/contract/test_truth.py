"""What the report and the status say of destinations, whoever sends to them."""

import pytest

from support.collectors import Reply
from support.documents import atof, document, endpoint, events, traces


def to(url, **settings):
    return document(4, opentelemetry=traces(endpoint(url, **settings)))


def test_a_login_page_is_never_ok(relay, receiver):
    login = receiver("scripted http_binary", reply=lambda request: Reply(200, b"<html>Sign in</html>"))
    script = """
    for reliable in (False, True):
        with relay_compat.activate(given["whole"], reliable=reliable, spans_as="installed") as activation:
            emit()
            flushed = activation.flush()
        [status] = activation.status()
        answer([codes(flushed), flushed.delivery, activation.report.delivery, status.state, status.lost])
    with relay_compat.activate(given["files"]) as activation:
        emit()
        answer([codes(activation.flush()), len(open("out/events.jsonl").readlines()), activation.status()[0].state])
    answer([activation.report.delivery, activation.status()[0].state])
    """
    assert relay.run(script, whole=to(login.url), files=document(4, atof=atof())).answers == [
        [["not-flushed"], "unknown", "unknown", "unknown", None],
        [["delivery-failed"], "failed", "failed", "failing", 1],
        [[], 2, "unknown"],
        ["ok", "ok"],
    ]
    assert len(events()) == 2


def test_a_scope_that_is_open_at_the_close_is_a_finding(relay, receiver):
    script = """
    import threading
    from nemo_relay import ScopeType, scope
    def closed(work, **options):
        with relay_compat.activate(given["whole"], **options) as activation:
            work()
        answer([activation.report.delivery, [each.message for each in activation.report.findings]])
    def in_a_thread():
        thread = threading.Thread(target=lambda: (scope.push("elsewhere", ScopeType.Agent), emit()))
        thread.start(), thread.join()
    def out_of_order():
        with scope.scope("parent", ScopeType.Agent):
            outliving = nemo_relay.tools.call("child", {})
        relay_compat.tools.call_end(outliving, {})
        if given["propagates"]:
            parent = nemo_relay.PropagationContext(*(f"01a2b32a-38a4-7b63-858e-f042c680700{n}" for n in "12"))
            with nemo_relay.use_scope_stack(nemo_relay.create_scope_stack_from_propagation(parent)):
                emit()
    with scope.scope("from before", ScopeType.Agent):
        time.sleep(0.002)  # ids tell the time in milliseconds
        closed(out_of_order, reliable=False, spans_as="installed"), closed(out_of_order)
    closed(in_a_thread)
    closed(lambda: scope.push("stuck", ScopeType.Agent))
    """
    native, reliable, elsewhere, stuck = relay.run(
        script, whole=to(receiver().url), propagates=relay.since("0.7")
    ).answers

    assert (native, reliable) == (["unknown", []], ["ok", []])
    assert elsewhere[0] == stuck[0] == "failed"
    assert "1 scope had not ended" in elsewhere[1][0] and "'stuck'" in stuck[1][0]


def test_healthy_runs_with_parents_that_have_no_span_here_are_ok(relay, receiver):
    script = """
    with nemo_relay.scope.scope("the host's", nemo_relay.ScopeType.Agent):
        time.sleep(0.002)  # ids tell the time in milliseconds
        with relay_compat.activate(given["whole"]) as activation:
            emit()
            time.sleep(0.01)  # the finished scope's context expires
            emit()
            flushed = activation.flush()
    answer([activation.report.delivery, codes(flushed), codes(activation.report)])
    """
    settings = {"completed_span_context_ttl_millis": 1} if relay.since("0.8") else {}
    assert relay.run(script, whole=to(receiver().url, **settings)).answer == ["ok", [], []]


@pytest.mark.parametrize("projection", ["full", "openinference", "gen_ai"])
def test_every_kind_of_call_has_the_span_that_is_counted_on(relay, receiver, projection):
    if relay.since("0.8"):
        pytest.skip("Relay tells what it loses")
    script = """
    from nemo_relay import LLMRequest, ScopeType, llm, scope
    async def managed():
        await relay_compat.tools.execute("tool", {}, lambda arguments: {})
        await llm.execute("model", LLMRequest({}, {}), lambda request: {})
    with relay_compat.activate(given["whole"], spans_as="installed") as activation:
        for kind in ("Agent", "Function", "Retriever", "Guardrail", "Custom", "Unknown"):
            scope.pop(scope.push(kind, getattr(ScopeType, kind)))
        relay_compat.tools.call_end(nemo_relay.tools.call("manual", {}), {})
        llm.call_end(llm.call("manual", LLMRequest({}, {})), {})
        asyncio.run(managed())
    answer([activation.report.delivery, activation.status()[0].sent])
    """
    spans = 6 if (relay.version, projection) == ("0.7.0", "gen_ai") else 10  # it has none for plain scopes
    assert relay.run(script, whole=to(receiver().url, type=projection)).answer == ["ok", spans]


def test_spans_that_relay_could_not_hand_over_are_counted(relay, receiver):
    collector = receiver()
    script = """
    import contextlib, resource
    with relay_compat.activate(given["whole"], spans_as="installed") as activation:
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        nemo_relay.subscribers.flush()
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        emit(children=6)
        activation.flush(30)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        emit("later")
    [status] = activation.status()
    answer({"delivery": activation.report.delivery, "sent": status.sent, "lost": status.lost})
    answer([each.message for each in activation.report.findings if "127.0.0.1" in each.message])
    """
    counts, messages = relay.run(script, whole=to(collector.url)).answers

    assert counts == {"delivery": "failed", "sent": 1, "lost": 7}
    assert all(collector.url in message for message in messages)


@pytest.mark.on_every_line_alike
def test_a_websocket_that_relay_serves_is_never_ok(relay, receiver):
    whole = document(4, atof=atof({"type": "stream", "transport": "websocket", "url": receiver("websocket").url}))
    script = """
    with relay_compat.activate(given["whole"], reliable=False) as activation:
        emit()
    answer(activation.report.delivery)
    """
    assert relay.run(script, whole=whole).answer == "unknown"


@pytest.mark.on_every_line_alike
def test_a_target_from_a_variable_has_that_variables_name(relay, receiver):
    script = """
    with relay_compat.activate(given["whole"], expand_variables=True) as activation:
        answer([each.target for each in activation.status()])
    """
    whole = document(4, opentelemetry=traces(endpoint("${FIRST}"), endpoint("${SECOND}/v1/traces?key=k")))
    done = relay.run(script, whole=whole, env={"FIRST": receiver().url, "SECOND": receiver().url})

    assert done.answer == ["${FIRST}/v1/traces", "${SECOND}/v1/traces?***"]


def test_relays_own_failure_is_logged_once_while_running(relay, receiver):
    if not relay.since("0.8"):
        pytest.skip("Relay doesn't tell")
    script = """
    import logging.handlers, queue
    records = queue.Queue()
    logging.getLogger("relay_compat").addHandler(logging.handlers.QueueHandler(records))
    with relay_compat.activate(given["whole"], reliable=False, spans_as="installed") as activation:
        emit()
        answer("delivery-failed" in records.get(timeout=30).getMessage())
        emit()
        while "count 2" not in str(activation.report):
            time.sleep(0.01)
        answer([[each.state for each in activation.status()], records.qsize()])
    """
    collector = receiver("scripted http_binary", reply=lambda request: Reply(401 if request.path == "/bad" else 200))
    endpoints = [endpoint(f"{collector.url}/{path}", max_export_batch_size=1) for path in ("good", "bad")]
    done = relay.run(script, whole=document(4, opentelemetry=traces(*endpoints)))

    assert done.answers == [True, [["unknown", "failing"], 0]]


def test_a_sync_close_gives_up_soon_on_the_loop_that_it_blocks(relay, receiver):
    if not relay.since("0.7"):
        pytest.skip("Relay waits for no call")
    collector = receiver()
    script = """
    async def main():
        activation = relay_compat.activate(given["whole"], close_timeout=3600)
        began, may_end = asyncio.Event(), asyncio.Event()
        async def tool(arguments):
            began.set()
            await may_end.wait()
        call = asyncio.ensure_future(relay_compat.tools.execute("slow", {}, tool))
        await began.wait()
        blocked = activation.close()
        may_end.set()
        await call
        answer([codes(blocked), (await activation.aclose(30)).delivery])
    asyncio.run(main())
    """
    assert relay.run(script, whole=to(collector.url)).answer == [["close-timeout"], "ok"]
    assert collector.span_names == ["slow"]


def test_nothing_more_is_sent_once_other_code_has_replaced_the_configuration(relay, receiver):
    if relay.since("0.9"):
        pytest.skip("Relay has one owner")
    collector = receiver()
    script = """
    with relay_compat.activate(given["whole"]) as activation:
        emit("before")
        activation.flush()
        nemo_relay.plugin.clear()
        emit("after")
    answer(codes(activation.report))
    """
    assert relay.run(script, whole=to(collector.url)).answer == ["activation-replaced"]
    assert collector.span_names == ["before"]


def test_a_sync_close_on_a_loop_waits_for_a_relay_that_is_only_busy(relay, receiver):
    script = """
    async def main():
        nemo_relay.subscribers.register("slow", lambda event: time.sleep(0.1))
        with relay_compat.activate(given["whole"], close_timeout=60) as activation:
            emit(children=6)
        answer(codes(activation.report))
    asyncio.run(main())
    """
    assert relay.run(script, whole=to(receiver().url)).answer == []
