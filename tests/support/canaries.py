"""Runs the agent that has a canary in every place that content can be, and finds the canaries in what arrived."""

import json
import re
from pathlib import Path

WORKLOAD = Path(__file__).with_name("canary_workload.py")
# In protobuf, the byte after a text may read as a further letter, so only known names count, longest first.
PLACES = sorted({*re.findall(r'(?:CANARY_|payload\(")([a-z]+)', WORKLOAD.read_text())}, key=len, reverse=True)


def run_workload(relay, document, env=None, **keywords):
    return relay.warm_python(WORKLOAD, json.dumps(document), json.dumps(keywords), env=env)


def canaries(data):
    return set(re.findall(f"CANARY_({'|'.join(PLACES)})", data.decode(errors="replace")))


def first(spans, name):
    return min((span for span in spans if name in span.name), key=lambda span: span.proto.start_time_unix_nano)
