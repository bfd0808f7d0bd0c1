"""The contexts that the program takes over from other processes. Before 0.9, its events don't name their roots."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from typing import Any

from relay_compat._registry import installed_relay

_MOST_KEPT = 4096


@cache
def remote_roots() -> Mapping[str, str]:
    """Starts noting the root of each such context, by its parent.

    It is the native call inside `create_scope_stack_from_propagation` that is wrapped, since a program may have
    imported the public name already.
    """
    roots: OrderedDict[str, str] = OrderedDict()
    create = installed_relay()._create_scope_stack_from_propagation

    def noting(context: Any) -> Any:
        stack = create(context)
        if context.root_uuid:
            roots[context.parent_uuid] = context.root_uuid
            if len(roots) > _MOST_KEPT:
                roots.popitem(last=False)
        return stack

    installed_relay()._create_scope_stack_from_propagation = noting
    return roots
