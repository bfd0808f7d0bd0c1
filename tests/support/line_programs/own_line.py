"""A module for any line that tells which one it sees. As a script, it also asks the modules that it is given."""

import importlib.metadata
import json
import sys

import importlib_metadata
import nemo_relay

import relay_compat

FIRST_NAMES = {
    "0.11": "ScopeStackSnapshot",
    "0.10": "LlmExecutionContext",
    "0.9": "ToolExecutionContext",
    "0.8": "ToolExecutionResult",
    "0.7": "PropagationContext",
    "0.6": "ScopeType",
}


def versions():
    for library in (importlib.metadata, importlib_metadata):
        yield library.version("nemo-relay")
        yield library.metadata("nemo_relay")["Version"]
        yield from (
            each.version for each in library.distributions(path=[nemo_relay.__path__[0] + "/.."], name="nemo-relay")
        )


def seen():
    return {
        "line": next(line for line, name in FIRST_NAMES.items() if hasattr(nemo_relay, name)),
        "versions": sorted(set(versions())),
        "detected": relay_compat.detect().version,
    }


if __name__ == "__main__":
    print("ANSWER", json.dumps({name: importlib.import_module(name).seen() for name in (__name__, *sys.argv[1:])}))
