"""Gives older trajectories what the 0.8 line changed in them."""

from adapters_v08.codecs import CALL_ID, CARRIED
from adapters_v08.tool_runs import as_object, place_tool_runs, requested_calls
from relay_compat._spans.atif import Call, Trajectory, assign, profile
from relay_compat._spans.values import Json, table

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
    """Moves each call id that travelled in the metadata to its place, and has the tool answer that call."""
    carriers = [event for event in trajectory.events if table(event.get("metadata")).get(CARRIED) == CALL_ID]
    for event in carriers:
        metadata = event["metadata"]
        del metadata[CARRIED]
        event["category_profile"] = profile(event) | {CALL_ID: metadata.pop(CALL_ID)}
        event["metadata"] = metadata or None
    if carriers:
        place_tool_runs(trajectory)


def restate_tool_calls(trajectory: Trajectory) -> None:
    """Gives each step the tool calls of its reply, by the ids that their results answer to."""
    has_changed = False
    for call, step in trajectory.answered():
        old = {each["tool_call_id"]: each for each in requested_calls(step)}
        new = [old.get(each["tool_call_id"], {}) | each for each in _calls_in_reply(call)]
        if new and new != [*old.values()]:
            step["tool_calls"], has_changed = new, True
    if has_changed:
        place_tool_runs(trajectory)


def restore_extras(trajectory: Trajectory) -> None:
    """Gives each agent step what its own call had, where an overlapping call took that away."""
    has_restored = False
    for call, step in trajectory.answered():
        extra, uuid = step.setdefault("extra", {}), call.end["uuid"]
        assign(step, "reasoning_effort", call.content.get("reasoning_effort"))
        assign(extra, "llm_request", None if call.user_step else call.content or None)
        if "ancestry" not in extra:
            extra["ancestry"], extra["invocation"] = trajectory.ancestry(uuid), trajectory.invocation(uuid, uuid)
            extra["llm_response"] = call.end["data"]
            has_restored |= "tool_calls" in step
    if has_restored:
        place_tool_runs(trajectory)


def _calls_in_reply(call: Call) -> list[Json]:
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
    arguments = item.get("input") if item["type"] == "custom_tool_call" else as_object(item.get("arguments"))
    call = {"tool_call_id": item["call_id"], "function_name": item.get("name", ""), "arguments": arguments}
    assign(call, "extra", {key: value for key, value in item.items() if key not in _CALL_FIELDS} or None)
    return call
