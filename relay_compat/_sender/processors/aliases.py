"""`attribute_mappings`, applied last: an alias then copies only what is sent anyway, and as it is sent."""

from collections.abc import Sequence
from typing import Any

from relay_compat._document.hub import AttributeMapping
from relay_compat._sender.processors.editing import Editable, spans_in


def add_aliases(mappings: Sequence[AttributeMapping], request: Any) -> None:
    for span in spans_in(request):
        marks = (event for event in span.events if event.name != "exception")
        for holder in (span, *marks):
            own = Editable(holder)
            for mapping in mappings:
                if mapping.key in own and mapping.alias not in own:
                    holder.attributes.add(key=mapping.alias, value=own.encoded(mapping.key))
