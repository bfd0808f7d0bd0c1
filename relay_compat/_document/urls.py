"""What Relay makes of a destination's URL."""

import re
import unicodedata
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

TRACES_PATH = "/v1/traces"
PLACEHOLDER = re.compile(r"\$\{[^{}]*\}")
_BARE_ORIGIN = re.compile(r"(\w+://(?:\$\{[^{}]*\}|[^/?#])++)((?:[?#].*)?)", re.S)
_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


def with_path(url: str, path: str) -> str:
    """Gives a bare origin `path`; any other URL stays as it is."""
    bare = _BARE_ORIGIN.fullmatch(url)
    return f"{bare[1]}{path}{bare[2]}" if bare else url


def split(url: str) -> SplitResult | None:
    """None unless it is a URL with a host and a valid port."""
    try:
        parts = urlsplit(url)
        _ = parts.port, (parts.hostname or "").encode("idna")
    except ValueError:
        return None
    valid = parts.hostname and url.isprintable() and " " not in url and not re.search(r"[<>\\^|{}%]", parts.hostname)
    return parts if valid else None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def plaintext_host(url: str) -> str | None:
    """The host, if it is another machine and the URL has no TLS."""
    parts = split(url)
    host = parts and parts.scheme in ("http", "ws") and parts.hostname
    return ascii_host(host) if host and not is_loopback(host) else None


def ascii_host(host: str) -> str:
    """Spells a host name as DNS and Relay do. Python's "idna" codec would turn "ß" into "ss", which is another host."""
    labels = unicodedata.normalize("NFKC", host).lower().split(".")
    return ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)


def identity(url: str) -> str:
    """Equal only for spellings that surely reach one place as one user."""
    parts = split(url)
    if parts is None:
        return url
    host = "localhost" if parts.hostname == "127.0.0.1" else parts.hostname
    user = parts.netloc.rpartition("@")[0]
    return f"{parts.scheme}://{user}@{host}:{_port(parts)}{parts.path or '/'}?{parts.query}"


def collision_key(url: str) -> str:
    """Equal for the spellings that Relay suspects of being one place."""
    parts = split(url)
    if parts is None:
        return url
    host = str(parts.hostname).rstrip(".")
    host = "localhost" if is_loopback(host) or host.endswith(".localhost") else host
    return f"{parts.scheme}://{host}:{_port(parts)}/{'/'.join(filter(None, parts.path.split('/')))}?{parts.query}"


def _port(parts: SplitResult) -> int | None:
    return parts.port or _DEFAULT_PORTS.get(parts.scheme)


def beside_traces(url: str, signal: str) -> str | None:
    """Where logs or metrics go when they follow an HTTP trace endpoint; None if its path is a custom one."""
    parts = split(url)
    if parts is None:
        return url
    path = parts.path.rstrip("/")
    if path and not path.endswith(TRACES_PATH):
        return None
    return parts._replace(path=f"{path.removesuffix(TRACES_PATH)}/v1/{signal}").geturl()
