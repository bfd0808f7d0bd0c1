"""Tells YAML, and YAML that may hold a document, without parsing it."""

import re

KINDS = ("observability", "pii_redaction", "pricing", "adaptive", "nemo_guardrails", "resource_metrics")
_FIRST_LINE = re.compile(r"(?m)^[ \t]*+[^#\s].*")
_OPENS_YAML = re.compile(r"""\s*(?:---|%YAML|- |\{[{%]|["']?[\w./<-]++["']?[ \t]*:(?:\s|$))""")
# Each begins with plain text, which is found much faster than a choice is.
_KEY_END = rb"""["']?[ \t]*:(?:\s|$)"""
_SIGNS = tuple(
    re.compile(sign)
    for sign in (
        rb"""kind[\\"' \t]*+[=:][\\"' \t]*+(?:%b)(?![\w-])""" % "|".join(KINDS).encode(),
        rb"plugins\.toml" + _KEY_END,
        rb"at[oi]f" + _KEY_END,
    )
)
# Many a chart has a section by these names, so they count only beside some other sign.
_OTLP_SECTION = re.compile(rb"open(?:telemetry|inference)" + _KEY_END)
_OF_RELAY = re.compile(
    rb"""version["']?: +\d(?![\w.])|type["']?: +["']?(?:full|openinference|gen_ai)|(?i:nemo.?relay)"""
)


def opens_as_yaml(text: str) -> bool:
    """For text that has no name. Neither TOML nor JSON can begin so."""
    first = _FIRST_LINE.search(text)
    return bool(first and _OPENS_YAML.match(first[0]))


def may_hold_document(data: bytes) -> bool:
    data = data.replace(b"\0", b"")  # so that a file saved as UTF-16 is reported
    return any(sign.search(data) for sign in _SIGNS) or bool(_OTLP_SECTION.search(data) and _OF_RELAY.search(data))
