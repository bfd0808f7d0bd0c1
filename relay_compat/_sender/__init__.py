"""The one way out for whatever Relay doesn't send itself. Each destination has a pipeline of its own:

    Relay's subscriber ─▶ receiver ─┬─▶ sampling, processors ─▶ outbox ─▶ transport
    Relay's events ─▶ projection ───┘

Nothing here calls Relay; `_runtime.sending` connects the two.
"""
