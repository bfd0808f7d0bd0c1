import pytest

from support.projects import write


@pytest.fixture
def scan(scratch, cli):
    """Writes the files, scans them, and gives each project's JSON by its path, with its findings' `codes`."""

    def run(files, *options):
        write(scratch, files)
        projects = cli("scan", ".", "--format", "json", *options).json["projects"]
        return {each["path"]: each | {"codes": [found["code"] for found in each["findings"]]} for each in projects}

    return run
