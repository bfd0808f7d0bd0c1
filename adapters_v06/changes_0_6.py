"""What 0.6 changed from 0.5, which `scan` still meets in old code. `written_for` starts at 0.6."""

from relay_compat._changes import changed, removed

CHANGES = (
    removed("AtofEndpointConfig", "the old name of AtofStreamSinkConfig"),
    changed(
        "atof_sinks",
        "observability.AtofConfig",
        "`AtofConfig` takes a list of sinks, not one file and its endpoints.",
        up="left",
        down="left",
    ),
)
