"""The manual exporters of 0.9 to 0.11. From 0.11 they can be given leave for plain HTTP."""

from adapters_v08 import manual as v08
from adapters_v09 import freeing
from relay_compat._registry import installed

MANUAL = v08.MANUAL._replace(takes_allow_insecure=installed().since("0.11"), hold=freeing.hold)
if installed().since("0.11.2"):
    MANUAL = MANUAL._replace(diagnoses=MANUAL.diagnoses | {"atof stream"})
