"""Puts each tool's run in the step whose call it answers.

Relay pairs runs with calls by id, and guesses where it has none. Once a mend has changed an id, its guesses no longer
hold: a result may sit under another call, or in a `system` step of its own. So all the runs are placed afresh.
"""

from collections import defaultdict
from itertools import chain

from relay_compat._spans.atif import Agent, Trajectory, assign, profile, results
from relay_compat._spans.values import Json, json_text, parsed, table

_SUBAGENTS = "subagent_trajectory_ref"


def place_tool_runs(trajectory: Trajectory) -> None:
    for agent in trajectory.agents():
        _Placing(trajectory, agent).run()


def as_object(arguments: object) -> object:
    """Gives a call's arguments as ATIF has them."""
    value = parsed(arguments) if isinstance(arguments, str) else arguments
    if isinstance(value, dict) or arguments is None:
        return value or {}
    return {"raw": value} if value is arguments and isinstance(value, str) else {"value": value}


class _Reply:
    """The step of the latest reply, which takes runs until the next call starts."""

    def __init__(self, step: Json) -> None:
        self.step = step
        self.places: dict[str, int] = {}  # of its tool calls, by id
        self.ids_by_name: dict[str, list[str]] = defaultdict(list)
        self.runs: list[tuple[str, str]] = []  # each one's uuid and call id
        self._results: dict[str, Json] = {}
        for tool_call in step.pop("tool_calls", ()):
            self.add_call(tool_call)

    def add_call(self, tool_call: Json) -> None:
        self.step.setdefault("tool_calls", []).append(tool_call)
        self.places.setdefault(tool_call["tool_call_id"], len(self.places))
        self.ids_by_name[tool_call["function_name"]].append(tool_call["tool_call_id"])

    def add_result(self, call_id: str, result: Json) -> None:
        """A call has one result, so a second for it only fills what the first lacks."""
        if first := self._results.get(call_id):
            first.update(result | first | {"extra": result["extra"] | first["extra"]})
        else:
            self._results[call_id] = result | {"source_call_id": call_id}
            self.step.setdefault("observation", {"results": []})["results"].append(self._results[call_id])

    def describe_runs(self, trajectory: Trajectory) -> None:
        """Lists the runs in the step's `extra`, in the order of their calls."""
        for uuid, call_id in sorted(self.runs, key=lambda run: self.places[run[1]]):
            extra = self.step.setdefault("extra", {})
            extra.setdefault("tool_ancestry", []).append(trajectory.ancestry(uuid))
            extra.setdefault("tool_invocations", []).append(trajectory.invocation(uuid, call_id))


