"""moto, an S3 server, stores the ATIF trajectory of each release."""

import json
from pathlib import Path

import pytest
from real.servers import serving

from support.documents import atif, document, save, trajectories

URL = "http://127.0.0.1:15000"
# With keys, a region and an endpoint, no client asks a metadata service for any of them.
KEY, SECRET, REGION = "dummy-key", "dummy-secret", "us-east-1"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    import boto3

    with serving("moto_server -H 127.0.0.1 -p 15000", tmp_path_factory.mktemp("moto"), URL):
        yield boto3.client("s3", REGION, endpoint_url=URL, aws_access_key_id=KEY, aws_secret_access_key=SECRET)


def storing(version, bucket):
    storage = {
        "type": "s3",
        "bucket": bucket,
        "key_prefix": "runs/",
        "access_key_id": KEY,
        "secret_access_key_var": "S3_SECRET",
        "region": REGION,
        "endpoint_url": URL,
        "allow_http": True,
    }
    return save("atif.toml", document(version, atif=atif(agent_name="calculator", storage=[storage])))


@pytest.mark.parametrize("version", [2, 4])
def test_each_releases_trajectory_is_read_back(s3, run_agents, version):
    bucket = f"version-{version}"
    s3.create_bucket(Bucket=bucket)
    reports = run_agents(storing(version, bucket), {"S3_SECRET": SECRET})
    assert all(report["ok"] for report in reports.values()), reports

    keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    stored = [json.load(s3.get_object(Bucket=bucket, Key=key)["Body"]) for key in keys]
    assert keys == [f"runs/nemo-relay-atif-{trajectory['session_id']}.json" for trajectory in stored]
    agents = [trajectory["extra"]["observed_events"][0]["name"] for trajectory in stored]
    assert sorted(agents) == sorted(f"agent-on-{release}" for release in reports)
    for trajectory in stored:
        assert trajectory["agent"]["name"] == "calculator"
        assert trajectory["final_metrics"] == {"total_prompt_tokens": 6, "total_completion_tokens": 2, "total_steps": 2}
        question, reply = trajectory["steps"]
        assert (question["message"], reply["message"]) == ("What is two and two?", "Four.")
        assert [(call["function_name"], call["arguments"]) for call in reply["tool_calls"]] == [
            ("add", {"a": 2, "b": 2})
        ]
    assert not [*Path().rglob("*.json")]


def test_a_missing_bucket_is_a_failure_and_each_trajectory_is_kept(s3, run_agents):
    reports = run_agents(storing(4, "missing"), {"S3_SECRET": SECRET})

    assert {(report["delivery"], *report["codes"]) for report in reports.values()} == {("failed", "delivery-failed")}
    assert len(trajectories()) == len(reports)
