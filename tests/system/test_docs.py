"""The manual's commands run, its links lead somewhere, and it names every command, flag and key."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from veilmark._cli import app
from veilmark_store.spec.fields import Section

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def blocks(page):
    """`sh` and `python` blocks run in order, from an empty folder. `console` blocks need a server or a checkout."""
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```$", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(group, prefix):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{prefix} {name}") if hasattr(command, "commands") else [(f"{prefix} {name}", command)]
        )


def sections(section):
    return [section, *(found for subclass in section.__subclasses__() for found in sections(subclass))]


COMMANDS = dict(commands(typer.main.get_command(app), "veilmark"))
FLAGS = {
    name: {flag for each in command.params for flag in each.opts if flag[0] == "-"}
    for name, command in COMMANDS.items()
}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page):
        command = ["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        finished = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert finished.returncode == 0, f"{code}\n{finished.stderr}"


def test_the_commands_that_are_not_run_use_real_flags():
    typed = re.findall(rf"(?m)({'|'.join(COMMANDS)})\b([^`#|\n]*)", MANUAL.replace("\\\n", " "))
    assert len(typed) > 50
    assert [
        (name, rest) for name, rest in typed if set(re.findall(r"--[a-z-]+", rest)) - FLAGS[name] - {"--help"}
    ] == []


def test_every_command_flag_and_spec_key_is_in_the_manual():
    keys = {field.alias or name for section in sections(Section) for name, field in section.model_fields.items()}
    words = {*COMMANDS, *keys, *(flag for flags in FLAGS.values() for flag in flags)}
    assert sorted(word for word in words if not re.search(rf"{word}\b", MANUAL)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
