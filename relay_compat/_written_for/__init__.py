"""A line's Python API on the installed Relay: `written_for`, and what stands behind the stand-in modules."""
