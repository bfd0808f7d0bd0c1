import re
from pathlib import Path

from relay_compat._scan.findings import CODES

TABLE_OF_CODES = re.compile(r"(?m)^\| Code .*\n((?:\|.*\n)+)")


def test_ignore_knows_each_code_in_the_manual_and_no_other():
    pages = [path.read_text() for path in Path(__file__).parents[3].glob("docs/*.md")]
    rows = [row for page in pages for table in TABLE_OF_CODES.findall(page) for row in table.splitlines()]
    assert {code for row in rows for code in re.findall(r"`([a-z-]+)`", row.split("|")[1])} == CODES
