"""Documents inside YAML, as `check`, `migrate` and `load` take them."""

import base64
import io
import json
import re
import subprocess
import sys
from pathlib import Path
from shutil import which
from textwrap import indent

import pytest
import tomli
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from relay_compat import ConfigError, convert, load
from support.documents import atif, document
from support.projects import plugins

TOML = plugins(2, '\n# Jaeger\n[components.config.opentelemetry]\nenabled = true\nheaders.authorization = "s3cret"')
AROUND = "kind: ConfigMap  # ours\ndata:\n  before: hunter2\n{}  after: hunter2\n"
OTHER = "kind: Service\nspec: {ports: [80]}\n---\n"


def config_map(text=TOML, header="plugins.toml: |  # why"):
    return AROUND.format(f"  {header}\n{indent(text, '    ')}")


def findings(cli, *files, release="0.7"):
    report = cli("check", *files, "--relay", release, "--format", "json").json
    return [(each["code"], each["line"]) for each in report["findings"] if each["code"] != "wrong-config-version"]


def migrated(cli, path, release="0.7"):
    outcome = cli("migrate", path, "--to", release)
    assert outcome.code == 0, outcome.err
    return outcome.out


@pytest.mark.parametrize("header", ["plugins.toml: |  # why", "relayConfig: &a |-", "plugins.toml: !!str |+2"])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_only_the_block_changes_and_as_a_file_of_its_own_would(cli, file, header, saved):
    path = file(saved(OTHER + config_map(header=header) + "---\n" + config_map()).encode(), "a.yaml")
    new = migrated(cli, file(TOML))
    assert cli("migrate", path, "--to", "0.7", "--write").code == 0
    assert path.read_bytes().decode() == saved(OTHER + config_map(new, header) + "---\n" + config_map(new))


@pytest.mark.parametrize(
    ("spelled", "decode"),
    [
        (json.dumps(TOML), tomli.loads),
        (base64.b64encode(TOML.encode()).decode(), lambda text: tomli.loads(base64.b64decode(text).decode())),
        (">\n" + indent(json.dumps(tomli.loads(TOML), indent=1), "    "), json.loads),
    ],
)
def test_a_quoted_encoded_or_folded_string(cli, file, spelled, decode):
    path = file(AROUND.format(f"  plugins.toml: {spelled}\n"), "a.yaml")
    data = yaml.safe_load(migrated(cli, path))["data"]
    assert (decode(data["plugins.toml"]), data["after"]) == (convert(tomli.loads(TOML), "0.7").document, "hunter2")
    shown = cli("migrate", path, "--to", "0.7", "--diff").out
    assert shown.startswith("--- a.yaml:4\n") and "***" in shown and "s3cret" not in shown


VALUES = """\
image: agent  # not ours
relay:
    version: 1
    atof:
        enabled: yes
        filename: 'events.jsonl'  # rotated
        endpoints:
            # the archive
            - url: https://archive.example
              headers: &login {authorization: s3cret}

    # Jaeger
    opentelemetry:
        enabled: true
        endpoint: https://jaeger.example/v1/traces
        headers: *login
        service_name: >-
            billing
        # timeout_millis: 5
password: hunter2
"""
VALUES_AFTER = """\
image: agent  # not ours
relay:
    version: 3
    atof:
        enabled: yes
        sinks:
            - type: file
              filename: 'events.jsonl'  # rotated
            # the archive
            - type: stream
              url: https://archive.example
              headers: &login {authorization: s3cret}

    # Jaeger
    opentelemetry:
        enabled: true
        endpoints:
            - type: full
              endpoint: https://jaeger.example/v1/traces
              headers: *login
              service_name: >-
                  billing
              # timeout_millis: 5
              instrumentation_scope: nemo-relay-otel
password: hunter2
"""


def test_settings_written_as_yaml_keep_their_comments_and_style(cli, file):
    assert migrated(cli, file(VALUES, "values.yaml")) == VALUES_AFTER
    assert migrated(cli, file(VALUES_AFTER, "values.yaml")) == VALUES_AFTER


def test_values_inside_a_string(cli, file):
    path = file("helm:\n  values: |\n" + indent(VALUES, "    "), "application.yaml")
    assert migrated(cli, path) == "helm:\n  values: |\n" + indent(VALUES_AFTER, "    ")


@pytest.mark.skipif(not which("patch"), reason="needs patch")
def test_a_diff_shows_nothing_else_of_the_file_and_applies(cli, file):
    flow = "---\nb: {password: hunter2, relay: {version: 2, atif: {enabled: true}}}\n"
    shown = cli("migrate", file(f"{config_map()}---\n{VALUES}{flow}", "a.yaml"), "--to", "0.7", "--diff").out
    assert shown.count("version") == 6 and "s3cret" not in shown and "hunter2" not in shown
    no_secrets = re.sub(r".*headers.*\n", "", f"{config_map()}---\n{VALUES}")
    path = file(no_secrets, "a.yaml")
    wanted = migrated(cli, path)
    subprocess.run(
        ["patch", "-p0", "-F0"], input=cli("migrate", path, "--to", "0.7", "--diff").out.encode(), check=True
    )
    assert path.read_text() == wanted


