"""The scan's rules, made from the adapters' tables of what each line changed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from relay_compat._changes import Change
from relay_compat._fleet.usage import arguments, callbacks
from relay_compat._fleet.usage.api import CHANGES
from relay_compat._fleet.usage.forms import ACTIVATE, EXPORTER, FORMS, MODELS, Form
from relay_compat._releases import Release

_HINTS = {
    "openinference": EXPORTER,
    "otlp_section": MODELS,
    "typed_endpoints": MODELS,
    "host": ACTIVATE,
    "flush_async": "use relay_compat.subscribers",
    "result_class": "use relay_compat.tools, which takes plain results",
}
# The stand-ins in relay_compat pass these calls on as they are.
_PASSED_ON = ("unawaited-guardrail", "awaited-guardrail", "intercept-signature")


class Rule(NamedTuple):
    change: Change
    form: Form

    def breaks(self, release: Release) -> bool:
        return self.form.side == ("before" if release.since(self.change.since) else "from")

    def is_bridged(self, written_for: Release) -> bool:
        """Whether `written_for` carries code of that release across the change."""
        return (self.change.down if written_for.since(self.change.since) else self.change.up) in ("adapted", "dropped")


def _forms(change: Change) -> Iterator[Form]:
    if change.sort == "added":
        hint = _HINTS.get(change.key, "upgrade nemo-relay")
        yield Form("from", None, "api-too-new", "does not exist before Relay {since}", hint)
    elif change.sort == "removed":
        hint = _HINTS.get(change.key, f"it served for {change.summary}")
        yield Form("before", None, "api-removed", "is gone from Relay {since} on", hint)
    elif change.sort == "parameters":
        for name in change.parameters:
            problem = f"takes no {name} before Relay {{since}}"
            yield Form("from", partial(arguments.has, None, [name]), "api-too-new", problem, raises="TypeError")
        if change.position is not None:
            yield Form("same", partial(arguments.has, change.position, []))
    elif change.key in FORMS:
        yield from FORMS[change.key]
    elif change.arguments:
        hint = "write the callback for the release; a wrong one fails on the first call"
        before, after = change.arguments
        problem = f"calls its callback with {after} arguments from Relay {{since}} on"
        yield Form("before", partial(callbacks.cannot_take, after), "intercept-signature", problem, hint)
        problem = f"calls its callback with {before} arguments before Relay {{since}}"
        yield Form("from", partial(callbacks.cannot_take, before), "intercept-signature", problem, hint)
    else:
        yield Form("same", None)


RULES: dict[str, list[Rule]] = defaultdict(list)  # by full name
for _change in CHANGES:
    for _form in _forms(_change):
        for _name in filter(re.compile(_form.only).search, _change.names):
            RULES[f"nemo_relay.{_name}"].append(Rule(_change, _form))
            if _form.code in _PASSED_ON:
                RULES[f"relay_compat.{_name}"].append(Rule(_change, _form))
