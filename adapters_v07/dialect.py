"""Config version 3: typed endpoints, and layers that add to each other's lists."""

from relay_compat._convert import typed
from relay_compat._convert.dialect import Dialect

DIALECT = Dialect(scopes=("user", "project", "system"), adds_to=typed.adds_to, steps=typed.STEPS)
