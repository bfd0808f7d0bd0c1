"""A flush needs no thread of its own, and keeps its deadline on any thread but Relay's."""


def test_flushes_share_a_thread_and_a_foreign_thread_keeps_its_deadline(relay):
    script = """
    import _thread, queue, threading
    from relay_compat import subscribers
    started, start = [], _thread.start_new_thread
    _thread.start_new_thread = lambda *arguments: (started.append(arguments), start(*arguments))
    answer([all(subscribers.flush() for _ in range(50)), len(started)])

    gate, outcome = threading.Event(), queue.SimpleQueue()
    subscribers.register("stuck", lambda event: gate.wait())
    emit()
    _thread.start_new_thread(lambda: outcome.put(subscribers.flush(0.05)), ())  # as uWSGI's threads are
    answer(outcome.get(timeout=30))
    gate.set()
    """
    assert relay.run(script).answers == [[True, 1], False]
