"""Typed models for config written in code. They have the shape of config version 4, and run on any release."""

from relay_compat._document.models import (
    Atif,
    Atof,
    AtofFile,
    AtofStream,
    Config,
    Endpoint,
    HttpStorage,
    OpenTelemetry,
    S3Storage,
)
from relay_compat._document.reading import HasToDict, Source

__all__ = [
    "Atif",
    "Atof",
    "AtofFile",
    "AtofStream",
    "Config",
    "Endpoint",
    "HasToDict",
    "HttpStorage",
    "OpenTelemetry",
    "S3Storage",
    "Source",
]
