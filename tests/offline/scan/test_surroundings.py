"""What bears on a verdict besides a use of the API: how the project is started, what it depends on, and its gateway."""

import shlex
from textwrap import indent

import pytest

from support.projects import SITE, entry, environment, installed, lock, pinned, plugins, pyproject

OPEN = {"requirements.txt": "nemo-relay>=0.6,<1"}
WITH_US = {"requirements-ops.txt": "relay-compat"}
OLD = "import nemo_relay\nif __name__ == '__main__':\n    nemo_relay.tools.call_end(handle, 1)\n"
DECLARE = "import relay_compat\nrelay_compat.written_for({})\n"
EMITS = "import nemo_relay\nnemo_relay.scope.event('a')\n"


def outcome(project):
    upgrade = project["upgrade"]
    return sorted({finding["code"] for finding in upgrade["blockers"]}) or upgrade["verdict"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.py": DECLARE.format("'0.6'") + OLD, ".nemo-relay/plugins.toml": plugins(2)}, "ready"),
        ({"a.py": OLD, "Dockerfile": 'CMD ["relay-compat", "run", "--written-for", "0.7", "a.py"]'}, "ready"),
        ({"a.py": OLD, "pod.yaml": "command:\n- relay-compat\n- run\n- --written-for\n- '0.6'\n- serve"}, "ready"),
        ({"a.py": "import boot\n" + OLD, "boot.py": DECLARE.format("'0.6'")}, "ready"),
        ({"src/old/a.py": OLD, "main.py": DECLARE.format("packages={'old': '0.7'}") + "import old.a"}, "ready"),
        ({"src/new/a.py": OLD, "main.py": DECLARE.format("packages={'old': '0.7'}")}, ["plain-tool-result"]),
        ({"a.py": DECLARE.format("'0.8'") + OLD}, ["plain-tool-result"]),
        ({"a.py": DECLARE.format("'0.6'") + "from nemo_relay.plugin import activate"}, ["api-too-new"]),
        (
            {"a.py": DECLARE.format("'0.6'") + "from nemo_relay.plugin import initialize_with_dynamic_plugins"},
            ["api-removed"],
        ),
        ({"a.py": OLD, "other.py": DECLARE.format("'0.6'")}, ["plain-tool-result"]),
        ({"a.py": OLD, "run.sh": "relay-compat run --written-for=0.6 other.py"}, ["plain-tool-result"]),
        ({"a.py": OLD, "ci.sh": "relay-compat verify --written-for 0.6 -- a.py"}, ["plain-tool-result"]),
        ({"a.py": OLD, "run.sh": "# relay-compat run --written-for 0.6 a.py"}, ["plain-tool-result"]),
        ({"b.py": "from nemo_relay.plugin import clear", "conftest.py": DECLARE.format("'0.6'")}, ["api-removed"]),
        ({"a.py": DECLARE.format("os.environ['LINE']")}, "unchecked"),
        ({"a.py": "from nemo_relay.tools import execute\n" + DECLARE.format("'0.6'")}, "unchecked"),
    ],
)
def test_code_is_judged_as_of_the_line_that_it_is_written_for(scan, files, expected):
    assert outcome(scan(OPEN | WITH_US | files, "--to", "0.11")["."]) == expected


@pytest.mark.parametrize(
    ("pin", "code", "target", "line"),
    [
        (">=0.6", OLD, "0.11", "0.6"),
        ("==0.7.3", OLD, "0.11", "0.7"),
        ("==0.11.2", OLD, "0.11", "0.6"),
        (">=0.6", "from nemo_relay import ToolExecutionResult\nfrom nemo_relay.plugin import clear", "0.11", "0.8"),
        (">=0.6", "from nemo_relay.plugin import activate", "0.6", "0.9"),
        (">=0.6", "from nemo_relay import LlmCodecIdentity", "0.6", None),
        (">=0.6", "from nemo_relay.plugin import initialize_with_dynamic_plugins", "0.11", None),
        (">=0.6", "import nemo_relay\nframework.use(nemo_relay)", "0.11", None),
        ("==0.6.0", EMITS, "0.11", None),
    ],
)
def test_the_alternative_is_given_where_written_for_would_serve(scan, pin, code, target, line):
    files = {"requirements.txt": f"nemo-relay{pin}", "a.py": code}
    alternative = scan(files, "--to", target)["."]["upgrade"]["alternative"]
    assert (alternative and shlex.split(alternative)[:4]) == (line and ["relay-compat", "run", "--written-for", line])


