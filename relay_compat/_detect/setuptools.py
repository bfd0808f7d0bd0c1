"""setup.cfg and setup.py."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.requirements import requirement
from relay_compat._detect.texts import MANIFEST_LIMIT, parse_python
from relay_compat._document.files import read_bytes, read_text

_SETUP_CFG_KEY = re.compile(r"^([\w.-]+)\s*[=:](?!=)")


def setup_cfg(path: Path) -> Iterator[Evidence]:
    """Read by line, since configparser doesn't tell where a value stands."""
    section = key = ""
    for number, line in enumerate(read_text(path, MANIFEST_LIMIT).splitlines(), 1):
        if line.startswith("["):
            section, key = line.strip("[] "), ""
        elif start := _SETUP_CFG_KEY.match(line):
            key, line = start[1], line[start.end() :]
        is_extra = section == "options.extras_require"
        if is_extra or (section, key) == ("options", "install_requires"):
            item = Evidence("manifest", str(path), number).when(is_extra and f"extra {key}")
            yield from requirement(line.partition("#")[0], item)


def setup_py(path: Path) -> Iterator[Evidence]:
    """The strings that `install_requires` and `extras_require` hold, directly or through one variable."""
    source = read_bytes(path, MANIFEST_LIMIT)
    nodes = list(ast.walk(parse_python(source, str(path)))) if b"relay" in source.lower() else []
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for keyword in nodes:
        if isinstance(keyword, ast.keyword) and keyword.arg in ("install_requires", "extras_require"):
            names = {node.id for node in ast.walk(keyword) if isinstance(node, ast.Name)}
            values = [keyword.value, *(variables[name] for name in sorted(names & variables.keys()))]
            for node in (
                node for value in values for node in ast.walk(value) if isinstance(node, ast.List | ast.Tuple)
            ):
                for entry in node.elts:
                    if isinstance(entry, ast.Constant):
                        item = Evidence("manifest", str(path), entry.lineno)
                        yield from requirement(str(entry.value), item.when(keyword.arg == "extras_require" and "extra"))
