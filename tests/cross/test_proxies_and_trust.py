"""The sender goes through the proxies that Relay 0.11 goes through, and trusts whom it trusts."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.reading import from_data
from relay_compat._sender.transports import Undelivered, open_transport
from support.collectors import Certificates
from support.documents import endpoint, traces

RAW_EXPORTS = Path(__file__).parents[1] / "support" / "raw_exports.py"


class Case(NamedTuple):
    variables: dict
    endpoint: str
    transport: str = "http_binary"
    certificate: str | None = None


@pytest.fixture
def senders(release):
    """Two ways to send a request for each case."""

    def by_relay(cases):
        Path("cases.json").write_text(json.dumps([case._asdict() for case in cases]))
        release("0.11.2").warm_python(RAW_EXPORTS, "cases.json")

    def by_the_sender(cases):
        for case in cases:
            tls = {"tls": {"certificate": case.certificate}} if case.certificate else {}
            table = endpoint(case.endpoint, transport=case.transport, **tls)
            [destination] = enabled_destinations(from_data({"opentelemetry": traces(table)}))
            with patch.dict(os.environ, case.variables):
                transport = open_transport(destination)
            with closing(transport), suppress(Undelivered):
                transport.send(b"")

    return by_relay, by_the_sender


NAME, ADDRESS = "localhost", "127.0.0.1"
# The variables, the collector's host, and who gets the request.
WAYS = [
    ({"HTTP_PROXY": "http://{a}", "http_proxy": "http://{b}"}, NAME, "a"),
    ({"HTTP_PROXY": "", "http_proxy": "{b}"}, NAME, "direct"),
    ({"HTTP_PROXY": "ftp://{a}", "all_proxy": "http://{b}/path"}, NAME, "b"),
    ({"HTTP_PROXY": " http://{a}"}, NAME, "direct"),
    ({"HTTPS_PROXY": "{a}"}, NAME, "direct"),
    ({"HTTP_PROXY": "{a}", "REQUEST_METHOD": "GET"}, NAME, "direct"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": NAME, "no_proxy": "other.example"}, NAME, "direct"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": "", "no_proxy": NAME}, NAME, "a"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": "other.example, .LOCALHOST"}, NAME, "direct"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": "host,*.localhost,localhost:{port},127.0.0.1"}, NAME, "a"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": "other.example,*"}, NAME, "direct"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": "*,localhost,0.0.1"}, ADDRESS, "a"),
    ({"HTTP_PROXY": "{a}", "NO_PROXY": "::1, 127.1.2.3/8"}, ADDRESS, "direct"),
]


def test_each_request_takes_relays_way(senders, receiver):
    for send in senders:
        servers = {name: receiver("scripted http_binary") for name in ("a", "b", "direct")}
        places = {name: server.url.removeprefix("http://") for name, server in servers.items()}
        places["port"] = port = places["direct"].rpartition(":")[2]
        send(
            Case({name: value.format(**places) for name, value in variables.items()}, f"http://{host}:{port}/{number}")
            for number, (variables, host, _) in enumerate(WAYS)
        )

        taken = {int(each.path.rpartition("/")[2]): name for name in servers for each in servers[name].requests}
        assert taken == {number: way for number, (*_, way) in enumerate(WAYS)}, send.__name__


def test_a_tunnel_has_the_proxys_login_and_may_have_tls_itself(senders, receiver):
    certificates = Certificates("tls")
    for send in senders:
        collector = receiver("scripted http_binary", tls=certificates)
        proxies = receiver("proxy"), receiver("proxy", tls=certificates)
        logins = (proxy.url.replace("//", "//m%C3%A9:%40@") for proxy in proxies)
        send(Case({"HTTPS_PROXY": url, "SSL_CERT_FILE": certificates.authority}, collector.url) for url in logins)

        assert [proxy.logins for proxy in proxies] == [["Basic bcOpOkA="]] * 2, send.__name__
        assert collector.header("proxy-authorization") == [None, None], send.__name__


@pytest.mark.parametrize("transport", ["http_binary", "grpc"])
def test_relays_authorities_are_trusted_and_no_others(senders, receiver, transport):
    ours, others = Certificates("ours", is_intermediate=True), Certificates("others")
    Path("folder").mkdir()
    Path("folder/junk").write_bytes(b"\xff\xfe")
    damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    Path("folder/any name").write_text(f"# Zertifikat für uns\n{damaged}{Path(ours.authority).read_text()}", "utf-8")
    trust = {
        "intermediate": ({}, ours.authority),
        "file": ({"SSL_CERT_FILE": ours.authority}, None),
        "folders": ({"SSL_CERT_DIR": "missing:folder"}, None),
        "folder beside a file": ({"SSL_CERT_DIR": "folder", "SSL_CERT_FILE": others.authority}, None),
        "overridden": ({"SSL_CERT_DIR": "folder"}, others.authority),
    }
    for send in senders:
        collectors = {name: receiver(f"scripted {transport}", tls=ours) for name in trust}
        send(Case(variables, collectors[name].url, transport, own) for name, (variables, own) in trust.items())

        assert [name for name in trust if not collectors[name].requests] == ["overridden"], send.__name__
