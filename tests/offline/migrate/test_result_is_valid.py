"""`migrate` never writes a file that `check` then rejects."""

import pytest

from support.projects import plugins


def storage(host):
    entry = f'{{type = "http", endpoint = "http://{host}/runs", headers = {{x-team = "a"}}}}'
    return plugins(2, f"atif = {{enabled = true, storage = [{entry}]}}")


@pytest.mark.parametrize(
    ("host", "allowed"), [("München.invalid", "xn--mnchen-3ya.invalid"), ("straße.invalid", "xn--strae-oqa.invalid")]
)
def test_a_host_is_allowed_as_relay_spells_it(cli, file, host, allowed):
    path = file(storage(host))
    assert cli("migrate", path, "--to", "0.11", "--write").code == 0
    assert f'insecure_http_hosts = ["{allowed}"]' in path.read_text()
    assert cli("check", path, "--raw", "--relay", "0.11").code == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            plugins(2, 'openinference = {enabled = true, endpoint = "http://münchen.invalid/v1/traces"}'),
            "write the host as xn--mnchen-3ya.invalid",
        ),
        (storage("a~b.invalid"), "once it is migrated, insecure_http_hosts[0] should be"),
    ],
)
def test_a_result_that_would_be_rejected_is_not_written(cli, file, text, said):
    path = file(text)
    done = cli("migrate", path, "--to", "0.11", "--write")
    assert (done.code, said in done.err, path.read_text()) == (1, True, text)


@pytest.mark.parametrize(
    ("origin", "allowed", "release", "said"),
    [
        ("http://${HOST}:4318", "", "0.11", "must be in insecure_http_hosts"),
        ("http://a.invalid:${PORT}", "", "0.11", "must be in insecure_http_hosts"),
        ("http://${HOST:-localhost}", "", "0.9", "only to localhost"),
        ("http://${HOST}:4318", 'insecure_http_hosts = ["${HOST}"]', "0.11", None),
        ("http://localhost:${PORT}", "", "0.11", None),
        ("https://${HOST}", "", "0.11", None),
        ("http://${HOST}", "", "0.8", None),
    ],
)
def test_plain_http_behind_a_placeholder_is_pointed_out(cli, file, origin, allowed, release, said):
    endpoint = f'{{type = "full", endpoint = "{origin}/v1/traces"}}'
    path = file(
        plugins(4 if allowed else 3, f"{allowed}\nopentelemetry = {{enabled = true, endpoints = [{endpoint}]}}")
    )
    done = cli("migrate", path, "--to", release, "--write")
    assert (done.code, "[plain-http]" in done.err, (said or "") in done.err) == (0, bool(said), True)
