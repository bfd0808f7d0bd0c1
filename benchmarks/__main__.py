"""Prints every figure as a Markdown table, and exits 1 if one misses its target."""

import argparse
import sys
from importlib import import_module

from benchmarks.figures import Figure

NAMES = (
    "activation",
    "written_for",
    "hooks",
    "credentials",
    "redaction",
    "sender",
    "spans",
    "migrate",
    "growth",
    "scan",
)


def rounded(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,g}"


def row(figure: Figure) -> str:
    limits = ((figure.most_ratio, "{:.3g}"), (figure.most_value, f"{{:g}} {figure.unit}"))
    target = ", ".join(form.format(most) for most, form in limits if most is not None)
    cells = (
        figure.name,
        f"{rounded(figure.value)} {figure.unit}",
        f"{figure.baseline_name}: {rounded(figure.baseline)} {figure.unit}",
        f"{figure.ratio:.3g}",
        f"at most {target}: {'met' if figure.met else 'MISSED'}" if target else "none",
    )
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default: all")
    names = parser.parse_args().names or NAMES
    if unknown := set(names).difference(NAMES):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    print("| Figure | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    figures = []
    for name in names:
        figures += (measured := import_module(f"benchmarks.{name}").measure())
        print(*map(row, measured), sep="\n", flush=True)
    return int(not all(figure.met for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
