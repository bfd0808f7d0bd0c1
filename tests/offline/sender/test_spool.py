"""The spool's store: who gets a batch, who may read it, its limits, its format, and `relay-compat spool`."""

import errno
import json
import os
import resource
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest

from relay_compat._document.reading import load
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import prepare
from relay_compat._releases import LINES, resolve
from relay_compat._sender import spool as store
from relay_compat._sender.wire import Item, Origin
from support.components import policy, with_outputs
from support.documents import endpoint, traces

URL = "https://collector.invalid/v1/traces"
VERSION_1 = Path(__file__).parents[2] / "fixtures" / "spool"
EMAILS, URLS = ({"action": "redact", "detector": detector} for detector in ("email", "url"))
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")


class Process:
    """One process's use of the spool, for one endpoint."""

    def __init__(self, url=URL, *, folder=True, redaction=(), full_payloads=False, release="0.11", **settings):
        outputs = {"opentelemetry": traces(endpoint(url, **settings)), "enable_full_payloads": full_payloads}
        whole = with_outputs(*([policy(*redaction)] if redaction else ()), **outputs)
        prepared = prepare([load(whole)], resolve(release), Surroundings(os.environ), Options(reliable=True))
        [route] = prepared.outputs.routes
        self.lost = []
        self.spool = store.open_spool(
            folder, route, prepared, strips_credentials=True, lose=lambda *loss: self.lost.append(loss)
        )

    def put(self, *texts):
        return self.spool.put([Item(text.encode()) for text in texts])

    def leave(self, *texts):
        entry = self.put(*texts)
        self.spool.close()
        return entry

    def send(self):
        texts = []
        for entry in self.spool.adopt():
            texts += [item.data.decode() for item in self.spool.read(entry) or ()]
            self.spool.remove(entry)
        self.spool.close()
        return texts


def root():
    return Path.home() / ".local/state/relay-compat"


def files():
    return sorted(path for path in Path.home().rglob("*") if path.is_file())


def age(entry, hours):
    os.utime(entry.path, (time.time() - hours * 3600,) * 2)


def test_nothing_is_created_until_a_batch_is_put():
    assert Process().send() == []
    assert [*Path.home().iterdir()] == []


def test_a_later_process_gets_each_batch_once_and_in_order():
    Process().leave("a", "b")
    Process().leave("c")

    assert Process().send() == ["a", "b", "c"]
    assert Process().send() == []
    assert [*(root() / "v1").iterdir()] == []


def test_a_running_process_keeps_its_batches():
    running = Process()
    running.put("a")
    assert Process().send() == []

    running.spool.close()
    assert Process().send() == ["a"]


def test_a_closed_spool_takes_over_nothing():
    closed = Process()
    closed.leave("a")

    assert closed.spool.adopt() == []
    assert Process().send() == ["a"]


def test_concurrent_processes_share_a_backlog_out():
    texts = [f"{number:02}" for number in range(40)]
    for text in texts:
        Process().leave(text)
    with ThreadPoolExecutor(4) as pool:
        shares = [*pool.map(Process.send, [Process() for _ in range(4)])]

    assert sorted(text for share in shares for text in share) == texts


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_keep_its_parents_folder():
    parent, (started, start), (waiting, release) = Process(), os.pipe(), os.pipe()
    parent.put("a")
    if not (child := os.fork()):
        os.write(start, b"!")
        os.read(waiting, 1)
        os._exit(0)
    os.read(started, 1)
    os.close(parent.spool._held.descriptor)  # as when the parent is killed
    parent.spool._held = None
    sent = Process().send()
    os.write(release, b"!")
    os.waitpid(child, 0)

    assert sent == ["a"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"url": "https://other.invalid/v1/traces"}),
        ({}, {"type": "gen_ai"}),
        ({"url": f"{URL}?key=one"}, {"url": f"{URL}?key=two"}),
        ({"headers": {"x-key": "one"}}, {"headers": {"x-key": "two"}}),
        ({"headers": {"x-key": "one"}}, {}),
        ({"header_file": {"x-key": "one"}}, {"header_file": {"x-key": "two"}}),
        ({"tls": {"client_certificate": "one", "private_key": "one"}}, {}),
    ],
)
def test_a_batch_never_goes_elsewhere_or_with_other_credentials(before, after):
    Process(**before).leave("a")

    assert Process(**after).send() == []
    assert Process(**before).send() == ["a"]


