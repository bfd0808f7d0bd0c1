import json
from typing import NamedTuple

from relay_compat._cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_in_process(words, capsys):
    try:
        code = main([str(word) for word in words])
    except SystemExit as stop:
        code = stop.code
    return Outcome(code, *capsys.readouterr())
