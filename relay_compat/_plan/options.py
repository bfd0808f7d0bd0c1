"""What a document is prepared under: the caller's choices, and the machine around it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

from relay_compat._findings import Severity
from relay_compat._plan.dialect import Scope


class Options(NamedTuple):
    """The keywords of `activate` that change what is sent where."""

    allow_loss: bool = False
    env_exporters: bool = False
    expand_variables: bool = False
    reliable: bool = False
    spans_as: str | None = None


DEFAULT_OPTIONS = Options()


@dataclass(eq=False, repr=False)
class Surroundings:
    """With no `environ` this machine plays no part; with no `folder`, its files don't."""

    environ: Mapping[str, str] | None = None
    folder: Path | None = None
    missing: Severity = "warning"  # for a variable or file that may well be there at run time
    scopes: tuple[Scope, ...] = get_args(Scope)  # the discovered files that count
    is_host: bool = False  # this process is the one that starts Relay, so the kinds that it has registered are all
