"""Mends an ATIF trajectory with the changes of later lines, from the copy of its events that it carries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import from_json, to_json

from relay_compat._spans.decoding import UNDECODABLE, Decoder, Reply
from relay_compat._spans.edits import edits_of
from relay_compat._spans.pricing import Prices
from relay_compat._spans.values import Json, nanoseconds, table, with_subagents

if TYPE_CHECKING:
    from relay_compat._plan.shaping import Shaping

_TOTALS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")


class Mender:
    """Mends the trajectories of one destination."""

    def __init__(self, shaping: "Shaping") -> None:
        self._mends = [*dict.fromkeys(edit.mend for edit in edits_of(shaping.lacked) if edit.mend)]
        self._decoder, self._prices = Decoder(edits_of(shaping.followed)), Prices(shaping.price_sources)

    def mend(self, encoded: bytes, indent: int | None = None) -> bytes:
        """Gives the mended trajectory; or the one that Relay wrote, if we can't make sense of it."""
        try:
            return to_json(self._mended(encoded, self._mends), indent=indent)
        except UNDECODABLE:
            return encoded

    def _mended(self, encoded: bytes, mends: Sequence[Callable[[Any], None]]) -> Json:
        trajectory = Trajectory(from_json(encoded), self._decoder, self._prices)
        for mend in mends:
            try:
                mend(trajectory)
            except UNDECODABLE:  # an odd payload costs one mend, of which nothing may stay half done
                return self._mended(encoded, [each for each in mends if each is not mend])
        return trajectory.finish()


@dataclass(eq=False, repr=False)
class Call:
    """An LLM call's events, and the steps that Relay made of them."""

    start: Json
    end: Json = field(default_factory=dict)
    reply: Reply | None = None  # as the newest line decodes it
    user_step: Json | None = None
    agent_step: Json | None = None

    @property
    def content(self) -> Json:
        """The request as the provider got it."""
        data = table(self.start.get("data"))
        return table(data["content"]) if {"headers", "content"} <= data.keys() else data

    @property
    def body(self) -> Json:
        """The reply as the provider sent it."""
        return table(self.end.get("data"))

    @property
    def annotated_request(self) -> Json:
        return table(profile(self.start).get("annotated_request"))

    @property
    def annotated_response(self) -> Json:
        return table(profile(self.end).get("annotated_response"))


class Agent(NamedTuple):
    """The steps of one agent, and the events that they are made of, in the order of their times."""

    steps: list[Json]
    events: list[Json]


class Trajectory:
    """A top-level agent's trajectory and those of its subagents, as a mend gets them."""

    def __init__(self, root: Json, decoder: Decoder, prices: Prices) -> None:
        self.root, self.prices = root, prices
        self.events: list[Json] = root["extra"]["observed_events"]
        self.starts = {event["uuid"]: event for event in self.events if event.get("scope_category") == "start"}
        self.ends = {event["uuid"]: event for event in self.events if event.get("scope_category") == "end"}
        self._calls = {
            uuid: Call(start, self.ends.get(uuid, {}))
            for uuid, start in self.starts.items()
            if start["category"] == "llm"
        }
        for call in self.calls:
            annotated = Reply.of_json(call.annotated_response) if call.annotated_response else None
            call.reply = decoder.reply(annotated, call.body)
        self._removed: set[int] = set()
        self._link_calls()
        self._share_metadata()

    @property
    def calls(self) -> Sequence[Call]:
        return [*self._calls.values()]

    def answered(self) -> Iterator[tuple[Call, Json]]:
        """Gives each call that has an agent step, with that step."""
        return ((call, call.agent_step) for call in self.calls if call.agent_step is not None)

    def steps(self) -> Iterator[Json]:
        return (step for part in with_subagents(self.root) for step in part["steps"])

    def call(self, uuid: str) -> Call:
        return self._calls[uuid]

    def agents(self) -> Iterable[Agent]:
        """Shares the events out. A subagent's own start and end are its parent's."""
        parts = [*with_subagents(self.root)]
        agents = {part.get("trajectory_id"): Agent(part["steps"], []) for part in parts}
        top, within = agents[self.root.get("trajectory_id")], dict(agents)
        for event in self.events:
            owner = within.get(event["parent_uuid"], top)
            within.setdefault(event["uuid"], owner)
            owner.events.append(event)
        for agent in agents.values():
            agent.events.sort(key=lambda event: nanoseconds(event["timestamp"]))
        return agents.values()

    def ancestry(self, uuid: str) -> Json:
        """Describes an ended scope's place, as a step's `extra` does."""
        end = self.ends[uuid]
        ancestry = {"function_id": uuid, "function_name": end["name"], "parent_id": end["parent_uuid"]}
        assign(ancestry, "parent_name", self.starts.get(end["parent_uuid"], {}).get("name"))
        return ancestry

    def invocation(self, uuid: str, invocation_id: str) -> Json:
        """Describes an ended scope's times, to the millisecond, as a step's `extra` does."""
        start, end = (nanoseconds(events[uuid]["timestamp"]) // 10**6 / 1000 for events in (self.starts, self.ends))
        times = {"start_timestamp": start, "end_timestamp": end}
        return times | {"invocation_id": invocation_id, "status": "completed", "framework": "nemo_relay"}

    def remove_user_step(self, call: Call) -> None:
        """Takes out a call's user step. The others are renumbered at the end."""
        self._removed.add(id(call.user_step))
        call.user_step = None

    def finish(self) -> Json:
        """Numbers the steps and sums their metrics afresh."""
        for part in with_subagents(self.root):
            steps = part["steps"] = [step for step in part["steps"] if id(step) not in self._removed]
            for number, step in enumerate(steps, 1):
                step["step_id"] = number
            totals = part.setdefault("final_metrics", {})
            totals["total_steps"] = len(steps)
            for name in _TOTALS:
                values = [step["metrics"][name] for step in steps if name in step.get("metrics", ())]
                assign(totals, f"total_{name}", sum(values) if values else None)
        return self.root

    def _link_calls(self) -> None:
        """Finds each step's call by the id in its `extra`; or, where that was lost, by the time of the call's end."""
        without_extra: dict[str | None, list[Json]] = {}
        for step in self.steps():
            call = self._calls.get(step.get("extra", {}).get("ancestry", {}).get("function_id"))
            if call and step["source"] == "user":
                call.user_step = step
            elif call:
                call.agent_step = step
            elif step.get("llm_call_count"):
                without_extra.setdefault(step["timestamp"], []).append(step)
        for call in self.calls:
            if call.agent_step is None and (steps := without_extra.get(call.end.get("timestamp"))):
                call.agent_step = steps.pop(0)

    def _share_metadata(self) -> None:
        """Has a step's copy of an event's metadata be the event's own, so that a mend of one is a mend of both."""
        for step in self.steps():
            for part in (*step.get("tool_calls", ()), *results(step)):
                extra = table(part.get("extra"))
                for events in (self.starts, self.ends):
                    event = events.get(extra.get("event_uuid"), {})
                    if "metadata" in extra and extra["metadata"] == event.get("metadata"):
                        extra["metadata"] = event["metadata"]


def profile(event: Json) -> Json:
    return table(event.get("category_profile"))


def results(step: Json) -> list[Json]:
    """Gives what a step's tools returned."""
    found: list[Json] = step.get("observation", {}).get("results", [])
    return found


def assign(holder: Json, key: str, value: Any) -> None:
    """Sets a field, or leaves it out for None, as ATIF does."""
    if value is None:
        holder.pop(key, None)
    else:
        holder[key] = value
