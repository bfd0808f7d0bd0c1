"""The step between 0.10 and 0.11."""

import inspect
from typing import Any

from adapters_v09.api import codecs
from relay_compat._runtime.callbacks import as_json
from relay_compat._runtime.calls import Callback
from relay_compat._surface.api import Api
from relay_compat._surface.awaitables import TranslatedStream, then
from relay_compat._surface.refusals import warn_once
from relay_compat._surface.steps import Steps
from relay_compat._surface.wrapping import like


def _with_finalizer_failing(below: Api, name: str, *, loudly: bool) -> Callback:
    """Either way Relay gets no error from the finalizer. Loudly, the stream raises it in place of ending."""
    stream_execute, signature = below[name], inspect.signature(below[name])

    def execute(*arguments: Any, **options: Any) -> Any:
        call = signature.bind(*arguments, **options)
        finalizer, codec = call.arguments["finalizer"], call.arguments.get("response_json_codec")
        errors: list[Exception] = []

        def finalize() -> Any:
            try:
                return as_json(below[""], codec.to_json(finalizer()) if codec else finalizer())
            except Exception as error:
                errors.append(error)
                if not loudly:
                    warn_once(f"a stream's finalizer raised {type(error).__name__}; its span has no response")
                return None

        def at_the_end(error: Exception) -> Exception:
            return errors.pop() if errors and isinstance(error, StopAsyncIteration) else error

        call.arguments["finalizer"] = finalize
        if codec:
            call.arguments["response_json_codec"] = below["typed.JsonPassthrough"]()
        opening = stream_execute(*call.args, **call.kwargs)
        return then(opening, lambda stream: TranslatedStream(stream, at_the_end)) if loudly else opening

    return like(stream_execute, execute)


STEPS = Steps(
    up={
        "allowed_types": codecs.rebuilding_what_it_encoded,
        "null_fields": lambda below, name: codecs.dataclass_codec(below[name], keeps_nulls=False),
        "finalizer_errors": lambda below, name: _with_finalizer_failing(below, name, loudly=False),
        "deprecated_diagnostics": lambda below, name: below[name.replace("OpenTelemetry", "Exporter")],
    },
    down={
        "allowed_types": codecs.rebuilding_allowed_types,
        "null_fields": lambda below, name: codecs.dataclass_codec(below[name], keeps_nulls=True),
        "finalizer_errors": lambda below, name: _with_finalizer_failing(below, name, loudly=True),
        # Before 0.9 there is nothing to allow. 0.9 and 0.10 refuse plain HTTP themselves, and say so.
        "always_allowed": lambda _below, _name: property(lambda _: False, lambda _, _value: None),
        "renamed_diagnostics": lambda below, name: below[name.replace("Exporter", "OpenTelemetry")],
    },
)
