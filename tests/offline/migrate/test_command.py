import io
import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import tomli

from relay_compat._editing.syntax import TOML
from support.documents import document, endpoint, save, section, settings, traces
from support.projects import pyproject

ROOT = Path(__file__).parents[3]
URL = "https://collector.example/v1/traces"
V2 = document(2, opentelemetry=section(URL))
COLLIDING = document(2, opentelemetry=section(URL), openinference=section(URL))


def version_of(path):
    return settings(tomli.loads(Path(path).read_text()))["version"]


def test_it_prints_and_leaves_the_file_alone(cli):
    outcome = cli("migrate", save("a.toml", V2), "--to", "0.7")
    assert (outcome.code, settings(tomli.loads(outcome.out))["version"], version_of("a.toml")) == (0, 3, 2)
    assert "info [default-written]: opentelemetry.service_name" in outcome.err


def test_several_printed_files_are_named(cli):
    outcome = cli("migrate", save("a.toml", V2), save("b.toml", V2), "--to", "0.7")
    assert re.findall("==> (.*) <==", outcome.out) == ["a.toml", "b.toml"]


@pytest.mark.parametrize("parse", [tomli.loads, json.loads])
def test_stdin_comes_back_in_its_own_syntax(cli, monkeypatch, parse):
    text = json.dumps(V2) if parse is json.loads else save("a.toml", V2).read_text()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert settings(parse(cli("migrate", "-", "--to", "0.11").out))["version"] == 4


@pytest.mark.parametrize("words", [("-", "--write"), ("a.toml", "--write", "--check"), ("a.toml", "--to", "0.5"), ()])
def test_bad_usage(cli, words):
    save("a.toml", V2)
    assert (cli("migrate", "--to", "0.7", *words).code, version_of("a.toml")) == (2, 2)


def test_check_tells_whether_a_change_is_pending(cli):
    save("a.toml", V2)
    assert [cli("migrate", "a.toml", "--check", "--to", line)[:2] for line in ("0.6", "0.7")] == [(0, ""), (1, "")]
    report = cli("migrate", "a.toml", "--check", "--to", "0.7", "--format", "json").json
    assert (report["schema"], report["ok"], version_of("a.toml")) == (1, False, 2)
    assert [(entry["path"], entry["changed"]) for entry in report["files"]] == [("a.toml", True)]


def test_an_omitted_release_is_detected_or_asked_for(cli, file, monkeypatch):
    monkeypatch.setattr("relay_compat._detect.environments.in_this_interpreter", lambda: ())
    save("app/.nemo-relay/plugins.toml", V2)
    asked = cli("migrate", "app", "--write")
    assert (asked.code, "--to" in asked.err) == (1, True)
    file(pyproject("nemo-relay==0.7.2"), "app/pyproject.toml")
    assert cli("migrate", "app", "--format", "json").json["release"] == "0.7.2"


