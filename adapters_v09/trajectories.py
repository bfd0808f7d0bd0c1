"""Gives older trajectories what the 0.9, 0.10 and 0.11 lines changed in them."""

from typing import Any

from adapters_v07.trajectories import fold_user_step
from relay_compat._spans import failures
from relay_compat._spans.atif import Call, Trajectory, profile, results
from relay_compat._spans.values import Json, nanoseconds, table

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_GEMINI_USER_PARTS = {"text", "inlineData", "fileData"}


def name_session_for_agent(trajectory: Trajectory) -> None:
    """Names the session, and the root of each event, by the top agent's uuid."""
    first = trajectory.events[0]
    root = first["uuid"] if first["category"] == "agent" else first["parent_uuid"]
    for event in trajectory.events:
        event.setdefault("propagation_root_uuid", root)
    if "nemo_relay" in trajectory.root["extra"]:
        trajectory.root["extra"]["nemo_relay"]["session_instance_id"] = root


def restate_usage(trajectory: Trajectory) -> None:
    """Gives each annotated reply among the events the counts that later codecs find."""
    for call in trajectory.calls:
        if call.reply and "usage" in call.annotated_response:
            call.annotated_response["usage"] = call.reply.usage


def time_first_chunks(trajectory: Trajectory) -> None:
    for mark in trajectory.events:
        start, end = trajectory.starts.get(mark["parent_uuid"]), trajectory.ends.get(mark["parent_uuid"])
        if mark["name"] == "llm.chunk" and start and end:
            seconds = max(nanoseconds(mark["timestamp"]) - nanoseconds(start["timestamp"]), 0) / 1e9
            end["category_profile"] = {"time_to_first_chunk": seconds} | profile(end)


def unwrap_descriptions(trajectory: Trajectory) -> None:
    """Takes the quoting off the status text of each scope that a call's exception passed through."""
    for end in trajectory.ends.values():
        metadata = table(end.get("metadata"))
        failure = failures.CALL_FAILURE.match(str(metadata.get(failures.DESCRIPTION)))
        if failure and failure[1] and failures.EXCEPTION_TYPE not in metadata:
            metadata[failures.DESCRIPTION] = failure.string[failure.end() :]


def restate_gemini_turns(trajectory: Trajectory) -> None:
    """Gives a Gemini call a user step with what the user wrote, and none if it only goes on with a turn."""
    for call in trajectory.calls:
        turns = call.content.get("contents")
        if not (call.user_step and turns and isinstance(turns, list)) or call.annotated_request:
            continue
        if users := [turn for turn in turns if turn.get("role", "user") == "user"]:
            call.user_step["message"] = "\n".join(part["text"] for part in _shown(users[-1]) if "text" in part)
        kinds = {kind for part in _shown(turns[-1]) for kind in part}
        if turns[-1].get("role") == "model" or ("functionResponse" in kinds and not kinds & _GEMINI_USER_PARTS):
            fold_user_step(trajectory, call)


def restate_content_parts(trajectory: Trajectory) -> None:
    """Reduces content that is a list of parts to the text and images that ATIF has a form for."""
    for call in trajectory.calls:
        if call.user_step and isinstance(content := _user_content(call), list):
            call.user_step["message"] = _message(content)
        if call.agent_step and isinstance(call.agent_step["message"], list):
            call.agent_step["message"] = _message(call.agent_step["message"])
    for step in trajectory.steps():
        for result in results(step):
            if isinstance(content := result.get("content"), list) and _plain_parts(content) != content:
                result["content"] = _plain_parts(content)
                result["extra"]["tool_result"] = content


def _shown(turn: Json) -> list[Json]:
    return [part for part in turn.get("parts", ()) if not part.get("thought")]


def _user_content(call: Call) -> Any:
    """Finds the content of the request's last message from a user."""
    for messages in (call.annotated_request.get("messages"), call.content.get("messages"), call.content.get("input")):
        for message in reversed(messages) if isinstance(messages, list) else ():
            if table(message).get("role") == "user":
                return message.get("content")
    return None


def _message(content: list[Any]) -> str | list[Json]:
    """Gives the parts, or one text where there is nothing else."""
    parts = _plain_parts(content)
    return "\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts


def _plain_parts(content: list[Any]) -> list[Json]:
    parts: list[Json] = []
    for part in content:
        match part:
            case {"type": "text" | "input_text", "text": str(text)}:
                parts.append({"type": "text", "text": text})
            case {"type": "image", "source": dict(source)} | {"type": "image", "image": {"source": dict(source)}}:
                if source.get("media_type") in _IMAGE_TYPES and isinstance(source.get("path"), str):
                    stored = {"media_type": source["media_type"], "path": source["path"]}
                    parts.append({"type": "image", "source": stored})
    return parts
