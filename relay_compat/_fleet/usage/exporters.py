"""Whether anything in a program exports the events that it emits."""

import ast
from collections.abc import Collection, Iterator

from relay_compat._findings import Finding, error
from relay_compat._fleet.usage.answers import Answer
from relay_compat._fleet.usage.api import EMITTERS, STARTERS
from relay_compat._fleet.usage.judging import Judge
from relay_compat._fleet.usage.program import Program

_EXPORTERS = (
    *STARTERS,
    *("AtofExporter", "AtifExporter", "OpenTelemetrySubscriber", "OpenInferenceSubscriber"),
    *("OpenTelemetryLogSubscriber", "OpenTelemetryMetricSubscriber", "activate", "open_exporter"),
)
_LISTENERS = ("subscribers.register", "scope_local.register_subscriber", "plugin.PluginContext.register_subscriber")


def unheard_emitter(program: Program) -> ast.AST | None:
    """The first place that emits, if the whole program was followed and nothing in it listens."""
    if _places(program, (*_EXPORTERS, *_LISTENERS)) or program.lost or program.unread:
        return None
    emitters = (
        step.node
        for name, step in program.references.calls
        if name.removeprefix("nemo_relay.") in EMITTERS or name.startswith("nemo_relay.integrations.")
    )
    return next((node for node in emitters if not program.is_test(node)), None)


def skipped_telemetry(judge: Judge) -> Iterator[Finding]:
    """Guards that keep a release from all of either spare the program a crash, and cost it its telemetry."""
    for names, what in ((_EXPORTERS, "starts to export"), (EMITTERS, "emits events")):
        places = _places(judge.program, names)
        if places and all(judge.runs(place) is Answer.NO or judge.fails_quietly(place) for place in places):
            path, line = judge.program.code.place(places[0])
            message = f"its guards make the release skip each place where the project {what}"
            yield error("no-exporter", message, path=path, line=line, hint="add a branch for that release")


def _places(program: Program, names: Collection[str]) -> list[ast.AST]:
    references = (*program.references.calls, *program.references.handed_on)
    return [
        step.node for name, step in references if name.partition(".")[2] in names and not program.is_test(step.node)
    ]
