"""A Dockerfile's stages, variables and here-documents, and the gateway that it downloads."""

import pytest

from relay_compat import detect
from support.projects import write

INSTALL = "RUN pip install nemo-relay==$V"
RELEASES = "https://example.invalid/NVIDIA/NeMo-Relay/releases"
SCRIPT = "curl -fsSL https://example.invalid/NVIDIA/NeMo-Relay/main/install.sh"


def detected(folder, lines):
    return detect(write(folder, {"Dockerfile": "\n".join(lines)}))


@pytest.mark.parametrize(
    "lines",
    [
        ["ARG V=0.7.3", "FROM node AS ui", "ARG V=0.6.0", "FROM python", "ARG V", INSTALL],
        ["ARG V=0.7.3", "FROM node", "ENV V=2.1.0", "FROM python", "ARG V", INSTALL],
        ["FROM a AS Base", "ENV V=0.7.3", "FROM b", "ENV V=0.6.0", "FROM --platform=c base", INSTALL],
        ["ARG B=one", "FROM a AS one", "ARG V=0.7.3", "FROM $B AS two", "ARG V=0.6.0", "FROM $B", INSTALL],
        ["ARG V=0.6.0", "FROM a", "RUN pip install nemo-relay==${V:-0.7.3}"],
        ["FROM a", "ARG V=0.6.0", "ENV V=0.7.3", INSTALL],
        ["FROM a", "ENV W=0.7.3", "ENV W=0.6.0 V=$W", INSTALL],
        ["FROM a", "ENV V=0.6.0", 'ENV V=""', "RUN pip install nemo-relay==${V:-0.7.3}"],
        ["FROM a", "ARG V=0.7.3", "RUN python <<EOF", "from os import path", "env = 1", "EOF", INSTALL],
        ["FROM a", "ARG V=0.7.3", "COPY <<EOF /r.txt", "nemo-relay==$V", "EOF", "RUN pip install -r /r.txt"],
        ["FROM a", "WORKDIR /a", "COPY <<-'r' ./", "\tnemo-relay==0.7.3", "\tr", "RUN pip install -r /a/r"],
        ["FROM a", "ARG V=0.7.3", "RUN . /opt/venv/bin/activate && cp a . && pip install nemo-relay==$V"],
        ["FROM a", "RUN python3 -mpip install nemo-relay==0.7.3"],
        ["FROM a", 'ARG SPEC="anyio nemo-relay>=0.7.3,==0.7.3"', "RUN pip install $SPEC"],
        ["FROM a", "ARG SPEC=nemo-relay>=0.7.3,==0.7.3", 'RUN pip install "${SPEC}"'],
    ],
)
def test_the_release_is_the_one_that_the_build_installs(scratch, lines):
    found = detected(scratch, lines)
    assert (found.status, found.version, found.findings) == ("exact", "0.7.3", ())


@pytest.mark.parametrize(
    ("lines", "line"),
    [
        (["FROM a", "ENV V=0.6.0", "FROM b", INSTALL], 4),
        (["ARG V=0.6.0", "FROM a", INSTALL], 3),
        (["FROM a", "ENV V=0.6.0", "ARG V=0.7.3", INSTALL], 4),
        (["FROM a", "ARG V=0.6.0", "RUN V=$(cat v) && pip install nemo-relay==$V"], 3),
        (["FROM a", "ARG V=0.6.0", "RUN . ./versions.env && pip install nemo-relay==$V"], 3),
        (["FROM a", "RUN set -a; source v; pip install nemo-relay==${V:-0.6.0}"], 2),
        (["FROM a", "ARG V=0.6.0", "RUN export $(cat v) && pip install nemo-relay==$V"], 3),
        (["FROM a", "ARG V=0.6.0", "RUN <<EOF", "export V=0.7.3", "pip install nemo-relay==$V", "EOF"], 5),
        (["FROM a", "RUN cat > r.txt <<EOF && pip install -r r.txt", "nemo-relay==0.7.3", "EOF"], 3),
        (["FROM a", "ARG V=0.7.3", "RUN pip install nemo-relay${V:+==$V}"], 3),
        (["# escape=`", "FROM a", "RUN pip install `", "  nemo-relay==0.7.3"], 4),
        (["FROM a", "RUN pip install nemo-relay==0.6.0", "RUN ./install nemo-relay==0.7.3"], 3),
        (["FROM example.invalid/nemo-relay:0.6.0"], 1),
        (["FROM a", f"ADD {RELEASES}/latest/download/nemo-relay-cli /bin/"], 2),
        (["FROM a", f"RUN {SCRIPT} | sh"], 2),
    ],
)
def test_what_cant_be_followed_is_ambiguous_and_has_its_line(scratch, lines, line):
    found = detected(scratch, lines)
    assert (found.status, [(each.code, each.line) for each in found.findings]) == (
        "ambiguous",
        [("relay-ambiguous", line)],
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["ARG V=0.6.0", f"RUN curl -fLo /bin/nemo-relay {RELEASES}/download/${{V}}/nemo-relay-cli-x86_64-${{V}}"],
        [f"ADD --chmod=755 {RELEASES}/download/v0.6.0/nemo-relay-cli-x86_64-0.6.0 /bin/nemo-relay"],
        [f"RUN {SCRIPT} | NEMO_RELAY_VERSION=0.6.0 sh"],
        ["ARG NEMO_RELAY_VERSION=0.6.0", f"RUN {SCRIPT} | sh"],
        ["ARG NEMO_RELAY_VERSION=0.6.0", f'RUN {SCRIPT} | NEMO_RELAY_VERSION="${{NEMO_RELAY_VERSION}}" sh'],
        ["RUN cargo install --locked nemo-relay-cli@0.6.0"],
        ["RUN cargo binstall nemo-relay-cli --version 0.6.0"],
    ],
)
def test_a_download_pins_the_gateway_and_not_the_library(scratch, lines):
    found = detected(scratch, ["FROM a", *lines, "RUN pip install nemo-relay==0.7.3"])
    assert (found.gateway, found.version) == ("0.6.0", "0.7.3")


def test_a_wheel_among_the_releases_is_the_library(scratch):
    wheel = f"{RELEASES}/download/0.7.3/nemo_relay-0.7.3-cp311-abi3-linux_x86_64.whl"
    found = detected(scratch, ["FROM a", f"RUN pip install {wheel}"])
    assert (found.gateway, found.version) == (None, "0.7.3")
