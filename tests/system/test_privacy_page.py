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
        steps = re.findall(r"(?m)^\| (?!Step \||---).*", section)
        assert steps
        assert [step for step in steps if not re.search(r"\| `\S+\.py\S*` \| `tests/\S+::test_\w+` \|$", step)] == []


def listed_for_review():
    """Each part of the reading list, as its subtotal and the stated length of each of its files."""
    section = PAGE.split("\n## The code to review\n")[1].split("\n## ")[0]
    parts = re.split(r"(?m)^\| \*\*.+\*\* \| \*\*(\d+)\*\* \|", section)[1:]
    lengths = [dict(re.findall(r"(?m)^\| `(\S+)` \| (\d+) \|", rows)) for rows in parts[1::2]]
    assert sum(map(len, lengths)) == section.count("\n| `") > 0
    return list(zip(parts[::2], lengths, strict=True))


def test_the_files_to_review_have_their_stated_lengths_to_within_a_tenth():
    stated = {path: int(lines) for _, lengths in listed_for_review() for path, lines in lengths.items()}
    actual = {path: len((CHECKOUT / path).read_text(encoding="utf-8").splitlines()) for path in stated}
    assert {path: lines for path, lines in actual.items() if abs(lines - stated[path]) > lines / 10} == {}


def test_each_subtotal_is_the_sum_of_its_files():
    for subtotal, lengths in listed_for_review():
        assert int(subtotal) == sum(map(int, lengths.values()))
