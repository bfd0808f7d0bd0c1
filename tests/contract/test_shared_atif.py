"""The document of `run --config` doesn't take away a program's own ATIF, nor does the program take away the fleet's."""

import json
from pathlib import Path

import pytest

from support.collectors import Reply
from support.documents import atif, document, save

PROGRAM = Path(__file__).parents[1] / "support" / "line_programs" / "own_start.py"


def run(relay, own, fleets):
    save("fleet.toml", document(4, atif=fleets))
    words = ("run", "--written-for", "0.11", "--config", "fleet.toml", PROGRAM, json.dumps(document(4, atif=own)))
    return relay.warm_python("-m", "relay_compat", *words)


def only_trajectory(pattern):
    (file,) = Path().glob(pattern)
    return json.loads(file.read_text())


def test_each_folder_gets_the_trajectory_under_its_own_names(relay):
    own = atif(output_directory="own", filename_template="run-{session_id}.json", agent_name="shop", extra={"a": 1})
    place = "{metadata.team:-none}/{metadata.absent:-other}" if relay.since("0.7") else "blue/other"
    template = place + "-{session_id}.json"
    done = run(relay, own, atif(output_directory="fleet", filename_template=template, agent_name="fleet"))
    programs, fleets = only_trajectory("own/run-*.json"), only_trajectory("fleet/blue/other-*.json")
    assert {"name": "shop", "model_name": "unknown", "extra": {"a": 1}}.items() <= programs.pop("agent").items()
    assert fleets.pop("agent")["name"] == "fleet"
    assert programs == fleets
    assert done.err == ""


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize("is_the_programs", [True, False], ids=["the program's storage", "the fleet's storage"])
def test_a_folder_and_a_storage_both_get_it(relay, receiver, is_the_programs):
    storage = receiver()
    sections = [atif(storage=[{"type": "http", "endpoint": storage.url}]), atif(output_directory="folder")]
    run(relay, *(sections if is_the_programs else reversed(sections)))
    (request,) = storage.requests
    assert json.loads(request.body) == only_trajectory("folder/*.json")


def test_what_the_fleet_leaves_out_is_left_out_of_its_own_copy_only(relay):
    if not relay.since("0.11"):
        pytest.skip("the setting needs 0.11")
    run(relay, atif(output_directory="own"), atif(output_directory="fleet", include_observed_events=False))
    assert "observed_events" in only_trajectory("own/*.json")["extra"]
    assert "observed_events" not in only_trajectory("fleet/*.json")["extra"]


@pytest.mark.long
def test_a_fleet_that_now_leaves_more_out_gets_nothing_of_what_was_spooled(relay, receiver):
    if not relay.since("0.11"):
        pytest.skip("the setting needs 0.11")
    storage, own = receiver("scripted http_binary", reply=lambda request: Reply(503)), atif(output_directory="own")
    fleets = atif(storage=[{"type": "http", "endpoint": storage.url}])
    run(relay, own, fleets)
    storage.reply = lambda request: Reply()
    run(relay, own, fleets | {"include_observed_events": False})
    assert [b"observed_events" in request.body for request in storage.requests] == [False]
    assert len([*Path.home().rglob("*.batch")]) == 1


@pytest.mark.on_every_line_alike
def test_a_fleet_that_names_no_place_only_changes_the_programs_settings(relay):
    run(relay, atif(output_directory="own"), {"enabled": True, "agent_name": "fleet"})
    assert only_trajectory("**/*.json")["agent"]["name"] == "fleet"