class _Placing:
    """Goes through one agent's events, and lists its steps anew."""

    def __init__(self, trajectory: Trajectory, agent: Agent) -> None:
        self._trajectory, self._agent = trajectory, agent
        self._steps: list[Json] = []
        self._replies: list[_Reply] = []
        self._current: _Reply | None = None
        self._running: str | None = None  # the call id of the tool that started last
        self._unpaired: list[Json] = []  # the ends of runs that answer no call
        self._early: dict[str, list[Json]] = defaultdict(list)  # by call id, those whose call is yet to come
        old = [(step, result) for step in agent.steps for result in results(step)]
        self._old_results = {result["extra"]["event_uuid"]: result for _, result in old}
        self._dispatches = {result["extra"]["event_uuid"]: step for step, result in old if _is_dispatch(step)}
        for step in agent.steps:
            if step.get("llm_call_count"):
                _take_out_runs(step)
        self._ids = _known_ids(agent)

    def run(self) -> None:
        handlers = {"llm": self._note_call, "tool": self._note_tool, "agent": self._note_subagent}
        for event in self._agent.events:
            if event["category"] in handlers and "scope_category" in event:
                handlers[event["category"]](event)
        self._add_system_step()
        self._unpaired = sorted(chain(*self._early.values()), key=lambda end: end["timestamp"])
        self._add_system_step()
        for reply in self._replies:
            reply.describe_runs(self._trajectory)
        self._agent.steps[:] = self._steps

    def _note_call(self, event: Json) -> None:
        call = self._trajectory.call(event["uuid"])
        self._add_system_step()
        if event["scope_category"] == "start":
            self._current = self._running = None
            if call.user_step:
                self._steps.append(call.user_step)
        elif call.agent_step:
            reply = self._current = _Reply(call.agent_step)
            self._replies.append(reply)
            self._steps.append(reply.step)
            for call_id in reply.places:
                for end in self._early.pop(call_id, ()):
                    self._attach(reply, end)

    def _note_tool(self, event: Json) -> None:
        uuid, reply, is_start = event["uuid"], self._current, event["scope_category"] == "start"
        namesakes = reply.ids_by_name[event["name"]] if reply else []
        if len(namesakes) == 1:
            self._ids.setdefault(uuid, namesakes[0])
        elif reply and is_start and not namesakes:
            self._ids.setdefault(uuid, uuid)
        call_id = self._ids.get(uuid)
        if not is_start:
            self._end_run(event, call_id)
        elif reply and call_id:
            self._running = call_id
            if call_id not in reply.places:
                reply.add_call(_tool_call(call_id, event, {} if event["data"] is None else event["data"]))

    def _end_run(self, end: Json, call_id: str | None) -> None:
        if self._running == call_id:
            self._running = None
        if call_id is None:
            self._unpaired.append(end)
        elif self._current and call_id in self._current.places:
            self._attach(self._current, end)
        else:
            self._early[call_id].append(end)

    def _note_subagent(self, event: Json) -> None:
        """Refers to a subagent in the result of the call that it names or runs within, or else in a step of its own."""
        old = self._old_results.get(event["uuid"])
        if event["scope_category"] != "start" or not old:
            return
        self._add_system_step()
        result = {_SUBAGENTS: old[_SUBAGENTS], "extra": _about(event)}
        is_named = json_text(old["source_call_id"]) in json_text([event["metadata"], event["data"]])
        call_id = old["source_call_id"] if is_named else self._running
        if self._current and call_id and call_id in self._current.places:
            self._current.add_result(call_id, result)
        else:
            self._current = None
            self._steps.append(self._dispatches.get(event["uuid"]) or _dispatch(event, result))

    def _attach(self, reply: _Reply, end: Json) -> None:
        call_id = self._ids[end["uuid"]]
        reply.runs.append((end["uuid"], call_id))
        if result := self._result(end):
            reply.add_result(call_id, result)

    def _add_system_step(self) -> None:
        found = [(end, result) for end in self._unpaired if (result := self._result(end))]
        if found:
            observation = {"results": [result for _, result in found]}
            timestamp = found[0][0]["timestamp"]
            self._steps.append({"source": "system", "message": "", "timestamp": timestamp, "observation": observation})
        self._unpaired = []

    def _result(self, end: Json) -> Json | None:
        data, old = end["data"], self._old_results.get(end["uuid"])
        if old and not isinstance(data, str) and isinstance(old.get("content"), list | None):  # no other run's is in it
            return {key: value for key, value in old.items() if key != "source_call_id"}
        if isinstance(data, str):
            return {"content": data, "extra": _about(end)}
        return None if data is None else {"extra": _about(end) | {"tool_result": data}}


def _is_dispatch(step: Json) -> bool:
    """Tells whether a step stands for a subagent that no tool started."""
    return step.get("llm_call_count") == 0


def _dispatch(start: Json, result: Json) -> Json:
    call_id, arguments = f"subagent:{start['uuid']}", {"name": start["name"]}
    assign(arguments, "payload", start["data"])
    call = _tool_call(call_id, start, arguments)
    step = {"source": "agent", "message": "", "timestamp": start["timestamp"], "llm_call_count": 0}
    return step | {"tool_calls": [call], "observation": {"results": [result | {"source_call_id": call_id}]}}


def _take_out_runs(step: Json) -> None:
    """Leaves a step only the calls that its reply has."""
    step.pop("observation", None)
    for key in ("tool_ancestry", "tool_invocations"):
        step.get("extra", {}).pop(key, None)
    assign(step, "tool_calls", requested_calls(step) or None)


def requested_calls(step: Json) -> list[Json]:
    """Lists a step's tool calls, less those that Relay added for runs that answered none."""
    return [each for each in step.get("tool_calls", ()) if "event_uuid" not in table(each.get("extra"))]


def _known_ids(agent: Agent) -> dict[str, str]:
    """Gives each run's call id by its uuid: its own, or that of a call with the same name and arguments."""
    tools = [event for event in agent.events if event["category"] == "tool" and "scope_category" in event]
    ids = {event["uuid"]: call_id for event in tools if (call_id := profile(event).get("tool_call_id"))}
    runs, calls, taken = defaultdict(list), defaultdict(list), set(ids.values())
    for event in tools:
        if event["scope_category"] == "start" and event["uuid"] not in ids and event["data"] is not None:
            runs[event["name"], json_text(as_object(event["data"]))].append(event["uuid"])
    for each in (each for step in agent.steps for each in requested_calls(step)):
        if each["tool_call_id"] not in taken:
            calls[each["function_name"], json_text(each["arguments"])].append(each["tool_call_id"])
    for key, uuids in runs.items():
        if len(uuids) == len(calls[key]):
            ids.update(zip(uuids, calls[key], strict=True))
    return ids


def _tool_call(call_id: str, start: Json, arguments: object) -> Json:
    return {"tool_call_id": call_id, "function_name": start["name"], "arguments": arguments, "extra": _about(start)}


def _about(event: Json) -> Json:
    about = {"event_uuid": event["uuid"], "event_name": event["name"], "parent_event_uuid": event["parent_uuid"]}
    assign(about, "metadata", event["metadata"])
    return about
