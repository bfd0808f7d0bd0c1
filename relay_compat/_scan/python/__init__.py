"""Follows names and values through a project's Python without running it. Nothing here knows of Relay."""
