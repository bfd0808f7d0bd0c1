"""A file as commands read it: its text, the documents in it, and the reason for each that couldn't be read."""

import codecs
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from relay_compat import _files
from relay_compat._document.blocks import Block, Contents, Sign
from relay_compat._document.models import Config
from relay_compat._document.reading import from_data
from relay_compat._editing.syntax import JSON, TOML
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._files import opens_as_yaml
from relay_compat._findings import Finding, error, has_errors

STDIN = "-"


@dataclass(eq=False)
class Document:
    block: Block
    config: Config

    @property
    def path(self) -> str:
        return self.block.path

    @property
    def place(self) -> str:
        return self.block.place

    def located(self, finding: Finding) -> Finding:
        return self.block.located(finding)


@dataclass(eq=False)
class File:
    path: str
    least_sign: Sign = Sign.ALONE  # a table in YAML with a weaker one is unchecked
    content: bytes = b""
    text: str = ""
    is_yaml: bool = False
    is_json: bool = False
    documents: list[Document] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    lent: list[Any] = field(default_factory=list)  # as in `Contents`
    is_unreadable: bool = False

    def encode(self, text: str) -> bytes:
        return text.encode("utf-8-sig" if self.content.startswith(codecs.BOM_UTF8) else "utf-8")

    def contents(self, text: str) -> Contents:
        """What it would hold if it had that text."""
        if self.is_yaml:
            from relay_compat._document.yaml_search import search

            return search(text, self.path, self.least_sign)
        block = Block(self.path, text, JSON if self.is_json else TOML, slice(0, len(text)))
        block.data = block.syntax.load(text, self.path)
        return Contents([block], [], [])


def read_file(path: str, load: Callable[[Any, str], Config] = from_data, least_sign: Sign = Sign.ALONE) -> File:
    """It raises nothing, since one bad file or document doesn't keep the others from being read."""
    file = File("<stdin>" if path == STDIN else path, least_sign)
    fill = _fill_from_stdin if path == STDIN else _fill_from_disk
    try:
        fill(file)
        blocks, file.findings, file.lent = file.contents(file.text)
    except UnreadableError as problem:
        blocks, file.findings = [], list(problem.findings)
    file.is_unreadable = has_errors(file.findings)
    for block in blocks:
        try:
            file.documents.append(Document(block, load(block.data, file.path)))
        except ConfigError as problem:
            file.findings += map(block.located, problem.findings)
            file.is_unreadable |= isinstance(problem, UnreadableError)
    return file


def require_a_document(named: Sequence[File]) -> None:
    """Among other files, one with no document or with a template is passed over. Alone, it must not pass."""
    is_all_in_vain = not any(file.documents or has_errors(file.findings) for file in named)
    for file in named:
        if is_all_in_vain:
            file.findings = [
                replace(each, severity="error") for each in file.findings or [_files.no_document(file.path)]
            ]
            file.is_unreadable = True
        elif not (file.documents or file.findings):
            file.findings = [replace(_files.no_document(file.path), severity="info", hint=None)]


def _fill_from_disk(file: File) -> None:
    file.is_yaml, file.is_json = _files.is_yaml(file.path), Path(file.path).suffix.lower() == ".json"
    file.content = _files.read_bytes(file.path, _files.YAML_LIMIT if file.is_yaml else _files.DOCUMENT_LIMIT)
    file.text = _files.decode(file.content, file.path)


def _fill_from_stdin(file: File) -> None:
    if not sys.stdin:
        raise UnreadableError([error("unreadable-file", "is closed", path=file.path)])
    file.content = _files.read_stream(sys.stdin.buffer, file.path, _files.YAML_LIMIT)
    file.text = _files.decode(file.content, file.path)
    file.is_yaml, file.is_json = opens_as_yaml(file.text), file.text.lstrip().startswith("{")
    if not file.content.strip():  # the command before the pipe has failed, most likely
        raise UnreadableError([error("unreadable-file", "is empty", path=file.path)])
    if not file.is_yaml and len(file.content) > _files.DOCUMENT_LIMIT:
        raise _files.too_large(file.path, _files.DOCUMENT_LIMIT)
