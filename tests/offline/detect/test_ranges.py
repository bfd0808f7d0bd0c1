import pytest
from packaging.version import Version

from relay_compat._detect.ranges import cargo, npm, pep440, poetry

SAMPLES = ("0.6.0", "0.7.0", "0.7.3", "0.8.0", "1.0.0")


@pytest.mark.parametrize(
    ("notation", "written", "first", "last"),
    [
        (pep440, "~=0.7", "0.7.0", "1.0.0"),
        (poetry, "^0.7", "0.7.0", "0.8.0"),
        (poetry, "~0.7.1", "0.7.3", "0.8.0"),
        (poetry, "0.7", "0.7.0", "0.7.3"),
        (poetry, "0.7.*", "0.7.0", "0.8.0"),
        (poetry, ">= 0.7, < 0.8 || 0.8.0", "0.7.0", "1.0.0"),
        (npm, "0.7", "0.7.0", "0.8.0"),
        (npm, "0.7.0", "0.7.0", "0.7.3"),
        (npm, "^0.x", "0.6.0", "1.0.0"),
        (npm, "^0.7.0-rc.1", "0.7.0", "0.8.0"),
        (npm, ">=0.7.0-0 <0.8.0-0", "0.7.0", "0.8.0"),
        (npm, ">0.6 <=0.7", "0.7.0", "0.8.0"),
        (npm, "0.6.0 - 0.7", "0.6.0", "0.8.0"),
        (npm, "~0.6.0 || 0.7.x", "0.6.0", "0.8.0"),
        (cargo, "0.7.0", "0.7.0", "0.8.0"),
        (cargo, "=0.7", "0.7.0", "0.8.0"),
        (cargo, "0.*", "0.6.0", "1.0.0"),
        (cargo, ">=0.7.1, <1", "0.7.3", "1.0.0"),
    ],
)
def test_a_range_runs_from_one_version_to_just_below_another(notation, written, first, last):
    allowed = [sample for sample in SAMPLES if notation(written).allows(Version(sample))]
    assert allowed == list(SAMPLES[SAMPLES.index(first) : SAMPLES.index(last)])


@pytest.mark.parametrize("notation", [pep440, poetry, npm, cargo])
@pytest.mark.parametrize("written", ["latest", "=>0.7", "===nightly", "file:../a", "==" + "9" * 5000])
def test_what_is_not_a_range_is_refused(notation, written):
    with pytest.raises(ValueError, match=r"."):
        notation(written)
