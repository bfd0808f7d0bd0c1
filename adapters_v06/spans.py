"""0.6 is the oldest line, so it changed nothing inside Relay's outputs; and it has no context propagation."""

from adapters_v06.marks import MarkSpans as MarkSpans

DIFFERENCES = ()
remote_roots = dict
