"""Writes findings.md from the table of codes: python docs/generate_findings.py"""

from pathlib import Path

from relay_compat._codes import MEANINGS

_HEAD = """# Findings

<!-- Made by generate_findings.py -->

Every command and function reports in one shape: `code`, `severity` (`error`, `warning` or `info`), `message`, `field`,
`path`, `line` and `hint`. Codes are stable; wording is not. `field` is in the document's own config version, relative
to `[components.config]`. No finding shows a header's value, a key, a URL's credentials or query, or an event.
"""


def page() -> str:
    text = _HEAD
    for topic, meanings in MEANINGS.items():
        text += f"\n## {topic}\n\n"
        for codes, meaning in meanings.items():
            text += f"- {', '.join(f'`{code}`' for code in codes.split())}: {meaning}\n"
    return text


if __name__ == "__main__":
    Path(__file__).with_name("findings.md").write_text(page())
