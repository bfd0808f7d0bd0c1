"""Config version 4, with logs and metrics, and no project file."""

from relay_compat._convert import typed
from relay_compat._convert.confinement import confine
from relay_compat._convert.dialect import Dialect

DIALECT = Dialect(
    scopes=("user", "system"),
    adds_to=typed.adds_to_signals_too,
    steps=(*typed.STEPS, confine),
    confines_files_from="0.8.1",
)
