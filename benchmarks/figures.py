"""What every benchmark returns: a measurement beside its baseline from the same run."""

import statistics
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    baseline_name: str
    baseline: float
    most_ratio: float | None = None  # the target for value / baseline
    most_value: float | None = None  # the target for the value itself

    @property
    def ratio(self) -> float:
        return self.value / self.baseline

    @property
    def met(self) -> bool:
        limits = ((self.ratio, self.most_ratio), (self.value, self.most_value))
        return all(most is None or measured <= most for measured, most in limits)


def typical(pairs: list[list[float]]) -> tuple[float, float]:
    """The baseline's median, and that times the median ratio of neighbouring runs, which cancels drift."""
    baseline = statistics.median(theirs for _, theirs in pairs)
    return baseline * statistics.median(ours / theirs for ours, theirs in pairs), baseline
