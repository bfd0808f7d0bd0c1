"""OCI Generative AI's calls, read by the codec that Relay has for them from 0.8."""

from relay_compat._registry import installed
from relay_compat._sender.projection.decoding import Reply, Request, decode_reply, decode_request
from relay_compat._sender.projection.values import Json, table

_CODEC = "OCIGenAIChatCodec"


def read_request(decoded: Request | None, content: Json) -> Request | None:
    """Its bare form has `messages`, and so has been taken for OpenAI's."""
    fits = "apiFormat" in content or "chatRequest" in content
    return decode_request(_CODEC, content) if fits and installed().since("0.8") else None


def read_reply(decoded: Reply | None, body: Json) -> Reply | None:
    fits = "apiFormat" in body or "apiFormat" in table(body.get("chatResponse"))
    return decode_reply(_CODEC, body) if fits and installed().since("0.8") else None
