"""The adapters' tables against the real releases. A new line, or a new patch, fails here until its rows are written."""

import shutil
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from relay_compat._changes import changes
from relay_compat._releases import LINES, known_releases, resolve
from support.integration_listing import integration_listing

LISTING = Path(__file__).parents[1] / "support" / "api_listing.py"
NEWEST_PATCHES = [resolve(line) for line in LINES]


class Listing(NamedTuple):
    names: dict
    integrations: dict
    written: dict  # by the config classes


@pytest.fixture(scope="module")
def listing(release):
    @cache
    def get(version):
        shutil.copy(LISTING, Path.home())
        relay = release(version)
        names, written = relay.run("from api_listing import *; answer([listing(), written()])").answer
        return Listing(names, integration_listing(relay.folder), written)

    return get


def differences(old, new):
    """Each as (sort, name, parameter). What a new or removed module or class holds goes without saying."""
    for name in old.keys() ^ new.keys():
        owner = name.rpartition(".")[0]
        if owner in ("", "integrations") or (owner in old and owner in new):
            yield "added" if name in new else "removed", name, None
    for name in old.keys() & new.keys():
        before, after = dict(old[name] or ()), dict(new[name] or ())
        for parameter in before.keys() | after.keys():
            if parameter not in before:
                yield "parameters", name, parameter
            elif before[parameter] != after.get(parameter):
                yield "changed", name, parameter


def differences_in_writing(old, new):
    return (each for each in differences(old, new) if each[0] in ("parameters", "changed"))


def explains(row, sort, name, parameter):
    if row.sort == "changed":
        return not row.keeps_form and (name in row.names or name.rpartition(".")[0] in row.names)
    return name in row.names and row.sort == sort and (parameter is None or parameter in row.parameters)


def assert_explained(listing, old, new):
    rows = [row for row in changes(new.line) if new.since(row.since) and not old.since(row.since)]
    older, newer = listing(old.version), listing(new.version)
    before, after = older.names | older.integrations, newer.names | newer.integrations
    found = [*differences(before, after), *differences_in_writing(older.written, newer.written)]
    unexplained = [each for each in found if not any(explains(row, *each) for row in rows)]
    assert not unexplained, str(sorted(unexplained, key=str))
    for row in rows:
        for name in row.names:
            if row.sort == "parameters" and name in before:
                assert set(row.parameters) <= dict(after[name]).keys() - dict(before[name]).keys(), name
            elif row.sort in ("added", "removed"):
                assert name not in (before if row.sort == "added" else after)


@pytest.mark.parametrize(("old", "new"), list(pairwise(NEWEST_PATCHES)), ids=str)
def test_each_difference_between_neighbouring_lines_is_in_the_table(listing, old, new):
    assert_explained(listing, old, new)


@pytest.mark.long
@pytest.mark.parametrize(("old", "new"), list(pairwise(known_releases())), ids=str)
def test_each_difference_between_neighbouring_patches_is_in_the_table(listing, old, new):
    assert_explained(listing, old, new)


SEEN_BY_EACH_LINE = """
from importlib import import_module
relay_compat.written_for(packages=given["packages"])
modules = {line: import_module(package) for package, line in given["packages"].items()}
answer({line: [module.listing(), module.written()] for line, module in modules.items()})
"""


@pytest.mark.parametrize("installed", NEWEST_PATCHES, ids=str)
def test_a_program_sees_its_own_lines_names_and_signatures(listing, release, installed):
    packages = {f"listing_{index}": line for index, line in enumerate(LINES)}
    for package in packages:
        shutil.copy(LISTING, Path.home() / f"{package}.py")
    seen = release(installed.version).run(SEEN_BY_EACH_LINE, packages=packages).answer
    unlike = {}
    for line in LINES:
        home = listing(resolve(line).version)
        rows = rows_between(resolve(line), installed)
        stand_ins = stand_ins_among(rows, installed)
        names, written = seen[line]
        unlike[line] = [each for each in differences(home.names, names) if not is_within(each, stand_ins)]
        unlike[line] += [each for each in differences_in_writing(home.written, written) if not may_differ(each, rows)]
    assert not any(unlike.values()), str(unlike)


def rows_between(one, other):
    return [row for line in LINES.values() for row in changes(line) if one.since(row.since) != other.since(row.since)]


def may_differ(difference, rows):
    """A field that the installed class lacks is written only once it is set, or is refused."""
    _, name, field = difference
    return any(name in row.names and (field in row.parameters or row.up == "left") for row in rows)


def stand_ins_among(rows, installed):
    """What has its name, but not the signatures and members of home: a refusal, or a native class that is kept."""
    found = {"plugin.PluginContext"}  # only a protocol
    for row in rows:
        if row.sort in ("added", "removed") or row.key == "typed_exporter":
            found.update(row.names)
        elif row.sort == "parameters" and installed.since(row.since):
            found.update(name for name in row.names if "." not in name)
    return found


def is_within(difference, stand_ins):
    _, name, parameter = difference
    owners = {name.rpartition(".")[0], name.partition(".")[0]} - {name}
    is_alias = name.startswith("OpenTelemetryRuntimeDiagnostic")  # 0.11.2 has these too, but doesn't list them
    return is_alias or bool(owners & stand_ins) or (name in stand_ins and parameter is not None)
