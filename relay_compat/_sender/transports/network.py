"""How Relay 0.11 reaches a host: through which proxy, and trusting which authorities. Python's own rules differ.

Data must take the same way whether Relay or the sender delivers it.
"""

import os
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import SplitResult

from relay_compat._document import urls
from relay_compat._document.models import Tls
from relay_compat._sender.transports.base import CERTIFICATE_HINT, NO_ANSWER, Undelivered

_PROXY_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
# Where Linux distributions keep their authorities. An interpreter that was built elsewhere may look in none of these.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/ssl/cert.pem",
)
_SYSTEM_FOLDERS = ("/etc/ssl/certs", "/etc/pki/tls/certs")


def proxy_for(url: SplitResult, environ: Mapping[str, str]) -> SplitResult | None:
    """Returns the proxy that the environment names for an HTTP URL, if any."""
    is_cgi = "REQUEST_METHOD" in environ  # where a request's Proxy header becomes HTTP_PROXY
    if is_cgi or _is_listed(str(url.hostname), _variable(environ, "NO_PROXY")):
        return None
    for name in (f"{url.scheme.upper()}_PROXY", "ALL_PROXY"):
        value = _variable(environ, name)
        proxy = urls.split(value if "://" in value else f"http://{value}")
        if proxy and proxy.scheme in _PROXY_SCHEMES:
            return proxy
    return None


def _variable(environ: Mapping[str, str], name: str) -> str:
    """The name in upper case wins, even if its value is empty."""
    return environ.get(name, environ.get(name.lower(), ""))


def _is_listed(host: str, no_proxy: str) -> bool:
    """Whether NO_PROXY covers a host. Names and `*` cover only names, and an entry with a port covers nothing."""
    entries = [entry.strip().lower() for entry in no_proxy.split(",") if entry.strip()]
    if not is_address(host):
        return any(entry == "*" or f".{host}".endswith(f".{entry.removeprefix('.')}") for entry in entries)
    for entry in entries:
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return False


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def load_authorities(context: ssl.SSLContext, tls: Tls, environ: Mapping[str, str]) -> list[bytes]:
    """Makes a context trust whom Relay would, and returns their certificates. A damaged one spoils no other."""

    def load(pem: bytes) -> bool:
        try:
            context.load_verify_locations(cadata=pem.decode())
        except (ssl.SSLError, ValueError):
            return False
        return True

    found = _authorities(tls, environ)
    return found if load(b"\n".join(found)) else [*filter(load, found)]


def _authorities(tls: Tls, environ: Mapping[str, str]) -> list[bytes]:
    """Returns the certificates to trust, as PEM: the endpoint's, or else the variables', or else the system's."""
    file, folders = environ.get("SSL_CERT_FILE"), [*filter(None, environ.get("SSL_CERT_DIR", "").split(os.pathsep))]
    if tls.certificate:
        paths = [tls.certificate]
    elif file or folders:
        paths = [*filter(None, [file]), *_files_in(folders, with_links=True)]
    else:
        paths = [*filter(os.path.isfile, (*_SYSTEM_BUNDLES, ssl.get_default_verify_paths().openssl_cafile))][:1]
        paths += _files_in(_SYSTEM_FOLDERS, with_links=not paths)  # their hundreds of links only repeat the bundle
    found: list[bytes] = []
    for path in dict.fromkeys(paths):
        with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
            found += _CERTIFICATE.findall(Path(path).read_bytes())
    return [*dict.fromkeys(found)]


def _files_in(folders: Iterable[str], *, with_links: bool) -> Iterator[str]:
    """Yields files whatever their names, where OpenSSL reads only those that are named by a hash."""
    for folder in folders:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
            yield from (entry.path for entry in entries if entry.is_file(follow_symlinks=with_links))


def tls_context(tls: Tls, environ: Mapping[str, str]) -> ssl.SSLContext:
    """Returns the context for an endpoint. Raises ValueError for a file of its own that won't do."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate authority is enough
    trusted = load_authorities(context, tls, environ)
    if tls.certificate and not trusted:
        raise ValueError("tls.certificate is not a PEM certificate")
    if not trusted:  # as on Windows, which keeps them in no file
        context.load_default_certs()
    try:
        if tls.client_certificate:
            context.load_cert_chain(tls.client_certificate, tls.private_key, password="")  # never prompts for one
    except OSError:
        raise ValueError(
            "tls.client_certificate and tls.private_key are not a matching, unencrypted PEM pair"
        ) from None
    return context


def unreachable(problem: BaseException) -> Undelivered:
    """Names a failure to connect or to be answered, in the system's words, since those of libraries quote the URL."""
    while not isinstance(problem, OSError) and (inner := problem.__cause__ or problem.__context__):
        problem = inner
    if isinstance(problem, TimeoutError):
        return Undelivered(NO_ANSWER, may_retry=True, may_be_the_request=True)
    if isinstance(problem, ssl.SSLError):
        reason = getattr(problem, "verify_message", None) or problem.reason or "the connection was cut"
        return Undelivered(f"TLS: {reason}", CERTIFICATE_HINT, may_retry=True)
    is_cut = isinstance(problem, ConnectionResetError | ConnectionAbortedError | BrokenPipeError)
    cause = getattr(problem, "strerror", None) or ("the connection was cut" if is_cut else type(problem).__name__)
    return Undelivered(cause, may_retry=True, may_be_the_request=is_cut)
