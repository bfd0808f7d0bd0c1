"""docs/spans.md has the adapters' table of differences."""

from itertools import pairwise
from pathlib import Path

from relay_compat._plan.differences import SPANS, differences
from relay_compat._registry import adapter_of
from relay_compat._releases import LINES, resolve
from relay_compat._spans.edits import edits_of

PAGE = Path(__file__).parents[2] / "docs" / "spans.md"


def cells(row):
    spans = [output for output in row.outputs if output in SPANS]
    outputs = ["spans"] if len(spans) == len(SPANS) else [f"`{output}`" for output in spans]
    outputs += [output for output in row.outputs if output not in SPANS]
    return row.since, ", ".join(outputs), row.what, row.before, row.after, row.remains or ""


def test_the_page_has_every_row():
    rows = [("From", "Output", "What", "Before", "From then on", "Not mended"), ["---"] * 6]
    table = "".join(f"| {' | '.join(row)} |\n" for row in (*rows, *map(cells, differences())))
    assert table in PAGE.read_text(), f"docs/spans.md should hold:\n{table}"


def test_rows_are_in_the_order_of_their_releases_since_a_rewrite_builds_on_earlier_ones():
    for earlier, later in pairwise(differences()):
        assert resolve(later.since if later.since.count(".") == 2 else f"{later.since}.0").since(earlier.since)


def test_a_row_about_spans_or_trajectories_is_closed_or_says_what_remains():
    for row in differences():
        if set(row.outputs) & {*SPANS, "ATIF"}:
            assert edits_of([row]) or row.needs_events or row.remains, row.what


def test_each_edit_belongs_to_a_row():
    for adapter in map(adapter_of, LINES.values()):
        assert adapter.span_edits().keys() <= {row.key for row in adapter.span_changes()}
