"""Reports the keys that no release knows, as the document's policy asks. They are kept."""

from collections.abc import Iterable
from typing import get_args

from relay_compat._convert.draft import Draft
from relay_compat._document import envelope
from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.hub import Behaviour, Config, Policy
from relay_compat._document.table import Table
from relay_compat._findings import Severity
from relay_compat._text import nearest

_SEVERITIES: dict[str, Severity] = {"warn": "warning", "error": "error"}
_OUTER_KEYS = ("version", "components", "policy", "plugins", "diagnostics")
_COMPONENT_KEYS = ("kind", "enabled", "config")
_REFUSED = {
    "capture_content": "works only on a trace endpoint; logs, metrics and files can't be filtered",
    "semantic_selector": "is refused by Relay; an endpoint's `type` decides what it carries",
}


def check_unknown_keys(draft: Draft) -> None:
    config = draft.config
    outer_policy = config._document.get("policy", {})
    for key in Policy.model_fields.keys() & outer_policy.keys():
        if outer_policy[key] not in get_args(Behaviour):
            draft.reject_value(config, f"policy.{key}", "should be 'ignore', 'warn' or 'error'")
            return
    behaviour = outer_policy.get("unknown_field", "warn")
    if behaviour == "warn" and config.policy:  # the outer policy wins, unless it is the default
        behaviour = config.policy.unknown_field

    def report(table: Table, prefix: str, keys: Iterable[str], known: Iterable[str]) -> None:
        for key in keys:
            if key not in known and behaviour in _SEVERITIES:
                near = nearest(key, known)
                hint = f"did you mean `{near}`?" if near else None
                if not isinstance(table, Config) or key not in Config.model_fields:
                    message = "is not a setting that Relay knows"
                else:
                    message, hint = "is ignored here", "move it under [components.config]"
                draft.note(_SEVERITIES[behaviour], "unknown-field", table, prefix + key[:80], message, hint)

    report(config, "", config._document, _OUTER_KEYS)
    report(config, "components.", envelope.component(config._document) or (), _COMPONENT_KEYS)
    exporting = [destination.table for destination in enabled_destinations(config) if destination.has_entry]
    for table in config.tables():
        keys = dict(table.unknown)
        if keys.get("enabled") is False and any(table is each for each in exporting):
            del keys["enabled"]
            hint = "remove the entry, or disable its whole section"
            draft.note("error", "ignored-switch", table, "enabled", "Relay ignores this, and would still export", hint)
        for key, message in _REFUSED.items():
            if keys.pop(key, None) is not None:
                draft.reject_value(table, key, message)
        for key in [*filter(_is_nearly_content_switch, keys)]:  # whatever the policy says
            del keys[key]
            message, hint = "is not a setting, so content would be sent", "did you mean `capture_content`?"
            draft.note("error", "unknown-field", table, key[:80], message, hint)
        report(table, "", keys, type(table).model_fields)


def _is_nearly_content_switch(key: str) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(key[:80].lower(), ["capture_content"], cutoff=0.85))
