"""What a document is prepared under: the caller's options, and the machine around it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from relay_compat._findings import Severity

if TYPE_CHECKING:  # `written_for` needs the options, and must not load pydantic for them
    from relay_compat._plan.dialect import Scope


class Options(NamedTuple):
    """The keywords of `activate`, which describes them. `written_for` takes them too, and the commands have flags."""

    allow_loss: bool = False
    required: bool = True
    close_timeout: float = 10
    handle_sigterm: bool = True
    env_exporters: bool | None = None
    strip_credentials: bool = True
    expand_variables: bool = False
    reliable: bool = True
    spool: bool | str | os.PathLike[str] = True
    spans_as: str | None = None
    join_traces: bool = False
    written_for: str | None = None  # no keyword: the line of a program that starts Relay itself
    declared_line: str | None = None  # no keyword: the line that the program was given, whoever starts Relay
    served_path: str | None = None  # no keyword: `run`'s document, where it runs beside the program's own
    served_layers: int = 0  # no keyword: how many of the strongest layers are `run`'s, not the program's own
    is_stand_in: bool = False  # no keyword: for a manual exporter of Relay's, whose resource stays as it is


DEFAULT_OPTIONS = Options()
KEYWORDS = Options._fields[: Options._fields.index("written_for")]
# The variables that hide content. `content` reads them.
GEN_AI_VARIABLE, HIDE_PREFIX = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OPENINFERENCE_HIDE_"


@dataclass(eq=False, repr=False)
class Surroundings:
    """With no `environ` this machine plays no part; with no `folder`, its files don't."""

    environ: Mapping[str, str] | None = None
    folder: Path | None = None
    missing: Severity = "warning"  # for a variable or file that may well be there at run time
    scopes: "tuple[Scope, ...]" = ("system", "project", "user")  # the discovered files that count
    is_host: bool = False  # this process is the one that starts Relay, so the kinds that it has registered are all
