from pathlib import Path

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
