"""Runs pytest where loopback is the only network: python tests/real/on_loopback.py tests/real/test_ray.py

Phoenix's gRPC port listens on every interface, whatever it is told, and Ray looks for its cloud.
"""

import os
import shutil
import sys
from pathlib import Path

from relay_compat._release_cache import ensure

RELEASES = ("0.6.0", "0.7.3", "0.11.2")
INSIDE = "RELAY_COMPAT_TESTS_ON_LOOPBACK"
# With process ids of its own, no server outlives the run. With a host name of its own, none asks DNS for that.
UNSHARE = "unshare --map-root-user --net --uts --pid --kill-child --mount-proc"
SET_UP = 'ip link set lo up && hostname localhost && "$@"'


def main(words):
    if missing := [program for program in ("unshare", "ip", "hostname") if not shutil.which(program)]:
        sys.exit(f"these tests need Linux namespaces, and on the PATH: {', '.join(missing)}")
    os.environ["XDG_CACHE_HOME"] = str(Path(__file__).resolve().parents[2] / ".cache")
    for version in RELEASES:  # while there is still a network
        ensure(version)
    os.environ[INSIDE] = "1"
    os.execvp("unshare", [*UNSHARE.split(), "sh", "-c", SET_UP, "sh", sys.executable, "-P", "-m", "pytest", *words])


if __name__ == "__main__":
    main(sys.argv[1:])
