"""The hub, and reading a document of any config version into it. Nothing here needs Relay."""
