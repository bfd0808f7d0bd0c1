"""Ordinary code is followed whatever its length, and code that would take too long is unchecked."""

import pytest

from support.projects import environment, installed, pinned, plugins

HEAD = "import nemo_relay as nr\n"
TIMES = 400


def repeated(template, times=TIMES):
    return "".join(template.format(number, number + 1) for number in range(times))


ORDINARY = {
    "one variable": "async def f():\n" + repeated("    r = await nr.tools.execute('t', {{}}, g)\n    r['a']\n"),
    "one attribute": repeated(
        "class A{}:\n    def __init__(self): self.r = nr\n    def f(self): self.r.plugin.clear()\n"
    ),
    "one method": repeated(
        "class A{}:\n    def f(self, a): return 1\n    def g(self): nr.tools.execute('t', 1, self.f)\n"
    ),
    "one local name": repeated("def f{}():\n    p = nr.plugin\n    p.clear()\n"),
}
ENTANGLED = {
    "a chain of names": "a0 = nr\n" + repeated("a{1} = a{0}\n", 2000) + "a2000.plugin.clear()\n",
    "every assignment to every read": repeated("if a: r = nr\nr.plugin.clear()\n", 2000),
}


@pytest.mark.parametrize("shape", ORDINARY)
def test_each_use_in_long_ordinary_code_is_found(scan, shape):
    findings = scan(pinned("0.9.4") | {"a.py": HEAD + ORDINARY[shape]})["."]["findings"]
    assert [finding["severity"] for finding in findings].count("error") == TIMES


@pytest.mark.parametrize("shape", ENTANGLED)
def test_entangled_code_is_unchecked_and_the_rest_is_still_judged(scan, shape):
    files = pinned("0.9.4") | {"a.py": HEAD + ENTANGLED[shape], "plugins.toml": plugins(2)}
    project = scan(files, "--to", "0.9")["."]
    assert (project["codes"], project["findings"][0]["path"]) == (
        ["unchecked", "wrong-config-version", "needs-migration"],
        "a.py",
    )
    assert project["upgrade"]["verify"].startswith("relay-compat verify")


@pytest.mark.parametrize(
    "code", [ENTANGLED["a chain of names"], " and ".join(["nr.plugin.clear()"] * 2000)], ids=range(2)
)
def test_an_entangled_dependency_is_unchecked(scan, code):
    files = environment("0.7.3") | installed("host", "nemo-relay", code=HEAD + code)
    upgrade = scan({"requirements.txt": "nemo-relay"} | files, "--to", "0.11")["."]["upgrade"]
    assert upgrade["verdict"] == "unchecked"


def test_a_document_that_many_calls_are_given_is_judged_once(scan):
    sinks = repeated("{{'type': 'file', 'filename': '{}'}}, ")
    settings = f"{{'version': 2, 'atof': {{'enabled': True, 'sinks': [{sinks}]}}}}"
    code = f"D = {{'components': [{{'kind': 'observability', 'config': {settings}}}]}}\n"
    files = pinned("0.7.3") | {"a.py": HEAD + code + repeated("nr.plugin.initialize(D)\n")}
    assert scan(files)["."]["codes"] == ["wrong-config-version"]


def test_a_name_is_followed_into_the_files_of_a_large_project(scan):
    files = {f"m{number}.py": HEAD for number in range(120)} | {"last.py": "from m99 import nr\nnr.plugin.clear()"}
    assert [each["path"] for each in scan(pinned("0.9.4") | files)["."]["findings"]] == ["last.py"]
