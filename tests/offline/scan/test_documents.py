"""Documents on their project's release, and projects on the way to a target."""

import json
import shlex

import pytest

from support.projects import lock, pinned, plugins, pyproject, write

V2 = plugins(2, 'opentelemetry = {enabled = true, endpoint = "https://otel.example.invalid/v1/traces"}')
DISCOVERED = ".nemo-relay/plugins.toml"


def endpoint(version, more):
    listed = f'[{{endpoint = "https://otel.example.invalid", service_name = "a", {more}}}]'
    return plugins(version, f"opentelemetry = {{enabled = true, endpoints = {listed}}}")


def errors(project):
    return [finding["code"] for finding in project["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize(
    ("release", "files", "codes"),
    [
        ("0.6.0", {DISCOVERED: V2}, []),
        ("0.7.3", {"deploy/telemetry.toml": V2}, ["wrong-config-version"]),
        (
            "0.10.4",
            {"relay.json": json.dumps({"components": [{"kind": "observability", "config": {"version": 3}}]})},
            ["wrong-config-version"],
        ),
        ("0.7.3", {"plugins.toml": plugins(3, "")}, ["exports-nothing"]),
        ("0.7.3", {"app.toml": "a = 1\n# [[components]]\n  # kind = 'observability'"}, []),
        ("0.8.4", {DISCOVERED: plugins(4)}, ["project-file-ignored"]),
        ("0.8.4", {DISCOVERED: plugins(4), "a.py": f"import nemo_relay\nopen('{DISCOVERED}')"}, []),
        ("0.8.4", {DISCOVERED: plugins(4), "Dockerfile": f"COPY {DISCOVERED} /etc/nemo-relay/"}, []),
        ("0.8.4", {"plugins.toml": endpoint(4, 'type = "full", header_env = {authorization = "UNSET"}')}, []),
    ],
)
def test_a_document_is_checked_against_its_release(scan, release, files, codes):
    assert scan(pinned(release) | files)["."]["codes"] == codes


@pytest.mark.parametrize("name", ["plugins.toml", "telemetry.toml"])
def test_a_misspelled_kind_exports_nothing(scan, name):
    misspelled = plugins(3).replace("observability", "observabilty")
    assert "exports-nothing" in scan(pinned("0.7.3") | {name: misspelled})["."]["codes"]


@pytest.mark.parametrize(
    ("header", "is_literal"),
    [
        ('Authorization = "Bearer s3cret"', True),
        ('x-honeycomb-key = "s3cret"', True),
        ('x-honeycomb-team = "s3cret"', True),
        ('uptrace-dsn = "https://s3cret@a.invalid"', True),
        ('x-upstream = "Bearer s3cret"', True),
        ('x-auth-type = "oauth"', False),
        ('authorization = "Bearer ${TOKEN}"', False),
        ('x-tenant = "blue"', False),
    ],
)
def test_a_literal_credential_is_found_and_not_shown(scan, header, is_literal):
    project = scan(pinned("0.7.3") | {"plugins.toml": endpoint(3, f'type = "full", headers = {{{header}}}')})["."]
    assert ("literal-credential" in project["codes"]) == is_literal
    assert "s3cret" not in str(project)


@pytest.mark.parametrize(
    "loader",
    [
        {"a.py": "import relay_compat\nrelay_compat.activate('relay/plugins.toml')"},
        {"a.py": "from relay_compat import activate as go\nP = HERE / 'relay/plugins.toml'\ngo(source=P)"},
        {"Dockerfile": 'CMD ["relay-compat", "run", "--config", "/app/relay/plugins.toml", "a.py"]'},
        {
            "compose.yaml": "environment:\n  RELAY_COMPAT_CONFIG: ./relay/plugins.toml",
            "Procfile": "a: relay-compat run a",
        },
        {".env": "RELAY_COMPAT_CONFIG=relay/plugins.toml", "a.py": "import relay_compat\nrelay_compat.activate()"},
        {"Dockerfile": 'RUN pip install relay-compat\nENV RELAY_COMPAT_RUN="--config /app/relay/plugins.toml"'},
    ],
)
def test_only_a_file_loaded_through_relay_compat_is_judged_by_whether_it_converts(scan, loader):
    files = {"requirements.txt": "nemo-relay==0.7.3\nrelay-compat", "relay/plugins.toml": V2, "raw/plugins.toml": V2}
    project = scan(files | loader)["."]
    assert [(found["code"], found["path"]) for found in project["findings"]] == [
        ("wrong-config-version", "raw/plugins.toml")
    ]


def test_a_finding_has_its_line_and_is_silenced_only_there(scan):
    headers = "a-key = 'a' # relay-compat: ignore[literal-credential]\nb-key = 'b'"
    text = plugins(2, f"[components.config.opentelemetry.headers]\n{headers}")
    found = scan(pinned("0.7.3") | {"plugins.toml": text})["."]["findings"]
    assert [(each["code"], each["line"]) for each in found] == [("literal-credential", 8), ("wrong-config-version", 5)]


def test_relay_compat_cannot_save_a_loss_or_a_file_that_relay_discovers(scan):
    loader = {"a.py": "import relay_compat\nrelay_compat.activate(arguments.config)"}
    logs = plugins(
        4,
        'opentelemetry.enabled = true\nopentelemetry.logs = {enabled = true, endpoints = [{endpoint = "https://a.invalid"}]}',
    )
    assert "unsupported-by-release" in errors(scan(pinned("0.7.3") | loader | {"plugins.toml": logs})["."])
    flat = plugins(1, 'atof = {enabled = true, filename = "a"}')
    assert errors(scan({"plugins.toml": V2, DISCOVERED: flat})["."]) == ["discovered-file-conflict"]


def test_this_machine_plays_no_part(scratch, scan, monkeypatch):
    files = pinned("0.10.4") | {"plugins.toml": V2, "a.py": "import relay_compat\nrelay_compat.activate()"}
    before = scan(files)
    write(scratch.parent, {"home/.config/nemo-relay/plugins.toml": "broken", DISCOVERED: "broken"})
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "a=b")
    assert scan({}) == before


