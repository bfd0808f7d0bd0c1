"""`run --written-for`, and what `written_for` makes of bad input. None of it depends on the release."""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.documents import atof, document, endpoint, events, file_sink, save, traces

RUN = ("-m", "relay_compat", "run")
LINE_SEEN = "import nemo_relay; print('0.6' if hasattr(nemo_relay, 'OpenInferenceConfig') else 'installed')"


@pytest.fixture
def newest(release):
    return release("0.11.2")


def command(name, source):
    """An executable on PATH, as a console script is."""
    path = Path.home() / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{source}")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}{os.pathsep}{os.environ['PATH']}"}


def test_the_lines_reach_a_command_and_its_children_beside_the_users_own_sitecustomize(newest):
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("print('own', end=' ')")
    Path("own/new_lib.py").write_text(LINE_SEEN)
    child = f"import importlib.util as u; u.find_spec('nemo_relay'); {LINE_SEEN}; import new_lib"
    source = f"""
import subprocess, sys
print(sys.argv[1:], sorted(name for name in sys.modules if name.startswith(("nemo_relay", "pydantic"))), flush=True)
subprocess.run([sys.executable, "-c", {child!r}])
sys.exit(7)
"""
    env = command("agent", source) | {"PYTHONPATH": f"{Path('own').absolute()}{os.pathsep}{newest.folder}"}
    env["PYTHONUNBUFFERED"] = "1"
    lines = ("--written-for", "0.6", "--written-for", "new_lib=0.11")
    done = newest.python(*RUN, *lines, "agent", "-m", "--config", env=env, check=False)
    assert done == (7, "own own ['-m', '--config'] []\nown 0.6\ninstalled\n", "")


