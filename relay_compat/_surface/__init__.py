"""One line's Python API on the installed Relay: `written_for`, and what stands behind the stand-in modules.

api         builds a line's names from the installed ones, across the rows of the adapters' tables
readers     tells which line the code that reads a name was written for
modules     makes Relay's own modules and classes answer accordingly
host/       the program's own start, by way of `activate`
"""
