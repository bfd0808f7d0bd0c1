"""Makes spans of Relay's sanitized events, where the installed release can't make them as they are wanted."""
