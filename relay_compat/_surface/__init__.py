"""One line's Python API on the installed Relay: `written_for`, and what stands behind the stand-in modules.

- `api` builds a line's names from the installed ones, across the rows of the adapters' tables.
- `readers` tells which line the code that reads a name was written for.
- `modules`, `members` and `submodules` make Relay's own objects answer accordingly.
- `host` is the program's own start, by way of `activate`.
- `launch` and `children` carry all this into the interpreters below `run`.
"""