def test_unchecked_names_the_place_and_the_command_and_fails_nothing(scan, cli):
    script = "import nemo_relay\nif __name__ == '__main__':\n    framework.use(nemo_relay)"
    files = {"pyproject.toml": pyproject("nemo-relay"), "uv.lock": lock("0.7.3"), "-it's $(a).py": script}
    project = scan(files, "--to", "0.11")["."]
    assert [(each["code"], each["path"], each["line"]) for each in project["findings"]] == [
        ("unchecked", "-it's $(a).py", 3)
    ]
    words = ["relay-compat", "verify", "--relay", "0.7.3", "--relay", "0.11.2", "--", "./-it's $(a).py"]
    assert shlex.split(project["upgrade"]["command"]) == words
    for form in ("text", "markdown", "github"):
        shown = cli("scan", ".", "--to", "0.11", "--fail-on", "warning", "--format", form)
        assert (shown.code, shlex.join(words) in shown.out, "unchecked: 1" in shown.out) == (0, True, True)


def test_a_change_of_behaviour_counts_only_for_a_move_across_it(scan):
    files = {"pyproject.toml": pyproject("nemo-relay"), "a.py": "from nemo_relay import capture_propagation_context"}
    assert outcome(scan(files | {"uv.lock": lock("0.8.4")}, "--to", "0.11")["."]) == "unchecked"
    assert outcome(scan(files | {"uv.lock": lock("0.9.4")}, "--to", "0.11")["."]) == "ready"


ASK = "import nemo_relay\nasync def ask(): return await nemo_relay.llm.execute('m', request, ask)\n"


@pytest.mark.parametrize(
    ("caller", "up", "down"),
    [
        ("try: await ask()\nexcept RuntimeError: pass", "unchecked", "unchecked"),
        ("with suppress(RuntimeError): await ask()", "unchecked", "unchecked"),
        ("RETRY = (RuntimeError, OSError)", "unchecked", "unchecked"),
        ("try: await ask()\nexcept Exception as e: isinstance(e, RuntimeError)", "unchecked", "unchecked"),
        ("try: await ask()\nexcept ValueError: pass", "ready", "unchecked"),
        ("try: await ask()\nexcept (KeyboardInterrupt, RateLimit): pass", "ready", "unchecked"),
        ("try: await ask()\nexcept Exception as e: raise RuntimeError from e  # a RuntimeError", "ready", "ready"),
        ("try: asyncio.get_running_loop()\nexcept RuntimeError: pass", "ready", "ready"),
        ("class Failed(RuntimeError):\n    '''A RuntimeError, except for its name.'''", "ready", "ready"),
    ],
)
def test_code_that_tells_exceptions_apart_is_unchecked_where_a_callback_s_change(scan, caller, up, down):
    files = {"pyproject.toml": pyproject("nemo-relay"), "a.py": ASK, "b.py": caller}
    moves = [("0.9.4", "0.10"), ("0.10.4", "0.9"), ("0.10.4", "0.11")]
    outcomes = [outcome(scan(files | {"uv.lock": lock(old)}, "--to", new)["."]) for old, new in moves]
    assert outcomes == [up, down, "ready"]


