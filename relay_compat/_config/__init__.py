"""Documents: the hub, reading into it, and writing from it for a release. Nothing here needs Relay."""
