"""Lists in a sentence."""

from collections.abc import Sequence


def listed(words: Sequence[str], most: int = 8) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
