"""Puts the new text of each document into its file, and proves that the file then holds the conversions."""

from collections.abc import Iterator, Mapping

from relay_compat._convert.conversion import Conversion
from relay_compat._document import envelope
from relay_compat._document.block import Block
from relay_compat._document.stored import Document, File
from relay_compat._document.syntax.tree import SpellingError
from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding, error, has_errors
from relay_compat._migrate.editing import canonical
from relay_compat._migrate.rewriting import is_unchanged, rewrite

Texts = dict[Document, str]


def rewrite_file(file: File, conversions: Mapping[Document, Conversion]) -> tuple[Texts, list[Finding]]:
    """The new text of each document that needs one, and the findings with their lines. An error leaves no texts."""
    findings = [document.located(each) for document in conversions for each in conversions[document].findings]
    wanted = {document: _wanted(document, conversion) for document, conversion in conversions.items()}
    pending = [document for document in wanted if wanted[document] is not document.config._document]
    if has_errors((*file.findings, *findings)):
        return {}, findings

    texts: Texts = {}
    # A document that is made of YAML aliases may come right once what they stand for has changed.
    for borrows in (False, True):
        turn = [document for document in pending if document.block.borrows == borrows]
        for document in turn:
            try:
                texts[document], remarks = rewrite(document, conversions[document])
            except (SpellingError, UnreadableError):
                return {}, [*findings, _failure(document)]
            findings += map(document.located, remarks)
        if turn:
            pending = _still_wrong(file, texts, wanted)
    return ({}, [*findings, _failure(pending[0])]) if pending else (texts, findings)


def spliced(file: File, texts: Texts) -> str:
    return "".join(_pieces(file, {document.block: text for document, text in texts.items()}))


def _pieces(file: File, texts: Mapping[Block, str]) -> Iterator[str]:
    position = 0
    for block in sorted(texts, key=lambda block: block.span.start):
        yield file.text[position : block.span.start] + block.spell(texts[block])
        position = block.span.stop
    yield file.text[position:]


def _wanted(document: Document, conversion: Conversion) -> envelope.Document:
    old = document.config._document
    return old if is_unchanged(envelope.settings(old), envelope.settings(conversion.document)) else conversion.document


def _still_wrong(file: File, texts: Texts, wanted: Mapping[Document, envelope.Document]) -> list[Document]:
    """Reads the new file afresh. If more has changed than its documents, every new text is in doubt."""
    try:
        blocks, _, lent = file.contents(spliced(file, texts))
    except UnreadableError:
        return list(texts)
    if len(blocks) != len(wanted) or canonical(lent) != canonical(file.lent):
        return list(texts)
    found = (envelope.whole(block.data) for block in blocks)
    return [each for each, data in zip(wanted, found, strict=True) if canonical(data) != canonical(wanted[each])]


def _failure(document: Document) -> Finding:
    hint = "write the observability settings as standard tables, with no YAML anchors, or use relay_compat.convert"
    message = "can't be rewritten faithfully as it is spelled"
    return document.located(error("rewrite-failed", message, path=document.path, hint=hint))
