"""Gateways such as OpenRouter give a number as `usage.cost`, over which the codecs of 0.6 and 0.7 fail."""

from relay_compat._sender.projection.decoding import Reply, detect_reply
from relay_compat._sender.projection.values import Json, table


def read_reply(decoded: Reply | None, body: Json) -> Reply | None:
    usage = table(body.get("usage"))
    if decoded or "cost" not in usage:
        return None
    readable = {key: value for key, value in usage.items() if key != "cost"}
    if type(usage["cost"]) in (int, float):
        readable.setdefault("cost_usd", usage["cost"])
    return detect_reply({**body, "usage": readable})
