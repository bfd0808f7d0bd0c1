"""A line's Python API on the installed Relay: `written_for`, and what stands behind the stand-in modules.

- `declaring` is `written_for` itself, and `callers` tells which line the code that reads a name was written for.
- `api` builds a line's names from the installed ones, across the rows of the adapters' tables, with `steps`.
- `modules` makes Relay's own modules and classes answer each caller accordingly, and `versions` its metadata.
- `host` is the program's own start and stop of Relay.
"""