SECTION = st.fixed_dictionaries(
    {"enabled": st.booleans()},
    optional={
        "service_name": st.text("a: #'\"\n-", min_size=1).map("a{}a".format),
        "headers": st.builds(dict, a=st.just("b")),
    },
)


@settings(max_examples=30)
@given(
    SECTION, SECTION, st.sampled_from([True, False, None]), st.sampled_from([2, 4]), st.sampled_from([None, '"', "|"])
)
def test_any_style_gives_the_conversion_up_and_down(cli, full, other, flow, step, quote):
    sections = {
        "opentelemetry": full | {"endpoint": "https://a.example"},
        "openinference": other | {"endpoint": "https://b.example"},
    }
    data = document(1, atof={"enabled": True, "filename": "a"}, **sections)
    text = yaml.safe_dump({"a": [data], "z": 1}, default_flow_style=flow, indent=step, width=40, default_style=quote)
    for release in ("0.11", "0.6"):
        Path("a.yaml").write_text(text)
        text, data = migrated(cli, "a.yaml", release), convert(yaml.safe_load(text)["a"][0], release).document
        assert yaml.safe_load(text) == {"a": [data], "z": 1}


SHARED = """\
base: &base
  version: 2
  opentelemetry: &otlp {enabled: true, endpoint: "https://a.example/v1/traces"}
dev: {components: [{kind: observability, config: *base}]}
prod:
  <<: *base
  atif: {enabled: true}
"""


def test_documents_that_are_aliases_stay_aliases(cli, file):
    text = migrated(cli, file(SHARED, "a.yaml"))
    assert text.endswith(SHARED[SHARED.index("dev:") :]) and "version: 3" in text


def test_a_merge_key_is_written_out_only_where_it_must_be(cli, file):
    text = "x: &on {enabled: true}\nrelay:\n  version: 2\n  atif:\n    <<: *on\n  opentelemetry:\n    <<: *on\n"
    assert "  atif:\n    <<: *on\n  opentelemetry:\n    enabled: true\n" in migrated(cli, file(text, "a.yaml"))


def test_an_anchor_that_something_else_uses_is_not_changed_under_it(cli, file):
    outcome = cli("migrate", file(SHARED + "sidecar: *otlp\n", "a.yaml"), "--to", "0.7", "--write")
    assert (outcome.code, "a.yaml:2: error [rewrite-failed]" in outcome.err) == (1, True)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (OTHER + config_map(plugins(3, "[components.config.atif]\nenabled = 1")), [("invalid-value", 14)]),
        (config_map(plugins(3, "atif = ]")), [("syntax-error", 10)]),
        (OTHER + "a:\n  version: 3\n  atif:\n    enabled: true\n\n    agent_nam: 1\n", [("unknown-field", 9)]),
        ("a:\n  version: 3\n  opentelemetry:\n    endpoints: [{type: full}]\n", [("invalid-value", 4)]),
        ("atif:\n  enabled: true\n  enabled: false\n", [("syntax-error", 3)]),
        ("atif:\n  enabled: !!python/object/apply:os.mkdir [made]\n", [("syntax-error", 2)]),
        ("atif: &a\n  enabled: *a\n", [("syntax-error", 2)]),
        (config_map().replace("\n", "\r"), [("syntax-error", None)]),
        ("image: ${IMAGE}\natif:\n  enabled: [\n", [("syntax-error", 4)]),
        ("atif: [" + "1," * 200_001 + "]", [("input-too-large", 1)]),
        (
            "components:\n- kind: pii_redaction\n  config:\n    mode: other\n",
            [("exports-nothing", 1), ("invalid-value", 4)],
        ),
        ("atif:\n\tenabled: true\n", [("syntax-error", 2)]),
        ("atif: " + "[" * 100_000, [("input-too-deep", 1)]),
        ("a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), [("input-too-deep", 65)]),
        (
            "a0: &a0 a\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            [("input-too-large", 7)],
        ),
        (config_map(TOML + "#" * 2**20 + "\n"), [("input-too-large", 5)]),
    ],
    ids=lambda value: value[0][0] if isinstance(value, list) else "",
)
def test_a_finding_has_the_line_in_the_file(cli, file, text, found):
    assert findings(cli, file(text, "a.yaml")) == found
    assert not Path("made").exists()


