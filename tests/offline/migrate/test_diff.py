import json
import re

import pytest

from support.documents import document, section

SECRETS = '''
[[components]]
kind = "observability"
[components.config]
version = 1
atif.storage = [{ type = "s3", bucket = "runs", access_key_id = "SECRET" }]
# authorization = "SECRET"
[components.config.opentelemetry] # password: my SECRET words
# was Bearer SECRET, then sk-SECRET, then SECRET42
enabled = true # see https://me:SECRET@wiki.example/?key=SECRET
endpoint = "https://me:SECRET@collector.example?api_key=SECRET"
hedaers = { x-team = "SECRETA" }
resource_attributes = { "api.token" = "SECRETB", team = "billing" }
[components.config.opentelemetry.headers]
# x-honeycomb-team = 'SECRET'
x-one = "SECRETC" # SECRETC expires in May
x-two = """\\
   SECRETD"""
[components.config.openinference]
enabled = true
endpoint = "https://me:\\u0053ECRET@phoenix.example/hooks/SECRET0123456789abcdef"
headers.authorization = "${TOKEN}"
[[components]]
kind = "router"
config.api_key = "SECRETE"
'''


def applied(diff, text):
    lines, result = text.splitlines(keepends=True), []
    for start, length, body in re.findall(r"^@@ -(\d+),(\d+) .*\n((?:[-+ ].*\n)*)", diff, re.M):
        hunk, start = body.splitlines(keepends=True), int(start) - 1
        assert [line[1:] for line in hunk if line[0] != "+"] == lines[start : start + int(length)]
        result.append((slice(start, start + int(length)), [line[1:] for line in hunk if line[0] != "-"]))
    for place, new in reversed(result):
        lines[place] = new
    return "".join(lines)


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_secret_shows(cli, file, form):
    outcome = cli("migrate", file(SECRETS), "--to", "0.7", "--diff", "--format", form)
    assert outcome.code == 0
    assert "ECRET" not in outcome.out + outcome.err
    for kept in ("@collector.example/?***", "billing", "expires in May", "${TOKEN}", "x-honeycomb-team = ***"):
        assert kept in outcome.out


def test_no_secret_shows_in_a_section_that_is_left_out(cli, file):
    path = file('opentelemetry.enabled = true\nopeninference = { enabled = false, hedaers.team = "SECRET" }\n')
    assert (
        '-openinference = { enabled = false, hedaers.team = "***" }'
        in cli("migrate", path, "--to", "0.7", "--diff").out
    )


def test_no_secret_shows_in_json_documents(cli, file):
    text = json.dumps(document(2, openinference=section("https://a/t", headers={"x-team": "SECRET"})))
    diff = cli("migrate", file(text, "plugins.json"), "--to", "0.7", "--diff").out
    assert ("SECRET" in diff, diff.count('"x-team": "***"'), diff.count("\\ No newline at end of file\n")) == (
        False,
        2,
        2,
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_diff_without_secrets_is_a_patch(cli, file, line_end):
    padding = "# filename = 'old.jsonl'\n" * 8
    text = f"version = 1\n{padding}[atof]\n\tenabled = true # for Relay 0.6\n{padding}\tmode = 'append'\n"
    path = file(text.replace("\n", line_end).encode())
    diff = cli("migrate", path, "--to", "0.7", "--diff").out
    assert diff.startswith("--- plugins.toml\n+++ plugins.toml\n")
    assert applied(diff, path.read_bytes().decode()) == cli("migrate", path, "--to", "0.7").out


def test_a_long_diff_is_a_patch_of_only_the_changed_lines(cli, file):
    streams = "".join(f'\n[[atof.endpoints]]\nurl = "https://a/{index}"\ntimeout_millis = 9\n' for index in range(150))
    path = file(f"version = 1\n[atof]\nenabled = true\n{streams}")
    diff = cli("migrate", path, "--to", "0.7", "--diff").out
    assert applied(diff, path.read_text()) == cli("migrate", path, "--to", "0.7").out
    assert diff.count("\n-") == 1 + 150


def test_control_characters_stay_text(cli, file):
    outcome = cli("migrate", file("version = 2 # \u202e \x9b31m\n", "a\x1b[2J.toml"), "--to", "0.7", "--diff")
    assert "+version = 3 # \\u202e \\x9b31m\n" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


def test_a_file_that_is_right_has_no_diff(cli, file):
    assert cli("migrate", file("version = 3\n"), "--to", "0.7", "--diff")[:2] == (0, "")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('atif.extra.db = "host=a;Password=SECRET;port=1"', '"host=a;Password=***"'),
        ('atif.extra.env = ["MODE=a", "API_KEY=SECRET", "TOKEN=${T}"]', '["MODE=a", "API_KEY=***", "TOKEN=${T}"]'),
        ("atif.extra.env = '''A=1\nDB_PASSWORD=SECRET\nB=2'''", "A=1\n DB_PASSWORD=***\n ***'''"),
        ("# try: curl -u admin:SECRET https://a", "curl -u *** https://a"),
        ('atif.extra = {pwd = "SECRET", args = ["--token", "SECRET"]}', '["--token", "***"]'),
    ],
)
def test_no_secret_shows_inside_a_longer_text(cli, file, line, shown):
    diff = cli("migrate", file(f"version = 2\n{line}\n"), "--to", "0.7", "--diff").out
    assert shown in diff
    assert "SECRET" not in diff
