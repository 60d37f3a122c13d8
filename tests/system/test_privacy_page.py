"""docs/explanation/privacy.md names the code and the test behind each step, and they must exist."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PAGE = (CHECKOUT / "docs/explanation/privacy.md").read_text(encoding="utf-8")


def exists(path, name):
    file = CHECKOUT / path
    return file.is_file() and (not name or re.search(rf"\b(def|class) {name}\b", file.read_text(encoding="utf-8")))


def test_every_file_function_and_test_that_the_page_names_exists():
    named = re.findall(r"`([\w/]+\.py)(?:::(\w+))?`", PAGE)
    assert len(named) == PAGE.count(".py")
    assert [each for each in named if not exists(*each)] == []


def test_every_step_of_the_six_promises_names_its_code_and_its_test():
    promises = [section for section in PAGE.split("\n## ") if section[0].isdigit()]
    assert [section[0] for section in promises] == list("123456")
    for section in promises:
        steps = re.findall(r"(?m)^\| .*", section)[2:]
        assert steps
        assert [step for step in steps if not re.search(r"\| `\S+\.py\S*` \| `tests/\S+::test_\w+` \|$", step)] == []
