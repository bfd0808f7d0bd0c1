"""`--written-for auto` gives each file the line that its metadata asks for, and each line sees its own version."""

import json
import re
from pathlib import Path

import pytest

from relay_compat._releases import resolve

pytestmark = pytest.mark.on_every_line_alike
REPORTER = (Path(__file__).parents[1] / "support" / "line_programs" / "own_line.py").read_text()


def write(path, text=REPORTER):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def install(name, *requirements, module=None, site="site-packages"):
    """Leaves a distribution with one module, as an installer does."""
    file, info = f"{module or name}.py", f"{site}/{name}-1.0.dist-info"
    requires = "".join(f"Requires-Dist: {each}\n" for each in requirements)
    write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}")
    write(f"{info}/RECORD", f"{file},,\n")
    write(f"{site}/{file}")


def run(relay, *words, lines=("auto",)):
    path = ":".join(map(str, filter(None, [relay.folder, Path("site-packages").absolute(), Path("edited").absolute()])))
    flags = (word for line in lines for word in ("--written-for", line))
    return relay.python("-m", "relay_compat", "run", *flags, *words, env={"PYTHONPATH": path})


def line_of(relay):
    return resolve(relay.version).line.name


def test_each_package_gets_its_own_line_and_a_script_its_projects(relay):
    install("capped", "nemo-relay>=0.7.1,<0.8")
    install("by_extra", "NeMo_Relay[langchain] (>=0.8,<0.9) ; extra == 'relay'", "nemo-relay-cli-bin==0.6.0")
    install("by_marker", "nemo-relay<0.7; python_version < '3'", "nemo-relay==0.9.2; python_version >= '3'")
    install("open_ended", "nemo-relay>=0.6")
    install("ours_a", "nemo-relay==0.6.*", module="shared/a")
    install("ours_b", "nemo-relay==0.10.*", module="shared/b")
    install("unrelated", "requests")
    install("overruled", "nemo-relay<0.7")
    install("editable", "nemo-relay~=0.8.0", module="unused")
    origin = {"url": Path("edited").absolute().as_uri(), "dir_info": {"editable": True}}
    write("site-packages/editable-1.0.dist-info/direct_url.json", json.dumps(origin))
    write("edited/in_place.py")
    write("project/requirements.txt", "nemo-relay==0.10.*\n")
    write("project/src/main.py")
    modules = ("capped", "by_extra", "by_marker", "open_ended", "shared.a", "shared.b", "unrelated", "overruled")
    done = run(relay, "project/src/main.py", *modules, "in_place", lines=("auto", "overruled=0.9"))
    assert {name: seen["line"] for name, seen in done.answer.items()} == {
        "__main__": "0.10",
        "capped": "0.7",
        "by_extra": "0.8",
        "by_marker": "0.9",
        "open_ended": line_of(relay),
        "shared.a": "0.6",
        "shared.b": "0.10",
        "unrelated": "0.10",
        "overruled": "0.9",
        "in_place": "0.8",
    }
    assert done.answer["by_marker"]["versions"] == ["0.9.2"]
    assert done.answer["open_ended"]["versions"] == [relay.version]
    (warning,) = done.err.splitlines()
    assert "overruled 1.0 requires nemo-relay <0.7, but is given line 0.9" in warning


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({}, "0.8"),
        ({"main.py": f'# /// script\n# dependencies = ["nemo-relay==0.7.*"]\n# ///\n{REPORTER}'}, "0.7"),
        ({"uv.lock": 'version = 1\n[[package]]\nname = "nemo-relay"\nversion = "0.11.2"\n'}, "0.8"),
        ({"requirements.txt": "nemo-relay==0.7.3", "requirements-override.txt": "nemo-relay==0.11.2"}, "0.7"),
    ],
    ids=["no pin", "its own header", "the lock of an override", "the file of an override"],
)
def test_a_script_with_no_pin_of_its_own_follows_its_packages(relay, files, line):
    install("adapter", "nemo-relay>=0.8,<0.9; extra == 'runtime'")
    for name, text in ({"main.py": REPORTER} | files).items():
        write(name, text)
    done = run(relay, "main.py")
    assert (done.answer["__main__"]["line"], done.err) == (line, "")


def test_a_package_in_a_folder_that_the_program_adds_later_gets_its_line(relay):
    install("vendored", "nemo-relay==0.7.*", site="vendor")
    write("requirements.txt", "nemo-relay==0.9.*\n")
    write("main.py", f"import sys\nsys.path.append('vendor')\n{REPORTER}")
    seen = run(relay, "main.py", "vendored").answer
    assert (seen["__main__"]["line"], seen["vendored"]["line"]) == ("0.9", "0.7")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "it has no pin"),
        ({"requirements.txt": "nemo-relay==0.5.0"}, r"requirements.txt:1 pins nemo-relay 0.5.0, which is none of"),
        ({"constraints.txt": "nemo-relay<0.6"}, r"constraints.txt:1 pins nemo-relay <0.6, which is none of"),
        (
            {"requirements-a.txt": "nemo-relay==0.7.3", "requirements-b.txt": "nemo-relay>=0.9"},
            r"its pins of nemo-relay disagree: 0.7.3 in \S+-a.txt:1, >=0.9 in \S+-b.txt:1",
        ),
    ],
    ids=["no pin", "too old", "constrained", "conflict"],
)
def test_where_nothing_tells_it_says_why_and_names_the_flag(relay, files, cause):
    for name, text in ({"main.py": REPORTER} | files).items():
        write(name, text)
    done = run(relay, "main.py")
    assert done.answer["__main__"]["line"] == line_of(relay)
    assert re.search(f"nothing tells which Relay .*{cause}", done.err)
    assert done.err.count("--written-for LINE") == 1


def test_a_program_sees_its_lines_version_while_we_see_the_true_one(relay):
    write("main.py")
    seen = run(relay, "main.py", lines=("0.7",)).answer["__main__"]
    assert seen["versions"] == [relay.version if line_of(relay) == "0.7" else "0.7.3"]
    assert seen["detected"] == relay.version


@pytest.mark.parametrize(("flag", "own"), [("auto", "0.7"), ("0.7", "auto")])
def test_auto_gives_way_to_a_named_line_whoever_names_it(relay, flag, own):
    write("requirements.txt", "nemo-relay==0.9.*\n")
    write("reporter.py")
    write("main.py", f"import relay_compat\nrelay_compat.written_for({own!r})\nexec(open('reporter.py').read())")
    assert run(relay, "main.py", lines=(flag,)).answer["__main__"]["line"] == "0.7"