def test_a_variable_counts_by_its_value_and_a_file_by_its_path(monkeypatch):
    settings = {"header_env": {"x-tenant": "TENANT"}, "header_file": {"x-key": "token"}}
    monkeypatch.setenv("TENANT", "blue")
    Path("token").write_text("one")
    Process(**settings).leave("a")
    Path("token").write_text("two")

    monkeypatch.setenv("TENANT", "green")
    assert Process(**settings).send() == []
    monkeypatch.setenv("TENANT", "blue")
    assert Process(**settings).send() == ["a"]


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        ({}, {"capture_content": False}),
        ({}, {"redaction": [EMAILS]}),
        ({"redaction": [EMAILS]}, {"redaction": [URLS, EMAILS]}),
        ({}, {"mark_exclude_names": ["llm.chunk", "audit"]}),
        ({"promote_metadata_prefixes": ["user."]}, {}),
        ({"full_payloads": True}, {}),
    ],
)
def test_a_batch_goes_to_looser_settings_and_never_to_stricter_ones(loose, strict):
    Process(**loose).leave("made loosely")
    assert Process(**strict).send() == []

    Process(**strict).leave("made strictly")
    assert Process(**loose).send() == ["made loosely", "made strictly"]


@pytest.mark.parametrize("projection", ["full", "openinference", "gen_ai"])
def test_an_upgrade_of_relay_leaves_no_batch_behind(projection):
    settings = {"type": projection, "redaction": [EMAILS], "promote_metadata_prefixes": ["user."]}
    for older, newer in pairwise(LINES):
        Process(release=older, **settings).leave(older)

        assert Process(release=newer, **settings).send() == [older]


def test_the_spool_is_private_and_holds_no_credential():
    url = "https://me:CANARY@collector.invalid/CANARY0123456789abcdefghij/v1/traces?key=CANARY"
    mask = os.umask(0)
    entry = Process(url, headers={"authorization": "Bearer CANARY"}).leave("a")
    os.umask(mask)

    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in Path.home().rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}
    assert b"canary" not in (bytes(entry.path) + entry.path.read_bytes()).lower()


@pytest.mark.parametrize(("value", "folder"), [("{home}/state", "state"), ("relative", ".local/state")])
def test_only_an_absolute_xdg_state_home_counts(monkeypatch, value, folder):
    monkeypatch.setenv("XDG_STATE_HOME", value.format(home=Path.home()))

    assert Process().leave("a").path.is_relative_to(Path.home() / folder / "relay-compat")


def link_elsewhere(folder):
    (folder / "v1").rename(folder / "elsewhere")
    (folder / "v1").symlink_to("elsewhere")


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda folder: folder.chmod(0o1777), id="shared"),
        pytest.param(lambda folder: os.chown(folder, 65534, -1), id="another user's", marks=as_root),
        pytest.param(lambda folder: os.chown(folder / "v1", 65534, -1), id="another user's inside", marks=as_root),
        link_elsewhere,
    ],
)
def test_a_folder_that_is_not_private_is_neither_written_nor_read(caplog, spoil):
    Process().leave("planted")
    spoil(root())
    process, before = Process(), files()

    assert process.put("a") is None
    assert process.send() == []
    assert files() == before
    [warning] = caplog.messages
    assert "spool-unusable" in warning


def test_a_folder_that_cannot_be_made_gives_one_warning(caplog):
    Path("file").touch()
    first, second = Process(folder="file/spool"), Process(folder="file/spool", type="gen_ai")

    assert [first.put("a"), first.put("b"), second.put("c")] == [None, None, None]
    assert len(caplog.messages) == 1


def test_a_file_system_without_locks_is_left_clean(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)

    assert Process().put("a") is None
    assert [*(root() / "v1").iterdir()] == []