@pytest.mark.parametrize(
    ("source", "line", "said"),
    [
        (COLLIDING, "0.7", "[destination-collision]: openinference.endpoint"),
        (document(3, opentelemetry=traces(endpoint(URL, "gen_ai"))), "0.6", "has no gen_ai projection"),
        (document(3, opentelemetry=traces(endpoint(URL, header_env={"a": "A"}))), "0.6", "relay_compat.activate"),
    ],
)
def test_a_loss_writes_nothing_unless_it_is_allowed(cli, source, line, said):
    paths = save("fine.toml", document(1, atif={"enabled": True})), save("lossy.toml", source)
    before = [path.read_bytes() for path in paths]
    assert cli("migrate", *paths, "--to", line)[:2] == (1, "")
    refused = cli("migrate", *paths, "--to", line, "--write")
    assert (refused.code, said in refused.err, [path.read_bytes() for path in paths]) == (1, True, before)
    assert cli("migrate", *paths, "--to", line, "--write", "--allow-loss").code == 0
    assert version_of("fine.toml") == version_of("lossy.toml") != settings(source)["version"]


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (None, 2, "unreadable-file"),
        (b"[broken", 2, "syntax-error"),
        ("version = 1".encode("utf-16"), 2, "UTF-8"),
        (b"#" * 2**20 + b"\n", 2, "input-too-large"),
        (b"version = 3\nopeninference.enabled = true", 1, "version-contradicts-shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_file_holds_back_the_others(cli, file, content, code, said):
    bad = file(content, "bad.toml") if content else "missing.toml"
    outcome = cli("migrate", save("a.toml", V2), bad, "--to", "0.7", "--write")
    assert (outcome.code, said in outcome.err, version_of("a.toml")) == (code, True, 2)


def test_the_environment_plays_no_part(cli, monkeypatch):
    path = save("a.toml", document(2, opentelemetry={"enabled": True}))
    plain = cli("migrate", path, "--to", "0.7")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://elsewhere.example")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=s3cret")
    assert cli("migrate", path, "--to", "0.7") == plain
    assert "OTEL_EXPORTER_OTLP_ENDPOINT no longer applies" in plain.err


def test_new_content_is_refused_until_it_is_allowed(cli):
    path = save("a.toml", document(3, opentelemetry=traces(endpoint(URL, "gen_ai"))))
    before = path.read_text()

    refused = cli("migrate", path, "--to", "0.9", "--write", "--allow-loss")
    assert (refused.code, path.read_text()) == (1, before)
    assert re.search(r"error \[new-content\].*tool arguments", refused.err)

    allowed = cli("migrate", path, "--to", "0.9", "--write", "--allow-new-content")
    assert allowed.code == 0 and path.read_text() != before
    assert re.search(r"warning \[content-changes\].*tool arguments", allowed.err)


def test_findings_have_their_lines(cli, file):
    path = file("version = 4\n\n[atif]\nenabled = true\n# smaller files\ninclude_llm_requests = true\n")
    [entry] = cli("migrate", path, "--to", "0.7", "--format", "json").json["files"]
    lines = {finding["code"]: finding["line"] for finding in entry["findings"]}
    assert lines == {"setting-rewritten": 1, "setting-dropped": 6, "comment-orphaned": 6}


def test_writing_follows_a_link_and_keeps_the_mode(cli):
    save("real/a.toml", V2).chmod(0o640)
    Path("link.toml").symlink_to("real/a.toml")
    assert cli("migrate", "link.toml", "real/a.toml", "--to", "0.7", "--write").code == 0
    assert (Path("link.toml").is_symlink(), version_of("real/a.toml")) == (True, 3)
    assert [(path.name, path.stat().st_mode & 0o777) for path in Path("real").iterdir()] == [("a.toml", 0o640)]


def test_a_file_that_is_right_is_not_touched(cli):
    before = save("a.toml", V2).stat()
    assert cli("migrate", "a.toml", "--to", "0.6", "--write").code == 0
    assert Path("a.toml").stat().st_ino == before.st_ino


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_failed_write_leaves_every_file_as_it_was(cli, monkeypatch, failing):
    paths, real, calls = (save("a.toml", V2), save("b.toml", V2)), getattr(os, failing), []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, failing, fail_once)
    outcome = cli("migrate", *paths, "--to", "0.7", "--write")
    assert (outcome.code, "b.toml: error [write-failed]" in outcome.err) == (1, True)
    assert {path.name: version_of(path) for path in Path().iterdir()} == {"a.toml": 2, "b.toml": 2}


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(cli, monkeypatch):
    path = save("a.toml", V2)
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text("# edited"))
    assert (cli("migrate", path, "--to", "0.7", "--write").code, path.read_text()) == (1, "# edited")


@pytest.mark.parametrize("damage", [("# why", ""), ("true", "false"), ("]]", "]")])
def test_a_text_that_is_not_the_conversion_is_never_written(cli, file, monkeypatch, damage):
    damaging = TOML._replace(render=lambda *arguments: TOML.render(*arguments).replace(*damage))
    monkeypatch.setattr("relay_compat._document.stored.TOML", damaging)
    path = file("version = 2\n[opentelemetry] # why\nenabled = true\n")
    outcome = cli("migrate", path, "--to", "0.7", "--write")
    assert (outcome.code, "rewrite-failed" in outcome.err, path.read_text()[:11]) == (1, True, "version = 2")


def test_the_pre_commit_hooks_run(cli):
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text()
    path = save(".nemo-relay/plugins.toml", V2)
    assert [bool(re.search(pattern, str(path))) for pattern in re.findall("files: (.*)", hooks)] == [True, True]
    write, check = ([*shlex.split(entry), "--to=0.7", path] for entry in re.findall("entry: relay-compat (.*)", hooks))
    assert [cli(*words).code for words in (check, write, check)] == [1, 0, 0]
