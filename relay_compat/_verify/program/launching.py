"""The environment that gives a program one release and verify's hooks, without installing anything in its own."""

import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from relay_compat import _diversion
from relay_compat._errors import ConfigError
from relay_compat._findings import error
from relay_compat._plan.options import Options
from relay_compat._releases import LINES
from relay_compat._verify.inside import importing
from relay_compat._verify.inside.pinning import RELEASE_VARIABLE
from relay_compat._verify.inside.spawning import PATH_VARIABLE, escape
from relay_compat._verify.places import DUMMY, DUMMY_VARIABLE, without_proxy
from relay_compat._written_for import launch

_PACKAGES = {"relay_compat", *(line.adapter for line in LINES.values())}


@dataclass
class Program:
    command: list[str]
    document: str | None
    line: str | None
    packages: dict[str, str]
    options: Options
    timeout: float
    shows_output: bool

    @property
    def is_adapted(self) -> bool:
        return bool(self.line or self.packages)


def check_reach(command: list[str]) -> None:
    if cause := escape(command):
        message = f"the command {cause}, so its Relay would send to the real destinations"
        hint = "name the interpreter and the script yourself, and set any PYTHONPATH before relay-compat"
        raise ConfigError([error("cannot-redirect", message, hint=hint)])


def environment(program: Program, release_folder: Path, scratch: Path) -> dict[str, str]:
    environ = os.environ | without_proxy(os.environ) | {_diversion.VARIABLE: str(scratch), DUMMY_VARIABLE: DUMMY}
    environ[RELEASE_VARIABLE] = str(release_folder)
    environ["PYTHONPATH"] = os.pathsep.join([str(release_folder), str(_only_our_packages(scratch))])
    lent_path = []
    if program.is_adapted or program.document:
        lent_path = [str(Path(entry).absolute()) for entry in sys.path[1:]]  # the first is where verify was started
    environ |= launch.calling_on_import(environ, f"{importing.__name__}:on_import", lent_path=lent_path)
    keywords = {
        name: value for name, value in program.options._asdict().items() if value != Options._field_defaults[name]
    }
    document = str(Path(program.document).absolute()) if program.document else None
    if program.is_adapted:
        options = launch.Launch(document, program.line, program.packages, keywords, str(Path.cwd()))
        environ = options.environment(environ, first=0)
    elif document:
        environ |= launch.calling_on_import(
            environ, f"{importing.__name__}:start_document", source=document, **keywords
        )
    environ[PATH_VARIABLE] = environ["PYTHONPATH"]
    if theirs := os.environ.get("PYTHONPATH"):
        environ["PYTHONPATH"] += os.pathsep + theirs
    return environ


def _only_our_packages(scratch: Path) -> Path:
    """The folder that they are installed in has other packages too, which would hide the program's own."""
    folder = scratch / "packages"
    folder.mkdir()
    for name in _PACKAGES:
        spec = find_spec(name)
        (folder / name).symlink_to(Path(str(spec and spec.origin)).parent)
    return folder
