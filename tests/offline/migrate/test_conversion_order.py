import pytest

from relay_compat import convert
from support.documents import document, section, settings


@pytest.mark.parametrize(
    ("names", "types"),
    [
        (("opentelemetry", "openinference"), ["full", "openinference"]),
        (("openinference", "opentelemetry"), ["openinference", "full"]),
    ],
)
def test_endpoints_stand_in_the_order_of_their_sections(names, types):
    source = document(2, **{name: section(f"https://{name}.example/v1/traces") for name in names})
    endpoints = settings(convert(source, "0.7").document)["opentelemetry"]["endpoints"]
    assert [endpoint["type"] for endpoint in endpoints] == types
