"""The way out for all that goes to a URL, and for span files. Each destination has a pipeline of its own:

    Relay's exporter ─▶ receiver ─┬─▶ sampling, processors ─▶ queue ─▶ export worker ─▶ carrier ─▶ transport
    Relay's events ─▶ projection ─┘                             ↕
                                                              spool

`_runtime.sending` makes Relay's exporters, and connects them and its events to the pipelines.
"""
