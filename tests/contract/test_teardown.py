"""Closing keeps its deadline, never raises for a delivery fault, and says what it knows, of Relay's exporters too."""

from support.documents import atof, document, endpoint, events, traces


def to(collector, **more):
    return document(4, atof=atof(), opentelemetry=traces(endpoint(collector.url, service_name="a", **more)))


def test_a_failing_collector_is_reported_and_blocks_nothing(relay, receiver):
    failing = [receiver("down"), *(receiver(status=status) for status in (401, 429, 503)), receiver(delay=None)]
    working = receiver()
    script = """
    for whole in given["documents"]:
        try:
            with relay_compat.activate(whole, reliable=False, spans_as="installed") as activation:
                emit()
                raise KeyError("the application's own")
        except KeyError:
            answer([activation.report.delivery, activation.close() == activation.report])
    """
    done = relay.run(script, documents=[*(to(each, timeout_millis=200) for each in failing), to(working)])
    bad = "failed" if relay.since("0.8") else "unknown"
    assert done.answers == [[bad, True]] * 5 + [["unknown", True]]  # Relay can't tell a 200 from a success
    assert ("[delivery-failed]" in done.err) == relay.since("0.8")
    assert (working.span_names, len(events())) == (["agent"], 12)


def test_a_hung_collector_holds_neither_the_loop_nor_the_exit(relay, receiver):
    script = """
    async def main():
        activation = relay_compat.activate(given["whole"], close_timeout=0.2, reliable=False, spans_as="installed")
        emit()
        closing = asyncio.ensure_future(activation.aclose())
        await asyncio.sleep(0)
        answer([closing.done(), codes(await closing), codes(activation.close(timeout=0.1)), activation.report.ok])
    asyncio.run(main())
    """
    done = relay.run(script, whole=to(receiver(delay=None), timeout_millis=600_000), timeout=60)
    assert done.answer == [False, ["close-timeout"], ["close-timeout"], False]


def test_a_close_that_locks_relay_is_explained_by_the_next_activation(relay, receiver):
    script = """
    with relay_compat.activate(given["whole"], reliable=False, spans_as="installed") as activation:
        emit()
    try:
        relay_compat.activate(given["next"]).close()
        answer([codes(activation.report), "started"])
    except relay_compat.RelayCompatError as problem:
        answer([codes(activation.report), str(problem)])
    """
    hung = to(receiver(delay=None), timeout_millis=200 if relay.since("0.9") else 8000)
    codes, outcome = relay.run(script, whole=hung, next=document(4, atof=atof())).answer
    assert ("relay-unusable" in codes) == ("only a new process" in outcome) == (not relay.since("0.9"))


def test_a_managed_call_in_flight_cannot_deadlock_a_close(relay, receiver):
    collector = receiver()
    script = """
    async def main():
        activation = relay_compat.activate(given["whole"])
        emit()
        began, may_end = asyncio.Event(), asyncio.Event()
        async def tool(arguments):
            began.set()
            await may_end.wait()
        call = asyncio.ensure_future(relay_compat.tools.execute("slow", {}, tool))
        await began.wait()
        blocked = activation.close(timeout=0.3 if given["waits"] else 10)
        may_end.set()
        await call
        answer([codes(blocked), codes(await activation.aclose(timeout=30))])
    asyncio.run(main())
    """
    done = relay.run(script, whole=to(collector), waits=relay.since("0.7"))
    assert done.answer == ([["close-timeout"], []] if relay.since("0.7") else [["unfinished-scope"]] * 2)
    assert "agent" in collector.span_names


def test_threads_that_race_get_one_activation_and_one_report(relay):
    script = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(relay_compat.activate, given["whole"]) for _ in range(4)]
        [activation] = [each.result() for each in tries if not each.exception()]
        emit()
        answer([report.delivery for report in pool.map(lambda _: activation.close(), range(4))])
    """
    assert relay.run(script, whole=document(4, atof=atof())).answer == ["ok"] * 4
    assert len(events()) == 2


def test_a_burst_fits_a_large_queue_and_counted_drops_are_reported(relay, receiver):
    roomy, tight = receiver(delay=0.05), receiver(delay=0.05)
    script = """
    for whole, children in given["runs"]:
        with relay_compat.activate(whole, close_timeout=60, reliable=False, spans_as="installed") as activation:
            emit(children=children)
        answer(codes(activation.report))
    """
    runs = [(to(roomy, max_queue_size=32768), 20_000), (to(tight, max_queue_size=16, max_export_batch_size=16), 2000)]
    assert relay.run(script, runs=runs).answers == [[], ["telemetry-dropped"] if relay.since("0.7") else []]
    assert len(roomy.spans) == 20_001


def test_an_earlier_activations_stream_is_not_held_against_the_next(relay, receiver):
    stream = {"type": "stream", "transport": "websocket", "url": receiver("down").url.replace("http", "ws")}
    script = """
    with relay_compat.activate(given["broken"], reliable=False):
        emit()
    with relay_compat.activate(given["healthy"]) as activation:
        time.sleep(0.3)  # the old stream tries again meanwhile
    answer(activation.report.delivery)
    """
    broken = document(4, atof=atof(stream | {"timeout_millis": 100}))
    assert relay.run(script, broken=broken, healthy=document(4, atof=atof())).answer == "ok"