UNREAD = [
    "{{- if .Values.on }}\n" + config_map() + "{{- end }}\n",
    config_map("{{ .Values.relay | toToml }}\n"),
    config_map(TOML + 'endpoint = "{{ .Values.url }}"\n'),
    config_map(TOML + "timeout_millis = ${TIMEOUT}\n"),
    "data:\n  plugins.toml: {{ .Values.text | b64enc }}\n",
    "data:\n  plugins.toml: ENC[AES256_GCM,data:YQ==,type:str]\n",
    config_map(f"cat > plugins.toml <<EOF\n{TOML}EOF\n", "run: |"),
    "relay:\n  image: a\n  replicas: 2\n  atof: {enabled: true}\n",
]


@pytest.mark.parametrize("text", UNREAD)
def test_what_cant_be_read_is_named_as_unchecked_and_never_passes_alone(cli, file, text):
    path, other = file(text, "a.yaml"), file(TOML)
    alone, among = (cli("check", path, *more, "--relay", "0.6") for more in ((), (other,)))
    assert (alone.code, among.code, "[unchecked]" in alone.out, " ok " in alone.out) == (2, 0, True, False)
    assert among.out.splitlines()[-1].endswith(": unchecked")
    outcome = cli("migrate", path, other, "--to", "0.7", "--write")
    assert (outcome.code, "a.yaml: not migrated" in outcome.err, path.read_text()) == (0, True, text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "server:\n  opentelemetry: {enabled: true, endpoint: a}\n",
        "kind: Component\ncomponents: [{kind: Deployment}, ../base]\n",
        config_map('[plugins.fzf]\ngithub = "a/b"\n'),
        "volumes: ['./plugins.toml:/etc/nemo-relay/plugins.toml']\n",
    ],
)
def test_a_look_alike_is_no_document(cli, file, text):
    path = file(text, "a.yaml")
    assert findings(cli, path) == [("no-document", None)]
    assert [cli("check", path, *more, "--relay", "0.6").code for more in ((), (file(TOML),))] == [2, 0]


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("---\n# Source: a\n" + config_map(), 0, "<stdin>:7: ok"),
        (TOML, 0, "<stdin>: ok"),
        (json.dumps(tomli.loads(TOML)), 0, "<stdin>: ok"),
        ("\n", 2, "is empty"),
        (TOML + "#" * 2**20, 2, "limit of 1 MiB"),
    ],
    ids=range(5),
)
def test_check_reads_stdin(cli, monkeypatch, text, code, said):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    outcome = cli("check", "-", "--relay", "0.6")
    assert (outcome.code, said in outcome.out) == (code, True)


@pytest.mark.parametrize("kind", ["Observability", "observabilty", "observability."])
@pytest.mark.parametrize("around", ["relay:\n  components: [{}]\n", "relay: {}\n"])
def test_a_mistyped_kind_fails_as_it_does_in_a_file_of_its_own(cli, file, kind, around):
    path = file(around.format(f"{{kind: {kind}, config: {{version: 3, atof: {{enabled: true}}}}}}"), "values.yaml")
    assert "unknown-component" in dict(findings(cli, path))


def test_the_kind_of_a_workload_above_the_settings_is_no_component(cli, file):
    path = file("kind: Deployment\nconfig: {version: 3, atof: {enabled: true, sinks: [{type: file}]}}\n", "values.yaml")
    assert cli("check", path, "--relay", "0.7").code == 0


def test_kubectls_copy_of_the_last_manifest_is_not_a_document(cli, file):
    copy = json.dumps(yaml.safe_load(config_map()))
    annotation = f"metadata:\n  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: |\n      {copy}\n"
    assert migrated(cli, file(config_map() + annotation, "a.yaml")).endswith(annotation)


def test_load_takes_a_file_with_one_document(file):
    assert load(file(yaml.safe_dump({"relay": document(3, atif=atif())}), "a.yml")).atif.enabled
    for text, code in [
        (SHARED, "several-documents"),
        ("a: 1", "no-document"),
        (f"{UNREAD[0]}---\n{VALUES}", "unchecked"),
    ]:
        with pytest.raises(ConfigError, match=code):
            load(file(text, "a.yaml"))


def test_check_fills_in_variables_and_qualifies_its_verdict(cli, file, monkeypatch):
    path = file("""
        components:
          - kind: observability
            config:
              atif: {enabled: true, output_directory: "${FOLDER}"}
          - kind: our_own
        """, "a.yaml")  # fmt: skip
    assert "a.yaml:4: error [unset-variable]" in cli("check", path, "--relay", "0.7", "--expand-variables").out
    monkeypatch.setenv("FOLDER", "out")
    outcome = cli("check", path, "--relay", "0.7", "--expand-variables")
    assert outcome.out.endswith("ok on Relay 0.7.3 (unchecked: our_own)\n")
