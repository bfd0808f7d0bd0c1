from pathlib import Path

import pytest

from support.documents import atif, atof, document, events, file_sink, save, trajectories


def test_a_folder_is_never_named_after_its_placeholder(relay):
    script = """
    try:
        relay_compat.activate("a.toml")
    except relay_compat.ConfigError as problem:
        answer([finding.code for finding in problem.findings])
    with relay_compat.activate("a.toml", expand_variables=True):
        emit()
    """
    sink = file_sink(output_directory="${DIR}")
    save("a.toml", document(4, atof=atof(sink), atif=atif(output_directory="${NONE:-trajectories}")))
    assert relay.run(script, env={"DIR": "out"}).answer == ["unexpanded-placeholder"] * 2
    assert (len(events()), len(trajectories())) == (2, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["a.toml", "out", "trajectories"]


def test_a_trajectory_without_the_metadata_that_its_name_needs_is_still_written(relay):
    if not relay.since("0.7"):
        pytest.skip("0.6 refuses such a template")
    whole = document(4, atif=atif(output_directory="out", filename_template="{metadata.team}/{session_id}.json"))
    relay.run('with relay_compat.activate(given["document"]): emit()', document=whole)

    assert [path.parent.name for path in Path("out").rglob("*.json")] == ["unknown"]
