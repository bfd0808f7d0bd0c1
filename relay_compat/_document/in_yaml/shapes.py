"""Which tables and strings of a YAML file are Relay's. Helm values are full of look-alikes."""

import re

from relay_compat._document.hub import Config
from relay_compat._document.in_yaml.values import Value
from relay_compat._document.yaml_signs import KINDS
from relay_compat._text import nearest

FILE_KEY = re.compile(r"(?s)(.*[./_-])?plugins\.toml")
_OWN_SECTIONS = {"atof", "atif"}
_PROJECTIONS = {"full", "openinference", "gen_ai"}
_SECTIONS = {*_OWN_SECTIONS, "opentelemetry", "openinference"}
_SETTINGS = {"version", *_SECTIONS, *Config.model_fields}

_RELAYS_PLACE = re.compile(r"nemo.?relay$|relay.?(?:observability|plugins|config|settings)$", re.I)
_CIPHERTEXT = re.compile(r"ENC\[|[\w+/=]{64}")
_ANY_WORD = re.compile("|".join(("components", r"plugins\.dynamic", *_SECTIONS)))
_NAMES_A_KIND = re.compile(rf"""kind["']?\s*+[=:]\s*+["'](?:{"|".join(KINDS)})["']""")
_OPENS_A_DOCUMENT = re.compile(r"""(?:\s|#.*)*+(?:\[[\["\w]|\{\s*"|[\w."]+ +=|version=)""")
_OPENS_A_SECTION = re.compile(rf"(?m)^[ \t]*+\[\[?(?:components\.config\.)?(?:{'|'.join(_OWN_SECTIONS)})[].]")


def is_document(table: Value, is_expected: bool) -> bool:
    """A whole one, a lone component or only the settings. One `is_expected` at the top, or under Relay's name."""
    fields = table.fields
    if "components" in fields:
        return any(map(_is_component, fields["components"].entries))
    if _is_component(table):
        return "config" in fields
    if not _sections(table) or len(fields.keys() - _SETTINGS) >= len(fields.keys() & _SETTINGS):
        return False
    is_numbered = str(table.get("version").text).isdigit()
    return is_expected or is_numbered or has_own_sections(table)


def is_relays_place(parent: str, key: str) -> bool:
    """Such as `nemoRelay`, or `relay.observability`."""
    return bool(_RELAYS_PLACE.search(f"{parent[-40:]}.{key[-40:]}"))


def has_own_sections(table: Value) -> bool:
    """Those that no other tool has."""
    otlp = table.get("opentelemetry")
    endpoints = (*otlp.get("endpoints").entries, *otlp.get("traces").entries)
    has_projections = any(endpoint.get("type").text in _PROJECTIONS for endpoint in endpoints)
    return has_projections or not _OWN_SECTIONS.isdisjoint(_sections(table))


def is_document_text(key: str, text: str) -> bool:
    """Told without parsing, so that a broken one is found too. Other tools have a plugins.toml of their own."""
    if FILE_KEY.fullmatch(key):
        return bool(_ANY_WORD.search(text))
    return bool(_OPENS_A_DOCUMENT.match(text) and (_NAMES_A_KIND.search(text) or _OPENS_A_SECTION.search(text)))


def is_encrypted(text: str) -> bool:
    """By SOPS, or as a SealedSecret is."""
    return bool(_CIPHERTEXT.match(text))


def names_a_kind(text: str) -> bool:
    return bool(_NAMES_A_KIND.search(text))


def _is_component(table: Value) -> bool:
    """A mistyped kind counts above Relay's settings, which would otherwise pass as a document of their own."""
    kind = table.get("kind").text or ""
    return kind in KINDS or bool(_sections(table.get("config")) and nearest(kind, ["observability"]))


def _sections(table: Value) -> list[str]:
    return [name for name in _SECTIONS if table.get(name).is_table]
