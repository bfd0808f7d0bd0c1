"""Which release a version range stands for."""

import pytest
from packaging.specifiers import SpecifierSet

from relay_compat._releases import nearest_release, resolve


@pytest.mark.parametrize(
    ("written", "installed", "expected"),
    [
        (">=0.5,<1", "0.9.1", "0.9.1"),
        (">=0.7.1,<0.8", "0.11.2", "0.7.3"),
        (">=0.7.1,<0.8", "0.7.0", "0.7.3"),
        (">=0.9,<0.11", "0.6.0", "0.9.4"),
        (">=0.9,<0.11", "0.11.2", "0.10.4"),
        ("==0.8.1", "0.6.0", "0.8.1"),
        ("==0.7.9", "0.6.0", "0.7.9"),
        ("!=0.9.*", "0.9.4", "0.8.4"),
        ("<0.6", "0.7.3", None),
        (">=0.12", "0.11.2", None),
    ],
)
def test_a_range_stands_for_the_allowed_release_nearest_to_the_installed_one(written, installed, expected):
    allowed = SpecifierSet(written)
    named = [each.version for each in allowed]
    found = nearest_release(lambda release: release.version in allowed, resolve(installed), named)
    assert (found and found.version) == expected
