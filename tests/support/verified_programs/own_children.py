"""Starts children in each of Python's ways, with environments of its own. Each Python among them emits one scope."""

import os
import subprocess
import sys

if sys.argv[1:]:
    import nemo_relay as relay

    with relay.scope.scope(sys.argv[1], relay.ScopeType.Agent):
        sys.exit()

child, own = [sys.executable, __file__], {"PATH": os.environ["PATH"]}
subprocess.run(["grep", "-c", "PYTHONPATH=", __file__], check=True, env=own)
subprocess.run([*child, "popen"], check=True, env=own)
os.waitpid(os.posix_spawn(sys.executable, [*child, "spawn"], own), 0)
os.environ.clear()
os.system(f"'{sys.executable}' '{__file__}' system")
assert (list(own), dict(os.environ)) == (["PATH"], {})
os.execv(sys.executable, [*child, "exec"])
