"""The manual's commands run, its links lead somewhere, and its reference names every command, flag and key."""

import re
from pathlib import Path

import pytest
import typer

from docs.tools.blocks import BLOCK, with_fresh_output
from tests.support.in_process import app
from veilmark_store.spec.fields import Section

CHECKOUT = Path(__file__).resolve().parents[2]
DOCS = CHECKOUT / "docs"
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
}
REFERENCE = [text for page, text in PAGES.items() if page.is_relative_to(DOCS / "reference")]


def page_name(page):
    return page.relative_to(CHECKOUT).as_posix()


def prose(text):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", text)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", prose(PAGES[page]))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or picture that stays within the checkout."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(PAGES[page]))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def keys_named(text):
    """The words that the prose writes as keys: `key`, `table.key`, `[key]` or `key = …`."""
    spans = re.findall(r"`([^`]+)`", prose(text))
    alone = [match[1] for span in spans if (match := re.fullmatch(r"\[*(?:\w+\.)?(\w+)\]*", span))]
    return {*alone, *(key for span in spans for key in re.findall(r"(\w+) = ", span))}


def flags_named(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))


def left_out(words, named, main_page, other_pages):
    """The words that neither the main page nor the best one of the other pages names.

    Only one other page counts, so that a key of one kind of statistic cannot pass for that of another.
    """
    return sorted(min((words - named(main_page) - named(page) for page in other_pages), key=len))


def commands(group, prefix):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{prefix} {name}") if hasattr(command, "commands") else [(f"{prefix} {name}", command)]
        )


def sections(section):
    return [found for subclass in section.__subclasses__() for found in (subclass, *sections(subclass))]


FLAGS = {
    name: {flag for each in command.params for flag in each.opts if flag.startswith("--")}
    for name, command in commands(typer.main.get_command(app()), "veilmark")
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)], ids=page_name)
@pytest.mark.slow
def test_the_commands_of_a_page_run_and_print_where_it_shows_output(page, tmp_path):
    assert "```output\n```" not in with_fresh_output(PAGES[page], tmp_path)


def test_output_is_refreshed_from_the_block_before_it_and_a_failing_block_is_an_error(tmp_path):
    page = '```sh\necho "$(pwd -P)/new"\n```\n\n```output\n{}\n```\n'
    assert with_fresh_output(page.format("old"), tmp_path) == page.format("new")
    with pytest.raises(RuntimeError, match="exited with 1"):
        with_fresh_output("```sh\nfalse\necho done\n```", tmp_path)


@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorials/*.md")), ids=page_name)
def test_a_tutorial_shows_its_output(page):
    shown = [text for language, text in BLOCK.findall(PAGES[page]) if language == "output"]
    assert shown
    assert all(shown), "run make docs"


def test_the_commands_that_are_not_run_use_real_flags():
    typed = re.findall(rf"({'|'.join(FLAGS)})\b([^`#|\n]*)", "\n".join(PAGES.values()).replace("\\\n", " "))
    assert len(typed) > 50
    assert [(name, rest) for name, rest in typed if flags_named(rest) - FLAGS[name] - {"--help"}] == []


@pytest.mark.parametrize("command", FLAGS)
def test_the_reference_names_a_command_and_all_its_flags(command):
    main_page = PAGES[DOCS / "reference/commands.md"]
    assert re.search(rf"`{command}[ `]", main_page)
    assert left_out(FLAGS[command], flags_named, main_page, [text for text in REFERENCE if command in text]) == []


@pytest.mark.parametrize("section", sections(Section), ids=lambda section: section.__name__)
def test_the_reference_names_every_key_of_a_section_of_the_spec(section):
    keys = {field.alias or name for name, field in section.model_fields.items()}
    assert left_out(keys, keys_named, PAGES[DOCS / "reference/spec.md"], REFERENCE) == []


def test_a_key_is_not_named_by_a_longer_word_by_plain_prose_or_by_an_example():
    page = "The `max_weight` is a weight. See `dataset.time`, `[regions]` and `{ min = 1 }`.\n```toml\nstep = 1\n```"
    assert keys_named(page) == {"max_weight", "time", "regions", "min"}
    assert flags_named("`--max-weight N`") == {"--max-weight"}
    assert left_out({"a", "b", "c"}, keys_named, "`a`", ["`b`", "`c`"]) == ["c"]


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {index, *(target for target, _ in links(index))}
    assert [page_name(page) for page in PAGES if page.is_relative_to(DOCS) and page not in listed] == []


def test_every_page_that_the_code_or_a_deployment_file_mentions_exists():
    patterns = ["*.yml", "[!.]*/**/*.py", "deploy/**/*.y*ml"]
    texts = [file.read_text(encoding="utf-8") for pattern in patterns for file in CHECKOUT.glob(pattern)]
    mentioned = {path for text in texts for path in re.findall(r"docs/[\w/-]+\.md", text)}
    assert mentioned
    assert sorted(path for path in mentioned if not (CHECKOUT / path).exists()) == []


def test_the_figures_in_the_readme_are_those_of_the_measurements():
    rows = re.findall(r"(?m)^\| \[.*?\]\((docs/measurements/[^)#]+)[^|]*\|(.*)$", PAGES[CHECKOUT / "README.md"])
    assert rows
    for page, cells in rows:
        figures, measured = (set(re.findall(r"\d+\.\d+", text)) for text in (cells, PAGES[CHECKOUT / page]))
        assert figures - measured == set(), page
