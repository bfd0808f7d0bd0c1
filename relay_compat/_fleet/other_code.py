"""Code that uses Relay, and that the scan doesn't read: other languages, notebooks, and scripts with no suffix."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from relay_compat._detect.texts import LOCK_LIMIT
from relay_compat._document.files import read_bytes
from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding
from relay_compat._fleet.doubts import doubt

_NODE = "Node code", rb"""["'`](@[\w-]+/)?nemo-relay-(node|wasm)[\w/.-]*["'`]"""
_PYTHON = rb"(import|from) nemo_relay\b"
_KINDS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), _NODE),
    ".rs": ("Rust code", rb"nemo_relay\w*(::|\s+as\b|;)"),
    ".go": ("Go code", rb'(?i)"[\w./-]*nemo[-_]relay[\w./-]*"'),
    ".ipynb": ("a notebook", _PYTHON),
    **dict.fromkeys(("", ".pyw", ".pyx"), ("Python with no .py suffix", _PYTHON)),
}
_COMMENT_STARTS = (b"//", b"#", b"*", b"/*")


def is_code(name: str) -> bool:
    return name[name.rfind(".") :] in _KINDS or "." not in name


def unread_code(paths: Iterable[str]) -> Iterator[Finding]:
    for path in paths:
        kind, pattern = _KINDS[PurePath(path).suffix]
        try:
            data = read_bytes(path, LOCK_LIMIT)
        except UnreadableError as problem:
            if PurePath(path).suffix:
                yield doubt(f"may use Relay: it {problem.findings[0].message}", path)
            continue
        is_program = bool(PurePath(path).suffix) or data.startswith(b"#!")
        if is_program and b"elay" in data and (line := _first_line_with(pattern, data)):
            yield doubt(f"uses Relay from {kind}, which the scan doesn't read", path, line)


def _first_line_with(pattern: bytes, data: bytes) -> int | None:
    lines = enumerate(data.split(b"\n"), 1)
    found = (
        number for number, line in lines if re.search(pattern, line) and not line.lstrip().startswith(_COMMENT_STARTS)
    )
    return next(found, None)
