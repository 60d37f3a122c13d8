"""The command line in the test's own process, which saves starting Python."""

import re
import sys
from importlib.metadata import distribution

import pytest
from typer.testing import CliRunner

from tests.support.commands import Finished

main = distribution("veilmark").entry_points["veilmark"].load()  # what the installed `veilmark` script calls


def app():
    """The Typer application behind `main`, for tests that list commands and flags."""
    return sys.modules[main.__module__].app


def choices(command, flag):
    """The values that the command's --help offers for that flag."""
    shown = CliRunner().invoke(app(), [command, "--help"]).stdout
    return set(re.search(rf"{flag} <(.*?)>", shown)[1].split("|"))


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
