"""Runs the code blocks of a page, and fills in the output that the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"(?ms)^```(sh|python|output)\n(.*?)^```$")
MOST_LINES_SHOWN = 40


def run_block(language: str, code: str, folder: Path) -> str:
    """Run one block in the folder, and return what it printed, with paths made relative to that folder."""
    command = ["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
    # The writer's own settings could send a page's runs to a real store.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("VEILMARK_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment |= {"COLUMNS": "110", "PYTHONUNBUFFERED": "1"}
    finished = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    if finished.returncode:
        raise RuntimeError(f"This block exited with {finished.returncode}:\n{code}\n{finished.stdout}")
    return finished.stdout.replace(f"{folder.resolve()}{os.sep}", "")


def shortened(printed: str) -> str:
    """The text without trailing spaces, and without its middle if it is long."""
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    if len(lines) > MOST_LINES_SHOWN:
        half = MOST_LINES_SHOWN // 2
        lines = [*lines[:half], "…", *lines[-half:]]
    return "".join(f"{line}\n" for line in lines)


def with_fresh_output(page: str, folder: Path) -> str:
    """Run the page's `sh` and `python` blocks in order. Each `output` block gets what the one before it printed."""
    printed = ""

    def refreshed(block: re.Match[str]) -> str:
        nonlocal printed
        if block[1] == "output":
            return f"```output\n{shortened(printed)}```"
        printed = run_block(block[1], block[2], folder)
        return block[0]

    return BLOCK.sub(refreshed, page)
