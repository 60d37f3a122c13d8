"""The command line in the test's own process, which saves starting Python."""

import sys

import pytest

from tests.support.commands import Finished
from veilmark._cli import main


def command_line(capsys, monkeypatch):
    def veilmark(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["veilmark", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == code, err
        return Finished(code, out, err)

    return veilmark
