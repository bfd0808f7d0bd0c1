"""Trajectories as sets of facts that two runs can be compared by. A fact is a JSON leaf and the path to it."""

from support.span_facts import UUID

TIMES = ("timestamp", "start_timestamp", "end_timestamp", "time_to_first_chunk")


def facts(trajectories):
    """Each path begins with the name of the trajectory's agent scope."""
    found = set()
    for trajectory in trajectories:
        events = trajectory["extra"]["observed_events"]
        uuids = dict.fromkeys(uuid for event in events for uuid in (event["parent_uuid"], event["uuid"]))
        numbers = {uuid: f"id {number}" for number, uuid in enumerate(uuids)}
        for path, value in _leaves(trajectory, (events[0]["name"],)):
            found.add((path, UUID.sub(lambda uuid, numbers=numbers: numbers.get(uuid[0], "id"), repr(value))))
    return found


def _leaves(value, path):
    if path[-1] in TIMES:
        yield path, type(value).__name__
    elif value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, key))
    else:
        yield path, round(value, 12) if isinstance(value, float) else value
