"""conda's environment.yml: its own packages, and its list for pip."""

import re
from collections.abc import Iterator
from pathlib import Path

from relay_compat._detect.evidence import PYTHON_PACKAGES, Clue, Evidence, canonical
from relay_compat._detect.ranges import conda
from relay_compat._detect.requirements import requirement_lines
from relay_compat._detect.texts import MANIFEST_LIMIT, parse_yaml
from relay_compat._document.files import decode, read_bytes

# Other tools have files of these names too, and most environments need no parsing.
_MAY_NAME_RELAY = re.compile(rb"(?i)nemo.relay|relay.compat|[\s\"'\[]-(?:[rc]|-requirement|-constraint)\b")
_SPEC = re.compile(r"(?:\S*::)?(?P<name>[\w.-]++)\s*(?P<rest>.*)")
_IN_BRACKETS = re.compile(r"""\[.*?version=(?:["']([^"']*)|([^],]*)).*""")
_BUILD = re.compile(r"(?<=[\w*])(?:=|\s+)[\w*].*")


def environment_yml(path: Path) -> Iterator[Clue]:
    data = read_bytes(path, MANIFEST_LIMIT)
    if b"dependencies" not in data or not _MAY_NAME_RELAY.search(data):
        return
    root = parse_yaml(decode(data, str(path)), str(path))
    for entry in root.get("dependencies").entries:
        spec = _SPEC.fullmatch((entry.text or "").strip())
        if spec and canonical(spec["name"]) in PYTHON_PACKAGES:
            version = _BUILD.sub("", _IN_BRACKETS.sub(r"\1\2", spec["rest"][:500]))
            yield Evidence("manifest", str(path), entry.line, canonical(spec["name"])).within(version, conda)
        for_pip = [(line.line, line.text or "") for line in entry.get("pip").entries]
        yield from requirement_lines(path, for_pip, "manifest")