def test_pytest_is_a_command_whose_patches_are_undone(newest):
    Path("test_old.py").write_text("""
from nemo_relay import plugin, tools
original = tools.execute
def test_patches(monkeypatch):
    monkeypatch.setattr(tools, "execute", "patched")
    monkeypatch.setattr("nemo_relay.plugin.clear", "patched")
    assert tools.execute == plugin.clear == "patched"
def test_sees_them_undone():
    assert tools.execute is original and plugin.clear() is None
""")
    env = {"PATH": str(Path(sys.executable).parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert "2 passed" in newest.python(*RUN, "--written-for", "test_old=0.6", "pytest", "-q", env=env).out


def test_a_child_without_relay_compat_runs_as_before_and_warns_if_it_imports_relay(newest):
    venv.create("bare", symlinks=True)
    Path("parent.py").write_text(
        "import subprocess, sys\nfor source in sys.argv[1:]: subprocess.run(['bare/bin/python', '-c', source])"
    )
    done = newest.python(*RUN, "--written-for", "0.6", "parent.py", "print('quiet')", LINE_SEEN)
    assert done.out == "quiet\ninstalled\n"
    assert done.err.count("imports nemo_relay but has no relay-compat") == 1


@pytest.mark.parametrize("lines", [(), ("--written-for", "0.6")])
def test_a_file_starts_in_a_command_and_in_its_children_and_is_emptied_once(newest, lines):
    save("a.toml", document(2, atof=atof(file_sink("${NAME}.jsonl", mode="overwrite"))))
    Path("out").mkdir()
    Path("out/events.jsonl").write_text('{"name": "stale"}\n')
    emit = "import nemo_relay; nemo_relay.scope.event({!r}); nemo_relay.subscribers.flush()".format
    child = f"subprocess.run([sys.executable, '-c', {emit('child')!r}], cwd='out')"
    source = f"{emit('parent')}\nimport subprocess, sys; {child}"
    env = command("agent", source) | {"NAME": "events"}
    newest.python(*RUN, "--config", "a.toml", "--expand-variables", *lines, "agent", env=env)
    assert [event["name"] for event in events()] == ["parent", "child"]


def test_a_command_whose_relay_refuses_the_file_ends_even_if_it_guards_its_import(newest):
    save("a.toml", document(2, atof=atof(file_sink(output_directory="/dev/null/a"))))
    env = command("agent", "try:\n    import nemo_relay\nexcept Exception:\n    pass")
    done = newest.python(*RUN, "--config", "a.toml", "--written-for", "0.6", "agent", env=env, check=False)
    assert done.code == 1
    assert "unwritable-folder" in done.err


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["--written-for", "0.5", "true"], "knows 0.6 to"),
        (["--written-for", "old-lib=0.6", "true"], "name it as `import` does"),
        (["--written-for", "0.6", "--written-for", "0.7", "true"], "gives the program both 0.6 and 0.7"),
        (["--written-for", "0.6", "no-such-command"], "no such command on PATH"),
        (["--written-for", "0.6", "--config", "missing.toml", "true"], "missing.toml"),
        (["--spans-as", "new", "true"], "write it like 0.7"),
    ],
)
def test_bad_usage_starts_nothing(words, remedy):
    done = subprocess.run([sys.executable, *RUN, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert remedy in done.stderr


OWN_DOCUMENT = """
from nemo_relay import plugin
async def main():
    report = plugin.validate(given["plain"])
    answer([each["level"] for each in report.get("config", report)["diagnostics"]])
    if hasattr(plugin, "activate"):
        async with plugin.activate(given["cached"]) as activation:
            answer(activation.report["resolved_config"]["components"][0]["config"]["response_cache"]["priority"])
asyncio.run(main())
"""


def test_a_programs_document_means_what_it_did_on_its_line(newest):
    cached = {"kind": "adaptive", "config": {"response_cache": {"namespace": "shop"}}}
    plain = document(4, opentelemetry=traces(endpoint("http://collector.invalid:4318")))  # only validated
    script = newest.script(OWN_DOCUMENT, plain=plain, cached={"components": [cached]})
    assert newest.python(*RUN, "--written-for", "0.8", script).answers == [[]]
    assert newest.python(*RUN, "--written-for", "0.9", script).answers == [["error"], 50]


def test_sigterm_closes_what_the_program_started(newest, receiver):
    collector = receiver()
    source = """
        asyncio.run(nemo_relay.plugin.initialize(given["document"]))
        emit()
        print(flush=True)
        while True:
            time.sleep(0.01)
    """
    script = newest.script(source, document=document(3, opentelemetry=traces(endpoint(collector.url))))
    with newest.start(*RUN, "--written-for", "0.6", script) as child:
        child.stdout.readline()
        child.terminate()
        assert child.wait(60) == -signal.SIGTERM
    assert collector.span_names == ["agent"]


BAD_CALLS = """
def said(*arguments, **keywords):
    try:
        relay_compat.written_for(*arguments, **keywords)
    except relay_compat.RelayCompatError as error:
        answer(str(error))

for line in ("0.5", "latest", 0.6, None):
    said(line)
for packages in (["old"], {"old.sub": "0.6"}, {"nemo_relay": "0.6"}):
    said(packages=packages)
said("0.6", alow_loss=True)
said("0.6", close_timeout=-1)
from nemo_relay.plugin import initialize
said("0.6")
del initialize
said("0.6")
said("0.7")
said(packages={"old": "0.7"})
said(packages={"old": "0.8"})
"""


def test_bad_input_is_told_with_its_remedy(release):
    remedies = [
        *("knows 0.6 to", "write it like 0.7", "is given as text", "name a line"),
        *("maps names to lines", "not a top-level package", "always sees the installed Relay"),
        *("has no keyword alow_loss", "a timeout is a number"),
        "__main__ has already taken nemo_relay.plugin.initialize",
        *("this process is already written for Relay 0.6", "the package old is already written for Relay 0.7"),
    ]
    for message, remedy in zip(release("0.11.2").run(BAD_CALLS).answers, remedies, strict=True):
        assert remedy in message
