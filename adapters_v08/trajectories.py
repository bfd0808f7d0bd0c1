"""Gives older trajectories what the 0.8 line changed in them."""

from adapters_v08.codecs import CALL_ID, CARRIED
from relay_compat._spans.atif import Call, Trajectory, assign, profile, results
from relay_compat._spans.values import Json, nanoseconds, parsed, table

_CALL_FIELDS = ("id", "call_id", "type", "name", "arguments", "input")  # the rest of an item is the call's `extra`


def estimate_costs(trajectory: Trajectory) -> None:
    """Gives each step the cost that its reply reports, or prices it afresh as the newest line does."""
    for call, step in trajectory.answered():
        requested_model = profile(call.start).get("model_name")
        if cost := trajectory.prices.estimate(call.start["name"], requested_model, call.reply, call.body):
            assign(step.setdefault("metrics", {}), "cost_usd", cost.total if cost.currency.upper() == "USD" else None)
        elif call.reply and isinstance(reported := table(call.body.get("usage")).get("cost"), int | float):
            step.setdefault("metrics", {}).setdefault("cost_usd", float(reported))


def restore_tool_call_ids(trajectory: Trajectory) -> None:
    """Moves each call id that travelled in the metadata to its place, and names the tool's call by it."""
    ids = {}
    for event in trajectory.events:
        metadata = table(event.get("metadata"))
        if metadata.get(CARRIED) == CALL_ID:
            del metadata[CARRIED]
            ids[event["uuid"]] = metadata.pop(CALL_ID)
            event["category_profile"] = profile(event) | {CALL_ID: ids[event["uuid"]]}
            event["metadata"] = metadata or None
    for step in trajectory.steps() if ids else ():
        for tool_call in step.get("tool_calls", ()):
            tool_call["tool_call_id"] = ids.get(tool_call["tool_call_id"], tool_call["tool_call_id"])
            if table(tool_call.get("extra")).get("metadata") == {}:
                del tool_call["extra"]["metadata"]
        _rename_calls(step, ids)


def restate_tool_calls(trajectory: Trajectory) -> None:
    """Gives each step the tool calls of its reply, by the ids that their results answer to."""
    for call, step in trajectory.answered():
        if requested := _requested_calls(call):
            _replace_calls(step, requested)


def restore_extras(trajectory: Trajectory) -> None:
    """Gives each agent step what its own call had, where an overlapping call took that away."""
    for call, step in trajectory.answered():
        extra = step.setdefault("extra", {})
        assign(step, "reasoning_effort", call.content.get("reasoning_effort"))
        assign(extra, "llm_request", None if call.user_step else call.content or None)
        if "ancestry" in extra:
            continue
        uuid = call.end["uuid"]
        extra["ancestry"], extra["invocation"] = _ancestry(trajectory, uuid), _invocation(trajectory, uuid, uuid)
        extra["llm_response"] = call.end["data"]
        for result in results(step):
            tool = result["extra"]["event_uuid"]
            if trajectory.ends.get(tool, {}).get("category") == "tool":
                extra.setdefault("tool_ancestry", []).append(_ancestry(trajectory, tool))
                extra.setdefault("tool_invocations", []).append(_invocation(trajectory, tool, result["source_call_id"]))


def _requested_calls(call: Call) -> list[Json]:
    """Lists the calls that the annotation names, or else those among a Responses reply's items."""
    output = call.body.get("output")
    items = [_responses_call(item) for item in output if _is_responses_call(item)] if isinstance(output, list) else []
    if "tool_calls" not in call.annotated_response:
        return items
    extras = {each["tool_call_id"]: each["extra"] for each in items if "extra" in each}
    calls = []
    for each in call.annotated_response["tool_calls"]:
        calls.append({"tool_call_id": each["id"], "function_name": each["name"], "arguments": each["arguments"]})
        assign(calls[-1], "extra", extras.get(each["id"]))
    return calls


