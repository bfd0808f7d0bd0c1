"""TOML, JSON and YAML as a tree that remembers its spelling, so that a table can move while its lines stay as they are.

The round-trip libraries rebuild a table that moves, which costs its place, its spelling or some of its comments.
"""
