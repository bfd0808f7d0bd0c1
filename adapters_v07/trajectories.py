"""Gives older trajectories what the 0.7 line changed in them."""

from typing import Any

from relay_compat._spans import failures
from relay_compat._spans.atif import Call, Trajectory, assign, profile
from relay_compat._spans.decoding import Reply, counts_cache_apart, loose_usage
from relay_compat._spans.gen_ai_llm import input_tokens
from relay_compat._spans.values import Json, table

_USER_PARTS = {"text", "input_text", "image_url", "image", "input_image", "audio", "input_audio", "file", "document"}
_TOOL_PARTS = {"tool_result", "tool_use"}
_INSTRUCTING_ROLES = ("system", "developer")


def name_answering_model(trajectory: Trajectory) -> None:
    """Names each step's model by the reply, and where that names none, by the request."""
    for call, step in trajectory.answered():
        names = (
            call.reply and call.reply.model,
            call.body.get("model"),
            profile(call.start).get("model_name"),
            call.annotated_request.get("model"),
            call.content.get("model") if _has_known_form(call.content) else None,
        )
        assign(step, "model_name", next((name for name in names if isinstance(name, str)), None))


def add_types(trajectory: Trajectory) -> None:
    """Gives the end of each failed call the types that its status text tells."""
    for end in trajectory.ends.values():
        metadata = table(end.get("metadata"))
        if isinstance(description := metadata.get(failures.DESCRIPTION), str):
            description = metadata[failures.DESCRIPTION] = failures.plain_description(end["category"], description)
            metadata.update(failures.described_types(end["category"], description) | metadata)


def fold_continuations(trajectory: Trajectory) -> None:
    """Takes out the user step of each call that only goes on with a turn, such as with a tool's result."""
    for call, _ in trajectory.answered():
        if _continues(call):
            fold_user_step(trajectory, call)


def fold_user_step(trajectory: Trajectory, call: Call) -> None:
    """Moves a call's request from its user step to its agent step."""
    if call.user_step and call.agent_step:
        call.agent_step.setdefault("extra", {})["llm_request"] = call.user_step["extra"]["llm_request"]
        trajectory.remove_user_step(call)


def pass_finished_streams(trajectory: Trajectory) -> None:
    for call in trajectory.calls:
        metadata = table(call.end.get("metadata"))
        if failures.is_finished_stream(metadata.get(failures.DESCRIPTION), Reply.of_json(call.annotated_response)):
            metadata[failures.STATUS] = "OK"
            del metadata[failures.DESCRIPTION]


def count_tokens(trajectory: Trajectory) -> None:
    """Counts each step's tokens afresh, from the reply as the newest line decodes it."""
    for call, step in trajectory.answered():
        usage = call.reply.usage if call.reply else {}
        if "uncached_input_tokens" not in usage:
            usage = loose_usage(call.body) | usage
        cached = [usage[name] for name in ("cache_read_tokens", "cache_write_tokens") if name in usage]
        counts = {
            "prompt_tokens": input_tokens(usage, counts_cache_apart(call.start["name"], call.reply)),
            "completion_tokens": usage.get("completion_tokens"),
            "cached_tokens": sum(cached) if cached else None,
        }
        if known := {name: count for name, count in counts.items() if count is not None}:
            step.setdefault("metrics", {}).update(known)


def _has_known_form(request: Json) -> bool:
    """Tells whether later lines can decode a request. Their codecs take more than the installed ones may."""
    if "messages" in request:
        return all("role" in message for message in _listed(request["messages"]))
    return not request.keys().isdisjoint(("input", "instructions", "contents"))


def _continues(call: Call) -> bool:
    """Judges by the request's last message that is no instruction."""
    content = call.content
    # Of a Responses request's own items, Relay reads only those that have a type.
    typed_items = [item for item in _listed(content.get("input")) if "type" in item]
    # Of a chat's own messages it never reads the type, which LangChain's have in place of a role.
    chat = [message | {"type": "message"} for message in _listed(content.get("messages"))]
    for messages in (_listed(call.annotated_request.get("messages")), chat, typed_items):
        for message in reversed(messages):
            item = table(message.get("value")) if message.get("role") == "provider_native" else message
            if item.get("role") not in _INSTRUCTING_ROLES:
                return not _is_users(item)
    return False


def _is_users(message: Json) -> bool:
    """Tells whether a user wrote it. Anthropic has the user hand in tool results too."""
    if message.get("type", "message") != "message" or message.get("role", "user") != "user":
        return False
    kinds = {part.get("type") for part in _listed(message.get("content"))}
    return bool(kinds & _USER_PARTS) or not kinds & _TOOL_PARTS


def _listed(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