def _is_responses_call(item: object) -> bool:
    return table(item).get("type") in ("function_call", "custom_tool_call") and bool(table(item).get("call_id"))


def _responses_call(item: Json) -> Json:
    arguments = item.get("input") if item["type"] == "custom_tool_call" else _as_object(item.get("arguments"))
    call = {"tool_call_id": item["call_id"], "function_name": item.get("name", ""), "arguments": arguments}
    assign(call, "extra", {key: value for key, value in item.items() if key not in _CALL_FIELDS} or None)
    return call


def _as_object(arguments: object) -> object:
    value = parsed(arguments) if isinstance(arguments, str) else arguments
    if isinstance(value, dict) or arguments is None:
        return value or {}
    return {"raw": value} if value is arguments and isinstance(value, str) else {"value": value}


def _replace_calls(step: Json, requested: list[Json]) -> None:
    """Puts the requested calls in place of Relay's account of them.

    Relay has a call for each that it could read in the reply, and one more for each tool that ran and matched none.
    """
    old = step.get("tool_calls", [])
    ran = [each for each in old if "event_uuid" in table(each.get("extra"))]
    read = [each for each in old if "event_uuid" not in table(each.get("extra"))]
    new_ids = _pair(read, requested) | _pair(ran, requested)
    for each in read:
        for twin in requested:
            if "extra" in each and twin["tool_call_id"] == each["tool_call_id"]:
                twin.setdefault("extra", each["extra"])
    step["tool_calls"] = [*requested, *(each for each in ran if each["tool_call_id"] not in new_ids)]
    _rename_calls(step, new_ids)


def _pair(calls: list[Json], requested: list[Json]) -> dict[str, str]:
    """Maps the ids of calls to those of requested ones: by id, or else by name and arguments, or else by name."""
    # An id that the program gave its tool is not ours to change.
    own_ids = {each["tool_call_id"] for each in calls if _has_own_id(each)}
    new_ids: dict[str, str] = {}
    for fields in (("tool_call_id",), ("function_name", "arguments"), ("function_name",)):
        for each in calls:
            if each["tool_call_id"] in new_ids or (each["tool_call_id"] in own_ids and "tool_call_id" not in fields):
                continue
            free = (twin for twin in requested if twin["tool_call_id"] not in new_ids.values())
            if twin := next((twin for twin in free if all(twin[key] == each[key] for key in fields)), None):
                new_ids[each["tool_call_id"]] = twin["tool_call_id"]
    return new_ids


def _has_own_id(tool_call: Json) -> bool:
    """Tells whether it stands for a tool that ran under an id, rather than under its event's uuid."""
    return table(tool_call.get("extra")).get("event_uuid") not in (None, tool_call["tool_call_id"])


def _rename_calls(step: Json, new_ids: dict[str, str]) -> None:
    invocations = step.get("extra", {}).get("tool_invocations", ())
    for holders, key in ((results(step), "source_call_id"), (invocations, "invocation_id")):
        for holder in holders:
            if holder.get(key) in new_ids:
                holder[key] = new_ids[holder[key]]


def _ancestry(trajectory: Trajectory, uuid: str) -> Json:
    end = trajectory.ends[uuid]
    ancestry = {"function_id": uuid, "function_name": end["name"], "parent_id": end["parent_uuid"]}
    assign(ancestry, "parent_name", trajectory.starts.get(end["parent_uuid"], {}).get("name"))
    return ancestry


def _invocation(trajectory: Trajectory, uuid: str, invocation_id: str) -> Json:
    return {
        "start_timestamp": _seconds(trajectory.starts[uuid]),
        "end_timestamp": _seconds(trajectory.ends[uuid]),
        "invocation_id": invocation_id,
        "status": "completed",
        "framework": "nemo_relay",
    }


def _seconds(event: Json) -> float:
    """Gives an event's time to the millisecond."""
    return nanoseconds(event["timestamp"]) // 10**6 / 1000
