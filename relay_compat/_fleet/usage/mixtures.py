"""Finds a file that no release runs, since it uses the API of two."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from relay_compat._findings import Finding, error
from relay_compat._fleet.usage.judging import Judge
from relay_compat._fleet.usage.program import Program
from relay_compat._fleet.usage.uses import Use
from relay_compat._fleet.usage.written_for import WrittenFor
from relay_compat._releases import known_releases


def mixtures(program: Program) -> Iterator[Finding]:
    """In each file, the first two uses that each work on some release, but on none together."""
    by_file: dict[str, list[Use]] = defaultdict(list)
    for use in program.uses:
        if not use.sign.doubt:
            by_file[program.code.place(use.node)[0]].append(use)
    judges: list[Judge] = []
    for uses in by_file.values():
        if {"before", "from"} <= {use.rule.form.side for use in uses}:
            judges = judges or [Judge(program, release, WrittenFor()) for release in known_releases()]
            olds, news = (_by_where_they_work(uses, side, judges) for side in ("before", "from"))
            pairs = (pair for pair in product(olds, news) if pair[0] and pair[1] and pair[0].isdisjoint(pair[1]))
            if pair := next(pairs, None):
                yield _mixture(olds[pair[0]], news[pair[1]], program)


def _by_where_they_work(uses: list[Use], side: str, judges: list[Judge]) -> dict[frozenset[Judge], Use]:
    firsts: dict[frozenset[Judge], Use] = {}
    for use in uses:
        if use.rule.form.side == side:
            firsts.setdefault(frozenset(judge for judge in judges if not _is_error(judge.of_use(use))), use)
    return firsts


def _is_error(finding: Finding | None) -> bool:
    return finding is not None and finding.severity == "error"


def _mixture(old: Use, new: Use, program: Program) -> Finding:
    (path, old_line), (_, new_line) = program.code.place(old.node), program.code.place(new.node)
    message = (
        f"no release runs this file: {old.name.partition('.')[2]} is used as before {old.rule.change.since} "
        f"(line {old_line}), and {new.name.partition('.')[2]} as from {new.rule.change.since} on (line {new_line})"
    )
    return error("mixed-api", message, path=path, line=max(old_line or 0, new_line or 0), hint=old.rule.form.hint)
