"""Follows docs/tutorial.md: types each command of its console blocks, and expects the lines that it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text()
PHOENIX = "http://localhost:6006"


def copy_agent(phoenix_url):
    """Gives the environment to type commands in."""
    shutil.copytree(ROOT / "examples" / "tutorial", ".", dirs_exist_ok=True)
    document = Path("plugins.toml")
    document.write_text(document.read_text().replace(PHOENIX, phoenix_url))
    return os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


def follow(release, phoenix_url):
    """Installing a release is played by putting the cached one on the path. Gives the number of commands."""
    environment, agent = copy_agent(phoenix_url), Path("agent.py")
    for version in ("0.6.0", "0.11.2"):
        release(version)
    typed = 0
    for language, block in re.findall(r"```(console|python)\n(.*?)```", PAGE, re.S):
        if language == "python":
            agent.write_text(agent.read_text().partition("async def main")[0] + block)
            continue
        for command, *shown in (part.splitlines() for part in re.split(r"(?m)^\$ ", block)[1:]):
            typed += 1
            if command.startswith("pip install nemo-relay=="):
                environment["PYTHONPATH"] = str(release(command.rpartition("=")[2]).folder)
                continue
            done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
            printed = (done.stdout + done.stderr).splitlines()
            assert [line for line in shown if line not in ("...", *printed)] == [], f"{command}\n{done}"
            assert done.returncode == int(bool(re.search("error|not verified", "".join(shown)))), done
    return typed