def test_a_fault_on_only_some_possible_releases_is_a_warning(scan):
    files = {"requirements.txt": "nemo-relay>=0.6,<0.8", "two/plugins.toml": V2, "four/plugins.toml": plugins(4)}
    found = [(each["path"], each["severity"]) for each in scan(files)["."]["findings"]]
    assert found == [("requirements.txt", "warning"), ("four/plugins.toml", "error"), ("two/plugins.toml", "warning")]


def test_a_project_in_conflict_is_still_checked(scan):
    files = {"pyproject.toml": pyproject("nemo-relay==0.8.*"), "uv.lock": lock("0.7.3"), "plugins.toml": V2}
    assert errors(scan(files)["."]) == ["relay-conflict", "wrong-config-version"]


def test_a_document_in_a_template_s_folder_is_read(scan):
    assert scan(pinned("0.7.3") | {"{{name}}/plugins.toml": V2})["."]["codes"] == ["wrong-config-version"]


OPEN = {"pyproject.toml": pyproject("nemo-relay>=0.6"), "uv.lock": lock("0.6.0")}
OLD_CODE = {"a.py": "import nemo_relay\nnemo_relay.OpenInferenceSubscriber"}


@pytest.mark.parametrize(
    ("files", "verdict", "blockers"),
    [
        (OPEN, "ready", []),
        (pinned("0.6.0") | {"requirements.in": "nemo-relay"}, "ready", []),
        (
            OPEN | {"plugins.toml": V2, "a.py": "import relay_compat\nrelay_compat.activate('plugins.toml')"},
            "ready",
            [],
        ),
        (OPEN | {"plugins.toml": V2}, "migrate", []),
        (OPEN | {DISCOVERED: V2}, "person", [("project-file-ignored", DISCOVERED, None)]),
        (OPEN | OLD_CODE, "person", [("api-removed", "a.py", 2)]),
        (pinned("0.5.0"), "person", [("pin-excludes-target", "requirements.txt", 1)]),
        (
            OPEN | {"pyproject.toml": pyproject("nemo-relay<0.8")},
            "person",
            [("pin-excludes-target", "pyproject.toml", 4)],
        ),
        ({"requirements.txt": "-e ../nemo-relay"}, "person", [("pin-excludes-target", "requirements.txt", 1)]),
    ],
)
def test_a_target_sorts_the_projects(scan, files, verdict, blockers):
    upgrade = scan(files, "--to", "0.8")["."]["upgrade"]
    assert upgrade["verdict"] == verdict
    assert [(found["code"], found["path"], found["line"]) for found in upgrade["blockers"]] == blockers


def test_a_loss_needs_a_person(scan):
    files = OPEN | {"uv.lock": lock("0.7.3"), "plugins.toml": endpoint(3, 'type = "gen_ai"')}
    upgrade = scan(files, "--to", "0.6")["."]["upgrade"]
    assert (upgrade["command"], upgrade["blockers"][0]["code"]) == (None, "unsupported-by-release")


def test_the_command_that_is_shown_makes_the_project_ready(scan, cli):
    command = scan(OPEN | {"-it's/plugins.toml": V2}, "--to", "0.11")["."]["upgrade"]["command"]
    assert cli(*shlex.split(command)[1:]).code == 0
    assert scan({}, "--to", "0.11")["."]["upgrade"]["verdict"] == "ready"
