"""`llm.call_end` with a response codec that fails: 0.6 raises, and later lines only log."""

from types import SimpleNamespace
from typing import Any

from relay_compat._runtime import draining
from relay_compat._runtime.calls import Callback
from relay_compat._surface import refusals


def raising(call_end: Callback, handle: Any, response: Any, **options: Any) -> None:
    """Relay decodes later, and only logs a failure. So the response is tried now, and one that fails is waited for."""
    codec = options.get("response_codec")
    if codec is None or options.get("annotated_response") is not None or not (failure := _failure(codec, response)):
        call_end(handle, response, **options)
        return
    decoded = []  # a sanitizer comes first, and may make it decodable

    def decode_response(sanitized: Any) -> Any:
        decoded.append(codec.decode_response(sanitized))
        return decoded[0]

    call_end(handle, response, **options | {"response_codec": SimpleNamespace(decode_response=decode_response)})
    draining.wait(1)
    if not decoded:
        raise RuntimeError(
            f"internal error: decode_response() failed: {type(failure).__name__}: {failure}"
        ) from failure


def _failure(codec: Any, response: Any) -> Exception | None:
    try:
        codec.decode_response(response)
    except Exception as error:
        return error
    return None


def quiet(call_end: Callback, handle: Any, response: Any, **options: Any) -> None:
    try:
        call_end(handle, response, **options)
    except RuntimeError as error:
        if options.get("response_codec") is None or not str(error).startswith("internal error"):
            raise
        refusals.warn_once("a response codec failed in llm.call_end; the span ended with no annotation")
