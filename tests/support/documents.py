"""Short ways to write documents and to read what was exported to files."""

import json
from pathlib import Path

import tomli_w


def document(version, **config):
    numbered = config if version is None else {"version": version, **config}
    return {"version": 1, "components": [{"kind": "observability", "enabled": True, "config": numbered}]}


def settings(whole):
    return next(part["config"] for part in whole["components"] if part["kind"] == "observability")


def endpoint(url, type="full", **more):
    return {"type": type, "endpoint": url, **more}


def traces(*endpoints, **more):
    return {"enabled": True, "endpoints": list(endpoints), **more}


def section(url, **more):
    """An OTLP section of versions 1 and 2."""
    return {"enabled": True, "endpoint": url, **more}


def atof(*sinks):
    return {"enabled": True, "sinks": list(sinks) or [file_sink()]}


def file_sink(filename="events.jsonl", **more):
    return {"type": "file", "output_directory": "out", "filename": filename, **more}


def atif(**more):
    return {"enabled": True, "output_directory": "trajectories", **more}


def save(path, whole):
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomli_w.dumps(whole))
    return path


def events(path="out/events.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def trajectories(folder="trajectories"):
    return [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]
