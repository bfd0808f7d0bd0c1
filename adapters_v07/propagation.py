"""The contexts that the program takes over from other processes. Before 0.9, its events don't name their roots."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from typing import Any

from relay_compat._runtime import hooks

_MOST_KEPT = 4096


@cache
def remote_roots() -> Mapping[str, str]:
    """Starts noting the root of each such context, by its parent."""
    roots: OrderedDict[str, str] = OrderedDict()

    def noting(create: hooks.Function, context: Any) -> Any:
        stack = create(context)
        if context.root_uuid:
            roots[context.parent_uuid] = context.root_uuid
            if len(roots) > _MOST_KEPT:
                roots.popitem(last=False)
        return stack

    hooks.wrap(hooks.Layer.ADAPTER, {"create_scope_stack_from_propagation": noting})
    return roots
