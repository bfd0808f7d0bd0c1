from pathlib import Path

from relay_compat._document.envelope import KINDS
from relay_compat._redaction.gaps import GAPS
from relay_compat._releases import LINES, known_releases

PAGE = Path(__file__).parents[3] / "docs" / "redaction.md"


def cell(line, since, otherwise):
    patches = [release for release in known_releases() if release.line == line]
    if not patches[-1].since(since):
        return otherwise
    return "yes" if patches[0].since(since) else f"{otherwise}; yes from {since}"


def test_the_components_table_is_what_the_code_does():
    features = [(f"`{name}`", kind.since, "refused") for name, kind in KINDS.items()]
    features[1:1] = [(f"… {gap.feature}", gap.since, "activate") for gap in GAPS]
    rows = [["", *LINES], ["---"] * (len(LINES) + 1)]
    rows += [[name, *(cell(line, *support) for line in LINES.values())] for name, *support in features]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    assert table in PAGE.read_text(encoding="utf-8"), f"docs/redaction.md should hold:\n{table}"
