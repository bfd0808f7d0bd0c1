"""The tables of docs/written-for.md are those of the adapters. To rewrite them, run this file."""

import re
from collections import defaultdict
from pathlib import Path

from relay_compat._changes import changes
from relay_compat._releases import LINES

PAGE = Path(__file__).parents[2] / "docs" / "written-for.md"
ROWS = [row for line in list(LINES.values())[1:] for row in changes(line)]


def table(*rows):
    header, *body = (f"| {' | '.join(cells)} |\n" for cells in rows)
    return "".join([header, "|" + "---|" * len(rows[0]) + "\n", *body])


def features(handling):
    by_release = defaultdict(dict)
    for row in ROWS:
        if row.sort == "removed" and row.up == handling:
            by_release[f"from {row.since}"][row.summary] = None
        elif row.sort in ("added", "parameters") and row.down == handling:
            by_release[f"before {row.since}"][row.summary] = None
    return table(("On Relay", "Features"), *((when, "; ".join(listed)) for when, listed in by_release.items()))


def with_current_tables(page):
    behaviours = ((row.since, row.summary, row.up, row.down) for row in ROWS if row.sort == "changed")
    tables = {
        "changed": table(("From", "Change", "Up", "Down"), *behaviours),
        "refused": features("refused"),
        "dropped": features("dropped"),
    }
    return re.sub(r"<!-- (\w+) -->\n(\|.*\n)*", lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}", page)


def test_the_pages_tables_are_the_adapters():
    page = PAGE.read_text()
    assert page.count("<!--") == 3
    assert page == with_current_tables(page)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
