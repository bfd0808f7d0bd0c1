"""A document with the text that it came from."""

import codecs
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relay_compat._document import envelope, files
from relay_compat._document.hub import Config
from relay_compat._document.reading import MAX_BYTES, from_data

STDIN = "-"


@dataclass(eq=False)
class Document:
    path: str
    content: bytes
    text: str
    is_json: bool
    config: Config

    @property
    def whole(self) -> envelope.Document:
        return self.config._document

    def encode(self, text: str) -> bytes:
        return text.encode("utf-8-sig" if self.content.startswith(codecs.BOM_UTF8) else "utf-8")


def read(path: str) -> Document:
    name = shown(path)
    content = (
        files.read_stream(sys.stdin.buffer, name, MAX_BYTES) if path == STDIN else files.read_bytes(path, MAX_BYTES)
    )
    text = files.decode(content, name)
    is_json = text.lstrip().startswith("{") if path == STDIN else Path(path).suffix.lower() == ".json"
    return Document(name, content, text, is_json, from_data(parse_data(text, name, is_json), name))


def parse_data(text: str, name: str, is_json: bool) -> Any:
    return (files.parse_json if is_json else files.parse_toml)(text, name)


def shown(path: str) -> str:
    return "<stdin>" if path == STDIN else path