def test_a_backlog_that_cannot_be_deleted_is_not_sent(monkeypatch, caplog):
    Process().leave("a")
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode keeps root from writing

    assert Process().send() == []
    assert "read-only" in caplog.text


def test_a_full_disk_leaves_no_part_of_a_file_and_harms_no_other(caplog):
    process, limits = Process(), resource.getrlimit(resource.RLIMIT_FSIZE)
    process.put("before")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        refused = process.put("x" * 2**24)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    process.leave("after")

    assert (refused, len(files()), len(caplog.messages)) == (None, 2, 1)
    assert Process().send() == ["before", "after"]


def test_the_cap_holds_for_all_destinations_together(monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 2**20)
    Process("https://other.invalid").leave("x" * 600_000)
    process = Process()
    first, second = process.put("x" * 300_000), process.put("x" * 300_000)

    assert second is None
    assert "full at 1 MiB" in process.spool.problem
    process.spool.remove(first)
    assert process.leave("x" * 300_000)


def test_an_old_batch_is_dropped_and_counted(caplog):
    age(Process().leave("old", "too"), hours=49)
    age(Process().leave("recent"), hours=47)
    age(Process("https://other.invalid").leave("forgotten"), hours=49)
    process = Process()

    assert (process.send(), process.lost) == (["recent"], [(store.EXPIRED, 2)])
    assert [*(root() / "v1").iterdir()] == []
    [warning] = caplog.messages
    assert "1 dropped" in warning and "other.invalid" in warning


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="emptied"),
        pytest.param(lambda content: content[:-7], id="cut short"),
        pytest.param(lambda content: content.replace(b"prompt", b"prOmpt"), id="one bit"),
        pytest.param(lambda content: b"\xff" + content, id="no text"),
        pytest.param(lambda content: b"[1]\n" + content, id="no label"),
    ],
)
def test_a_damaged_file_costs_only_itself(damage):
    writer = Process()
    writer.put("before")
    path = writer.put("prompt").path
    writer.leave("after")
    path.write_bytes(damage(path.read_bytes()))

    assert Process().send() == ["before", "after"]
    assert files() == []


def test_there_is_no_spool_under_verify(monkeypatch):
    monkeypatch.setattr("relay_compat._diversion.shared_folder", "verifying")

    assert Process().spool is None
    assert Process(folder="named").spool is None


def test_version_1_is_still_read():
    """Users have such files on disk: never write this fixture anew."""
    shutil.copytree(VERSION_1, root(), copy_function=shutil.copyfile)  # with the date of today
    process = Process(headers={"x-key": "made-up"}, redaction=[EMAILS], promote_metadata_prefixes=["user."])
    [entry] = process.spool.adopt()

    origin = Origin(b"resource", b"resource schema", b"scope", b"scope schema")
    assert (entry.count, process.spool.read(entry)) == (2, [Item(b"first", origin), Item(b"second", origin)])
    process.spool.close()


def test_the_command_lists_each_destination_and_no_content(cli):
    Process(f"{URL}?key=CANARY").leave("CANARY", "b")
    Process(f"{URL}?key=CANARY").leave("c")
    Process(type="gen_ai").leave("d")
    text, listed = cli("spool").out, json.loads(cli("spool", "--format", "json").out)["destinations"]

    assert [(each["kind"], each["target"], each["spooled"]) for each in listed] == [
        ("full", f"{URL}?***", 3),
        ("gen_ai", URL, 1),
    ]
    assert URL in text and "4 items waiting" in text and "CANARY" not in text


def test_clearing_deletes_only_batches_and_a_running_process_goes_on(cli):
    running = Process(folder="named")
    entry = running.put("a")
    Path("named/notes.txt").touch()

    assert "1 item deleted" in cli("spool", "--spool", "named", "--clear").out
    assert running.spool.read(entry) is None
    running.leave("b")
    assert Process(folder="named").send() == ["b"]
    assert Path("named/notes.txt").exists()


def test_the_command_creates_nothing_and_refuses_a_mistyped_folder(cli):
    assert "0 items waiting" in cli("spool").out
    assert cli("spool", "--clear").code == 0
    assert cli("spool", "--spool", "typo").code == 2
    assert [*Path.home().iterdir()] == []