CAPPED = ["dependency-excludes-target"]
VENV = environment("0.7.3")
CAPPER = installed("host", "Nemo_Relay (>=0.7,<0.8)")
UNDER_EXTRA = installed("host", 'nemo-relay<0.8; extra == "tracing"')


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (VENV | CAPPER, CAPPED),
        (VENV | installed("host", "nemo-relay>=0.7", "nemo-relay-plugin<0.3", code=EMITS), "ready"),
        (VENV | installed("host", "nemo-relay>=0.5,<1", code=OLD), "unchecked"),
        (VENV | UNDER_EXTRA, "ready"),
        (VENV | installed("host", "nemo-relay>=0.7"), "unchecked"),
        (VENV | CAPPER | {f"{SITE}/host-1.0.dist-info/direct_url.json": '{"dir_info": {"editable": true}}'}, "ready"),
        (VENV | UNDER_EXTRA | {"requirements-a.txt": "Host[a, tracing]"}, CAPPED),
        (VENV | UNDER_EXTRA | installed("app", "host[tracing]"), CAPPED),
        (VENV | UNDER_EXTRA | installed("app", 'host[tracing]; extra == "all"'), "ready"),
        (VENV | installed("relay_compat", 'nemo-relay==0.6.*; extra == "v06"', code=OLD), "ready"),
        (
            {"poetry.lock": lock("0.7.3", more=entry("host", more='[package.dependencies]\nnemo-relay = "^0.7"'))},
            CAPPED,
        ),
        ({"pdm.lock": lock("0.7.3", more=entry("host", more='dependencies = ["nemo-relay<0.8"]'))}, CAPPED),
        ({"uv.lock": lock("0.7.3", more=entry("host", more='dependencies = [{name = "nemo-relay"}]'))}, "unchecked"),
        (
            {"uv.lock": lock("0.7.3", more=entry("app", more='source.virtual = "."\ndependencies = ["nemo-relay"]'))},
            "ready",
        ),
        ({"requirements-a.txt": "host[nemo-relay]==1.0"}, "unchecked"),
    ],
)
def test_a_dependency_that_requires_relay_counts(scan, files, expected):
    assert outcome(scan(OPEN | files, "--to", "0.11")["."]) == expected


@pytest.mark.parametrize(
    ("files", "codes"),
    [
        ({}, ["no-exporter"]),
        ({"plugins.toml": plugins(3)}, ["no-exporter"]),
        ({"tests/b.py": "from nemo_relay import subscribers\nsubscribers.register('a', print)"}, ["no-exporter"]),
        ({"b.py": "from nemo_relay import subscribers\nsubscribers.register('a', print)"}, []),
        ({"b.py": "import nemo_relay\nnemo_relay.AtofExporter(config).register('a')"}, []),
        ({"b.py": "import relay_compat\nrelay_compat.activate()"}, []),
        ({"b.py": "import nemo_relay\nframework.use(nemo_relay)"}, []),
        ({"Procfile": "web: relay-compat run a.py"}, []),
        (VENV | installed("host", "nemo-relay"), []),
    ],
)
def test_events_that_nothing_exports_are_a_warning(scan, files, codes):
    assert scan(pinned("0.7.3") | {"a.py": EMITS} | files)["."]["codes"] == codes


@pytest.mark.parametrize(
    ("pins", "codes"),
    [
        ("nemo-relay==0.6.0\nnemo-relay-cli-bin==0.7.0", ["gateway-mismatch"]),
        ("nemo-relay-cli-bin>=0.9,<0.10", ["gateway-mismatch"]),
        ("nemo-relay==0.6.0\nnemo-relay-cli-bin==0.6.0", []),
        ("nemo-relay==0.7.3\nnemo-relay-cli-bin==0.7.3", ["wrong-config-version"]),
    ],
)
def test_the_gateway_must_take_the_document_too(scan, pins, codes):
    assert scan({"requirements.txt": pins, "plugins.toml": plugins(2)})["."]["codes"] == codes


def test_a_document_that_the_program_converts_is_not_the_gateway_s(scan):
    files = {"plugins.toml": plugins(2), "a.py": "import relay_compat\nrelay_compat.activate('plugins.toml')"}
    assert scan({"requirements.txt": "nemo-relay==0.6.0\nnemo-relay-cli-bin==0.7.0"} | files)["."]["codes"] == []


def test_migrate_is_no_fix_if_the_gateway_would_refuse_the_result(scan):
    files = {"requirements.txt": "nemo-relay>=0.6\nnemo-relay-cli-bin==0.6.0", "plugins.toml": plugins(2)}
    assert outcome(scan(files, "--to", "0.11")["."]) == ["gateway-mismatch"]


