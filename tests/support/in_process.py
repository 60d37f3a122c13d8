"""The command line in the test's own process, which saves starting Python."""

import sys
from importlib.metadata import distribution

import pytest
import typer

from tests.support.commands import Finished

main = distribution("veilmark").entry_points["veilmark"].load()  # what the installed `veilmark` script calls


def app():
    """The Typer application behind `main`, for tests that list commands and flags."""
    return sys.modules[main.__module__].app


def choices(command, flag):
    (option,) = (each for each in typer.main.get_command(app()).commands[command].params if flag in each.opts)
    return set(option.type.choices)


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
