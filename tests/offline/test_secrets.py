"""One definition of a secret: whatever the scan warns of is hidden wherever a document is shown."""

import pytest

from relay_compat import _secrets


@pytest.mark.parametrize("name", ["Authorization", "x-api-key", "apiKey", "x-honeycomb-team", "uptrace-dsn", "Cookie"])
def test_a_credential_that_is_warned_of_is_hidden_too(name):
    assert _secrets.is_literal_credential(name, "value")
    assert _secrets.may_hold_secret(name)
    assert not _secrets.is_literal_credential(name, "${VALUE}")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("to (https://me:p@ss/w@a.invalid/x?key=1), and on", "to (https://***@a.invalid/x?***), and on"),
        ("'https://a.invalid#token'", "'https://a.invalid#***'"),
        ("is https://a.invalid? me@b.invalid asks", "is https://a.invalid? me@b.invalid asks"),
    ],
)
def test_a_url_in_a_sentence_loses_its_login_and_query_alone(text, shown):
    assert _secrets.mask_urls(text) == shown


def test_a_known_secret_that_holds_another_is_hidden_whole():
    assert _secrets.mask_known("said abcd-efgh to a", ["abcd", "abcd-efgh", "a"]) == "said *** to a"


@pytest.mark.parametrize("unit", ["a://", "${", "${a}", "a:@", "a=", " ", "bearer ", "a1", "<", "?"])
def test_a_long_repetitive_value_is_masked_to_its_end(unit):
    # At this length a quadratic pattern would take hours, and so run into the suite's time limit.
    text = unit * 200_000 + "\nhttps://me:s3cret@a.invalid"
    assert "s3cret" not in _secrets.mask_value(text)
    assert not _secrets.is_literal_credential("x-name", text)