def config_map(text):
    return f"kind: ConfigMap\ndata:\n  plugins.toml: |\n{indent(text, '    ')}"


def test_documents_in_yaml_are_judged_and_migrated(scan, cli):
    files = pinned("0.7.3") | {"k8s/a.yaml": "---\n".join([config_map(plugins(2))] * 2), "k8s/b.yaml": "a: {{ b }}"}
    assert [(each["code"], each["line"]) for each in scan(files)["."]["findings"]] == [
        ("wrong-config-version", 8),
        ("wrong-config-version", 18),
    ]
    command = shlex.split(scan({}, "--to", "0.7")["."]["upgrade"]["command"])
    assert (command.count("k8s/a.yaml"), cli(*command[1:]).code) == (1, 0)
    assert outcome(scan({}, "--to", "0.7")["."]) == "ready"


def test_a_mounted_document_may_go_through_relay_compat(scan):
    image = "ENV RELAY_COMPAT_CONFIG=/etc/relay/plugins.toml\nCMD relay-compat run a.py"
    files = {"a.yaml": config_map(plugins(2)), "Dockerfile": image} | WITH_US
    assert scan(pinned("0.7.3") | files)["."]["codes"] == []


def test_a_template_is_unchecked(scan, cli):
    template = config_map(plugins("{{ .Values.version }}")) + "{{- end }}\n"
    assert outcome(scan(pinned("0.7.3") | {"templates/a.yaml": template}, "--to", "0.7")["."]) == "unchecked"
    assert cli("scan", ".", "--to", "0.7", "--fail-on", "warning").code == 0


def test_a_component_that_was_not_judged_is_unchecked(scan):
    document = plugins(3) + '[[components]]\nkind = "acme.audit"\n'
    files = {"plugins.toml": document, "a.py": "from nemo_relay import plugin\nplugin.register('acme.audit', Audit())"}
    assert outcome(scan(pinned("0.7.3") | files, "--to", "0.7")["."]) == "unchecked"


def test_a_script_with_its_own_header_is_its_own_project(scan):
    script = '# /// script\n# dependencies = ["nemo-relay==0.6.0"]\n# ///\n' + OLD
    projects = scan(pinned("0.9.4") | {"tools/job.py": script, "plugins.toml": plugins(4)})
    assert {path: (each["detection"]["line"], each["codes"]) for path, each in projects.items()} == {
        ".": ("0.9", []),
        "tools/job.py": ("0.6", []),
    }


def test_a_script_with_its_own_header_may_declare_its_line(scan):
    script = '# /// script\n# dependencies = ["nemo-relay==0.9.4"]\n# ///\n' + DECLARE.format("'0.6'") + OLD
    assert outcome(scan({"job.py": script}, "--to", "0.9")["job.py"]) == "ready"


def test_a_script_has_the_documents_that_it_names(scan):
    script = '# /// script\n# dependencies = ["nemo-relay==0.7.3"]\n# ///\nopen("job.toml")'
    assert scan({"job.py": script, "job.toml": plugins(2)})["job.py"]["codes"] == ["wrong-config-version"]


def test_files_that_are_too_much_to_follow_leave_it_unchecked(scan):
    holder = "import nemo_relay\nclass A:\n    relay = nemo_relay"
    large = "def stop(host): host.relay.plugin.clear()\n" + "#" * 600_000
    assert outcome(scan(OPEN | {"a.py": holder, "b.py": large}, "--to", "0.11")["."]) == "unchecked"


def test_a_module_named_setup_makes_no_project(scan):
    files = {"app/__init__.py": "", "app/setup.py": "", "app/a.py": OLD}
    assert scan(pinned("0.9.4") | files)["."]["codes"] == ["plain-tool-result"]


def test_an_unknown_code_to_ignore_is_a_warning(cli):
    done = cli("scan", ".", "--ignore", "api-remove,mixed-api", "--format", "json")
    assert (done.code, done.json["projects"], done.err.count("unknown-code")) == (0, [], 1)
    assert "did you mean api-removed?" in done.err
