"""The exact text that comes out. Each case is a diff: `-` lines go in, `+` lines come out, and the rest is in both."""

from textwrap import dedent

import pytest

CASES = {}


def case(name, line, text):
    lines = dedent(text).lstrip("\n").splitlines(keepends=True)
    before, after = ("".join(each[1:] or "\n" for each in lines if each[0] != gone) for gone in "+-")
    CASES[name] = (line, before, after)


case(
    "standard tables",
    "0.7",
    """
     [[components]]
     kind = "observability"

     [components.config]
    -version = 2  # for 0.6
    +version = 3  # for 0.6

     # Jaeger
     [components.config.opentelemetry]
     enabled = true
    +
    +[[components.config.opentelemetry.endpoints]]
    +type = "full"
    -endpoint = "http://localhost:4318"  # local
    +endpoint = "http://localhost:4318/"  # local
     service_name = "${SERVICE}"
     mark_projection = "event"
     # timeout_millis = 10
    +instrumentation_scope = "nemo-relay-otel"

     [components.config.atif]
     enabled = true

     # Phoenix
    -[ components.config."openinference" ] # staging
    -enabled = true # for the evals team
    +[[ components.config.opentelemetry.endpoints ]] # staging
    +# for the evals team
    +type = "openinference"
     endpoint = "http://localhost:6006/v1/traces"
     service_name = "app"
     instrumentation_scope = "app"

    -[components.config.openinference.headers]
    +[components.config.opentelemetry.endpoints.headers]
     # rotated monthly
     authorization = "Bearer ${TOKEN}"

     [[components]]
     kind = "ledger"
     config.version = 2
""",
)
case(
    "a lone openinference section, lined up and in single quotes",
    "0.11",
    """
    -version = 2
    -[openinference]
    +version = 4
    +insecure_http_hosts = ['phoenix']
    +[opentelemetry]
     enabled               = true
    +[[opentelemetry.endpoints]]
    +type                  = 'openinference'
     endpoint              = 'http://phoenix:6006/v1/traces'
     instrumentation_scope = 'app'
    +service_name          = 'nemo-relay'
""",
)
case(
    "a disabled section keeps its settings",
    "0.7",
    """
     kind = "observability"
    +
    +[config]
    +version = 3

     [config.opentelemetry]
     enabled = false
    +
    +[[config.opentelemetry.endpoints]]
    +type = "full"
     service_name = "app"
     instrumentation_scope = "app"
    +endpoint = "http://localhost:4318/v1/traces"
""",
)
case(
    "inline tables",
    "0.7",
    """
    -version = 2
    -opentelemetry = { enabled = true, endpoint = "https://a/t", service_name = "a", instrumentation_scope = "a" } # A
    +version = 3
    +opentelemetry = { enabled = true, endpoints = [
    +  { type = "full", endpoint = "https://a/t", service_name = "a", instrumentation_scope = "a" }, # A
    -# Phoenix
    -openinference = {enabled = true, endpoint = "https://b/t", service_name = "b", instrumentation_scope = "b"} # B
    +  # Phoenix
    +  {type = "openinference", endpoint = "https://b/t", service_name = "b", instrumentation_scope = "b"}, # B
    +] }
""",
)
case(
    "dotted keys",
    "0.6",
    """
    -version = 1
    +version = 2
     atof.enabled = true
    -atof.filename = "events.jsonl" # kept for a week
     atif.enabled = true
    +[[atof.sinks]]
    +type = "file"
    +filename = "events.jsonl" # kept for a week
""",
)
case(
    "dotted keys under comments",
    "0.7",
    """
    -version = 2
    +version = 3

    +[opentelemetry]
     # Jaeger
    -opentelemetry.enabled = true
    +enabled = true
    +
    +[[opentelemetry.endpoints]]
    +type = "full"
    +endpoint = "http://localhost:4318/v1/traces"
    +service_name = "nemo-relay"
    +instrumentation_scope = "nemo-relay-otel"

    +[[opentelemetry.endpoints]]
    +type = "openinference"
     # the shared Phoenix
    -openinference.endpoint = "https://b/t"
    -openinference.enabled = true
    -openinference.headers.key = "k" # read-only
    +endpoint = "https://b/t"
    +headers.key = "k" # read-only
    +service_name = "nemo-relay"
    +instrumentation_scope = "nemo-relay-openinference"
""",
)
case(
    "the implicit file of version 1",
    "0.6",
    """
    -version = 1
    +version = 2
     [atof]
     enabled = true
    -endpoints = [
    +sinks = [
    +  { type = "file" },
       # archive
    -  { url = "https://a/events" }, # slow
    +  { type = "stream", url = "https://a/events" }, # slow
     ]
""",
)
case(
    "down, with what is left out",
    "0.6",
    """
    -version = 4
    +version = 2

     [opentelemetry]
     enabled = true
    -
    -# Datadog
    -[[opentelemetry.endpoints]]
    -type = "gen_ai"
    -endpoint = "https://a"
    -
    -[[opentelemetry.endpoints]]
    -type = "full"
    -endpoint = "https://b"
    -max_queue_size = 9 # bursts
    +endpoint = "https://b/v1/traces"
    +# bursts
     service_name = "app"
    +instrumentation_scope = "opentelemetry"
    +
    +# Datadog
""",
)
case(
    "down from an inline list",
    "0.6",
    """
    -version = 3
    +version = 2

     [opentelemetry]
     enabled = true
    -endpoints = [
    -  # Jaeger
    -  { type = "full", endpoint = "https://a/t", service_name = "a", instrumentation_scope = "a" },
    -  # Phoenix
    -  { type = "openinference", endpoint = "https://b/t", service_name = "b", instrumentation_scope = "b" }, # B
    -]
    +# Jaeger
    +endpoint = "https://a/t"
    +service_name = "a"
    +instrumentation_scope = "a"
    +
    +# Phoenix
    +[openinference] # B
    +enabled = true
    +endpoint = "https://b/t"
    +service_name = "b"
    +instrumentation_scope = "b"
""",
)
case(
    "down from an inline list, with what is left out",
    "0.6",
    """
    -version = 3
    +version = 2

     [opentelemetry]
     enabled = true
    -endpoints = [
    -  # Jaeger
    -  { type = "full", endpoint = "https://a/t", service_name = "a" },
    -  # Datadog
    -  { type = "gen_ai", endpoint = "https://b/t" },
    -]
    +# Jaeger
    +endpoint = "https://a/t"
    +service_name = "a"
    +instrumentation_scope = "opentelemetry"
    +# Datadog
""",
)
case(
    "the entry that is left out is the right one of two alike",
    "0.8",
    """
     version = 4
     opentelemetry.enabled = true
     opentelemetry.endpoints = [
    -  { type = "full", endpoint = "https://a/t", header_file = { key = "/key" } },
       { type = "full", endpoint = "https://a/t" }, # public
     ]
""",
)
case(
    "JSON",
    "0.7",
    """
     {
    -    "version": 2,
    +    "version": 3,
         "atif": {"enabled": true, "extra": {"ratio": 1.50, "name": "caf\\u00e9"}},
    -    "openinference": {
    +    "opentelemetry": {
             "enabled": true,
    -        "endpoint": "https:\\/\\/a/t",
    -        "service_version": null
    +        "endpoints": [
    +            {
    +                "type": "openinference",
    +                "endpoint": "https:\\/\\/a/t",
    +                "service_name": "nemo-relay",
    +                "instrumentation_scope": "nemo-relay-openinference"
    +            }
    +        ]
         }
     }
""",
)


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize("name", CASES)
def test_the_text_changes_just_so_and_only_once(cli, file, name, mark, line_end):
    line, *texts = CASES[name]
    before, after = ((mark + text.replace("\n", line_end)).encode() for text in texts)
    path = file(before, "plugins.json" if name == "JSON" else "plugins.toml")
    assert cli("migrate", path, "--to", line, "--allow-loss", "--write").code == 0
    assert path.read_bytes().decode() == after.decode()
    assert cli("migrate", path, "--to", line, "--check").code == 0


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# nothing yet",
        '[[components]]\nkind = "observability"\n',
        '[[components]]\r\nkind = "ledger"\nconfig.nan = nan',
        'atof = {enabled=true,sinks=[{type="file"}]}  # works on every release, so it needs no number',
        'version = 3\n[opentelemetry]\n[[opentelemetry.endpoints]]\ntype = "full"\nendpoint = "${URL}"\nmystery = 1\n',
    ],
)
def test_a_file_that_is_right_comes_back_as_it_is(cli, file, text):
    outcome = cli("migrate", file(text.encode()), "--to", "0.7")
    assert (outcome.code, outcome.out) == (0, text)
    assert "needs no change" in outcome.err


