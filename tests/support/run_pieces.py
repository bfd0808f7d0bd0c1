"""Runs 0.py, 1.py and so on, on Relay alone, and answers with the numbers of those that fail."""

import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    failed = []
    for number in range(int(sys.argv[1])):
        try:
            exec(Path(f"{number}.py").read_text(), {})
        except Exception:
            failed.append(number)
    print("ANSWER", json.dumps(failed), flush=True)
    os._exit(0)  # raw Relay may crash while the interpreter shuts down
