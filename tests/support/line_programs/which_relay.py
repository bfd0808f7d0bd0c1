"""Prints which Relay it has got, and whose API. `child` repeats that in a child; `--first DIR` leads its path."""

import json
import os
import subprocess
import sys
from pathlib import Path

words = sys.argv[1:]
if "--first" in words:
    first = words[words.index("--first") + 1]
    sys.path.insert(0, first)
    os.environ["PYTHONPATH"] = first

import nemo_relay  # noqa: E402

(metadata,) = Path(nemo_relay.__file__).parents[1].glob("nemo_relay-*.dist-info")
release = metadata.stem.partition("-")[2]
print(json.dumps({"release": release, "has_api_of_0_6": hasattr(nemo_relay, "OpenInferenceConfig")}), flush=True)
if "child" in words:
    words.remove("child")
    subprocess.run([sys.executable, __file__, *words], check=True)
