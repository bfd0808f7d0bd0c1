"""Runs the tests on the built wheel, beside real Relay releases. With no arguments: the quick matrix."""

import os
import shutil
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent.parent
RELEASES = tomllib.loads((ROOT / "matrix" / "releases.toml").read_text())
QUICK = RELEASES["quick"]
OLDEST, NEWEST = QUICK[0], QUICK[-1]
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
BACKENDS = ["phoenix", "collector", "mlflow", "moto", "ray", "celery", "langgraph", "instrument", "hermes", "fabric"]
MOVED = ["axisrow", "audr"]  # programs that cap Relay, and are moved past their cap
WORKERS = ["-n", str(2 * (os.cpu_count() or 1)), "--dist", "worksteal"]  # most tests wait on a child or a timeout

nox.options.default_venv_backend = "uv"
nox.options.envdir = str(ROOT / ".nox")
nox.options.sessions = ["quick", "lowest", "exits", "from_git"]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of children would each compile pydantic anew


@cache
def wheel() -> Path:
    folder = ROOT / ".nox" / "wheel"
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([nox.virtualenv.UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def install(session: nox.Session, *more: str) -> None:
    session.chdir(ROOT)
    session.install("--quiet", str(wheel()), "--group", "test", *more)


def pytest(session: nox.Session, *words: str, **env: str) -> None:
    # Not `python -m pytest`, which would put the checkout on the path, ahead of the wheel.
    session.run("pytest", "-q", *words, *session.posargs, env=env)


@cache
def interpreter(version: str) -> str | None:
    """On PATH, or among pyenv's, whose shims answer only for the selected version."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for found in filter(None, (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python"))):
        if subprocess.run([found, "-c", ""], capture_output=True).returncode == 0:
            return str(found)
    return None


@nox.session
def quick(session: nox.Session) -> None:
    """`no_relay`, and `contract` on each line that `lowest` leaves, in one run: each run takes a while to start."""
    install(session)
    releases = (f"--relay={relay}" for relay in QUICK if relay != OLDEST)
    pytest(session, *WORKERS, "tests/cross", "tests/contract", "tests/offline", *releases)


@nox.session
def no_relay(session: nox.Session) -> None:
    """With no Relay installed: the offline suite, and the comparisons that fetch releases as `verify` does."""
    install(session)
    pytest(session, *WORKERS, "tests/offline", "tests/cross")


@nox.session
@nox.parametrize("relay", QUICK, ids=QUICK)
def contract(session: nox.Session, relay: str) -> None:
    """The contract suite on one real release."""
    install(session, f"nemo-relay=={relay}")
    pytest(session, *WORKERS, "tests/contract")


@nox.session
def lowest(session: nox.Session) -> None:
    """Our dependencies at their floors, on the release where we do the most ourselves."""
    session.chdir(ROOT)
    session.install("--quiet", "--resolution", "lowest-direct", "-r", "pyproject.toml")
    install(session, f"nemo-relay=={OLDEST}")
    pytest(session, *WORKERS, "-m", "not hypothesis", "tests/contract", "tests/offline")


@nox.session(python=interpreter("3.12") or False)
def exits(session: nox.Session) -> None:
    """Python 3.12 starts no thread at exit."""
    if not session.python:
        session.skip("Python 3.12 is not at hand")
    install(session)
    pytest(session, *WORKERS, "-m", "exits", "tests/contract", *(f"--relay={each}" for each in (*QUICK[:2], NEWEST)))


@nox.session
def from_git(session: nox.Session) -> None:
    """The last commit, installed from a git URL, does the main job away from the checkout."""
    if not (ROOT / ".git").exists():
        session.skip("this is no git checkout")
    session.install("--quiet", "pip", f"git+{ROOT.as_uri()}")
    with session.chdir(home := Path(session.create_tmp()).resolve()):
        env = {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "XDG_CACHE_HOME": str(ROOT / ".cache")}
        session.run("relay-compat", "verify", ROOT / "examples" / "v2.toml", "--relay=0.6", "--relay=0.7", env=env)
        for_0_6 = "from nemo_relay import OpenInferenceConfig"
        session.run("python", "-c", for_0_6, env=env | {"RELAY_COMPAT_RUN": "--relay 0.7 --written-for 0.6"})


@nox.session
@nox.parametrize("python", [nox.param(found, id=version) for version in PYTHONS if (found := interpreter(version))])
def full(session: nox.Session) -> None:
    """Every test, on every patch that can be installed, on every Python at hand."""
    install(session)
    every = (f"--relay={relay}" for relay in (*QUICK, *RELEASES["other_patches"]))
    pytest(session, *WORKERS, "tests/offline", "tests/cross", "tests/contract", "--long", *every)


@nox.session
def crashes(session: nox.Session) -> None:
    """300 short runs a release, under load."""
    install(session)
    releases = (f"--relay={relay}" for relay in QUICK)
    pytest(session, "--long", "-k", "short_runs", "tests/contract", *releases, SHORT_RUNS="300")


@nox.session
@nox.parametrize("backend", [*BACKENDS, *MOVED], ids=[*BACKENDS, *MOVED])
def real(session: nox.Session, backend: str) -> None:
    """A real backend, framework or program, which the tests start on loopback."""
    if backend == "collector" and not shutil.which("otel-tui"):
        session.skip("needs otel-tui on the PATH, which embeds the Collector's receivers")
    install(session, "--group", backend)
    files = sorted(ROOT.glob(f"tests/real/test_*{backend}.py"))
    for relay in (None, OLDEST, NEWEST) if backend in MOVED else [None]:
        if relay:
            session.install("--quiet", "--no-deps", f"nemo-relay=={relay}")
        session.run("python", "tests/real/on_loopback.py", "-q", *files, *session.posargs)


@nox.session
def upstream(session: nox.Session) -> None:
    """Relay's own tests on other releases: nox -s upstream -- CHECKOUT [CHECKOUT ...]"""
    if not session.posargs:
        session.error("name a checkout of NVIDIA/NeMo-Relay at the tag 0.6.0 or 0.7.3, after --")
    checkouts = os.pathsep.join(str(Path(session.invoked_from, path)) for path in session.posargs)
    install(session, "--group", "upstream")
    words = ("-q", "-s", "tests/real/test_upstream.py")
    session.run("python", "tests/real/on_loopback.py", *words, env={"RELAY_UPSTREAM": checkouts})


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Every figure in docs/performance.md."""
    install(session, "--compile-bytecode")
    session.run("python", "-m", "benchmarks", *session.posargs)
