"""Checks a config against Relay's rules, and fits it to one release. Nothing here needs Relay."""
