"""What an interpreter runs as it starts under `run`, `verify` or RELAY_COMPAT_RUN."""