def test_nulls_stay_where_the_release_takes_them(cli, file):
    text = '{"opentelemetry": {"enabled": true, "endpoint": null, "service_name": "a"}, "openinference": null}'
    path = file(text, "plugins.json")
    assert cli("migrate", path, "--to", "0.6").out == text
    assert "null" not in cli("migrate", path, "--to", "0.7").out


def test_a_key_of_both_an_entry_and_its_section_is_written_once(cli, file):
    entry = '{ type = "full", enabled = true, endpoint = "https://a/t" }'
    outcome = cli("migrate", file(f"opentelemetry = {{ enabled = true, endpoints = [{entry}] }}"), "--to", "0.6")
    assert (outcome.code, outcome.out.count("enabled = true")) == (0, 1)


def test_the_comments_of_a_section_that_is_left_out_are_reported(cli, file):
    path = file("openinference.enabled = true\n# Jaeger\n[opentelemetry]\nenabled = false\n")
    assert "plugins.toml:3: info [comment-orphaned]" in cli("migrate", path, "--to", "0.7").err


def test_a_closed_stdin_is_bad_usage(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert cli("migrate", "-", "--to", "0.7").code == 2


def test_odd_values_of_others_pass_through(cli, file):
    others = dedent('''
        [[components]]
        kind = "other"
        config."" = [nan, -inf, 0x1F, 1_000, 1979-05-27 07:32:00Z, 07:32:00, [[]], {}]
        config.'a.b'.text = """
        [components.config.openinference] # not a header \\"""
        """""
        config.raw = \'\'\'# not a comment\'\'\'\'
        [[components]]
        kind = "observability"
    ''')
    outcome = cli("migrate", file(f"{others}config.version = 2\n".encode()), "--to", "0.7")
    assert (outcome.code, outcome.out) == (0, f"{others}config.version = 3\n")
