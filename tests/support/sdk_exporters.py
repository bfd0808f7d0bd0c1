"""Programs that open exporters of opentelemetry-sdk. The first argument names one."""

import asyncio
import json
import sys
import threading

from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import relay_compat
from relay_compat import open_exporter, tools
from relay_compat.config import Endpoint

PROJECTIONS = ("full", "openinference", "gen_ai")


class Scripted(SpanExporter):
    def __init__(self, export=lambda: SpanExportResult.SUCCESS):
        self._export, self.names, self.threads, self.calls = export, [], set(), []

    def export(self, spans):
        self.threads.add(threading.get_ident())
        result = self._export()
        self.names += [span.name for span in spans]
        return result

    def force_flush(self, timeout_millis=0):
        self.calls.append("force_flush")

    def shutdown(self):
        self.calls.append("shutdown")


async def turn():
    async def model(request):
        message = {"role": "assistant", "content": "CANARY reply"}
        usage = {"prompt_tokens": 6, "completion_tokens": 2, "total_tokens": 8}
        return {"model": "m", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}

    codec, content = codecs.OpenAIChatCodec(), {"model": "m", "messages": [{"role": "user", "content": "CANARY"}]}
    with scope.scope("agent", ScopeType.Agent):
        for number in range(130):
            scope.event("mark", data={"number": number})
        await llm.execute("chat", LLMRequest({}, content), model, model_name="m", codec=codec, response_codec=codec)
        await asyncio.gather(tools.execute("fails", {"a": "CANARY"}, lambda _: 1 / 0), return_exceptions=True)


def described(span):
    return {
        "name": span.name,
        "ids": [span.context.trace_id, span.context.span_id, span.parent.span_id if span.parent else 0],
        "times": [span.start_time, span.end_time],
        "kind": f"SPAN_KIND_{span.kind.name}",
        "status": [f"STATUS_CODE_{span.status.status_code.name}", span.status.description or ""],
        "attributes": dict(span.attributes),
        "events": [[event.name, event.timestamp, dict(event.attributes)] for event in span.events],
        "dropped": [span.dropped_attributes, span.dropped_events],
        "resource": dict(span.resource.attributes),
        "scope": span.instrumentation_scope.name,
    }


def outcome(exporter):
    [status] = exporter.status()
    said = [finding.message for finding in exporter.report.findings if finding.severity != "info"]
    return {"delivery": exporter.report.delivery, "counts": [status.sent, status.lost], "said": said}


def beside_endpoints(*urls):
    memories = {projection: InMemorySpanExporter() for projection in PROJECTIONS}
    opened = [open_exporter(memory, projection=projection) for projection, memory in memories.items()]
    opened += [open_exporter(Endpoint(type=kind, endpoint=url)) for kind, url in zip(PROJECTIONS, urls, strict=True)]
    opened += [open_exporter(memories.setdefault("declined", InMemorySpanExporter()), capture_content=False)]
    asyncio.run(turn())
    deliveries = {exporter.close(60).delivery for exporter in opened}
    spans = {name: [*map(described, memory.get_finished_spans())] for name, memory in memories.items()}
    return {"spans": spans, "deliveries": [*deliveries], "target": opened[0].status()[0].target}


def with_faults():
    exporters = {
        "healthy": Scripted(),
        "fails": Scripted(lambda: SpanExportResult.FAILURE),
        "raises": Scripted(lambda: int("CANARY")),
        "exits": Scripted(sys.exit),
        "says nothing": Scripted(lambda: None),
        "hangs": Scripted(threading.Event().wait),
    }
    opened = {name: open_exporter(exporter) for name, exporter in exporters.items()}
    for name in ("first", "second"):
        with scope.scope(name, ScopeType.Agent):
            pass
        opened["exits"].flush(60)
    for name, exporter in opened.items():
        exporter.close(2 if name == "hangs" else 60)
    healthy = exporters["healthy"]
    return {name: outcome(exporter) for name, exporter in opened.items()} | {
        "names": healthy.names,
        "calls": sorted({*healthy.calls}),
        "on_our_thread": threading.get_ident() in healthy.threads,
    }


def burst():
    slow = Scripted(lambda: threading.Event().wait(0.05) or SpanExportResult.SUCCESS)
    with open_exporter(slow) as exporter:
        for number in range(20_000):
            with scope.scope(str(number), ScopeType.Function):
                pass
        exporter.close(100)
    return outcome(exporter) | {"distinct": len({*slow.names})}


def under_verify():
    memory, other = InMemorySpanExporter(), Scripted()
    with open_exporter(memory), open_exporter(other), scope.scope("agent", ScopeType.Agent):
        pass
    assert (len(memory.get_finished_spans()), other.names) == (1, [])


def refusals():
    attempts = {
        "a class": lambda: open_exporter(InMemorySpanExporter),
        "no projection": lambda: open_exporter(InMemorySpanExporter(), projection="atof"),
        "not an exporter's": lambda: open_exporter({"type": "file"}, projection="gen_ai"),
    }
    fields = {}
    for name, attempt in attempts.items():
        try:
            attempt()
        except relay_compat.ConfigError as problem:
            fields[name] = [finding.field for finding in problem.findings]
    return fields


if __name__ == "__main__":
    print("ANSWER", json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
