"""The table of finding codes, against the source and the manual."""

import ast
import re
import runpy
from pathlib import Path

from relay_compat._codes import CODES

ROOT = Path(__file__).parents[2]
SOURCES = [path for package in ("relay_compat", "adapters_v0*") for path in ROOT.glob(f"{package}/**/*.py")]
MAKERS = {"Finding", "error", "warning", "info", "note", "report_loss", "drop_destination", "drop_atif_template"}
NODES = [node for path in SOURCES if path.name != "_codes.py" for node in ast.walk(ast.parse(path.read_text()))]


def texts(nodes):
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def places_of_codes(node):
    """A finding's first arguments, and whatever is assigned to a name with `code` in it."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in MAKERS:
        return node.args[:2]
    if isinstance(node, ast.Assign) and re.search(r"(?i)\b_?\w*code\b", ast.unparse(node.targets[0])):
        return ast.walk(node.value)
    return []


def test_the_table_has_every_code_that_the_source_gives():
    given = texts(place for node in NODES for place in places_of_codes(node))
    codes = {text for text in given if re.fullmatch(r"[a-z]+(-[a-z]+)+", text)}

    assert "exports-nothing" in codes
    assert codes - CODES == set()


def test_the_source_gives_every_code_in_the_table():
    assert CODES - texts(NODES) == set()


def test_the_manual_has_the_table():
    page = runpy.run_path(str(ROOT / "docs" / "generate_findings.py"))["page"]()
    assert (ROOT / "docs" / "findings.md").read_text() == page, "run python docs/generate_findings.py"
