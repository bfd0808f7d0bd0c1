"""The part of `verify -- PROGRAM` that runs in each of the program's interpreters, on the standard library alone."""
