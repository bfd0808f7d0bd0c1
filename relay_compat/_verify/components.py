"""Which of a document's other components the synthetic agent runs under."""

from collections.abc import Iterator, Sequence

from relay_compat._document import envelope
from relay_compat._document.envelope import Document
from relay_compat._findings import Finding, warning
from relay_compat._redaction.policy import Profile, read_policy


def safe_to_start(components: Sequence[Document]) -> list[Document]:
    return [part for part in components if envelope.is_on(part) and _is_safe(part["kind"])]


def not_started(components: Sequence[Document], document: Document) -> list[str]:
    names = [part["kind"] for part in components if envelope.is_on(part) and not _is_safe(part["kind"])]
    if envelope.has_dynamic_plugins(document):
        names.append("plugins.dynamic")
    return names


def warnings_of(names: Sequence[str], path: str | None) -> Iterator[Finding]:
    for name in names:
        cause = f"it needs {envelope.KINDS[name].needs}" if name in envelope.KINDS else "it isn't one of Relay's own"
        hint = "verify your program under the document: verify FILE -- PROGRAM"
        yield warning("component-not-started", f"wasn't started, since {cause}", field=name, path=path, hint=hint)


def redaction_profiles(components: Sequence[Document]) -> list[Profile]:
    policies = (part for part in components if part["kind"] == envelope.REDACTION)
    return [profile for part in policies for profile in read_policy(part.get("config", {})).profiles]


def _is_safe(kind: str) -> bool:
    return kind in envelope.KINDS and envelope.KINDS[kind].is_safe_to_start
