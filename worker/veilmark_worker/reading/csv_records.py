"""Splitting CSV text into records. This module alone decides where a row ends; DuckDB reads a standard copy."""

import re
from collections.abc import Callable
from typing import TextIO

from veilmark_store.errors import BadData
from veilmark_store.spec.dataset import CsvFormat

MAX_LINE = 2_000_000  # characters in one record, with the line breaks in its cells

_BLANK_LINE = re.compile(r"\n[^\S\n]++(?=\n)")
_BLANK_LINES = re.compile(r"(?:[^\S\n]*+\n)*+")
_EMPTY_ROWS = re.compile(r"(?:[,;|\t ]*+\n)*+")
_FIRST_RECORD = re.compile(r'(?:(?<![^,;|\t \n])"(?:[^"]|"")*+"|[^\n])*+')

# Takes a line's number, how many of its leading cells the record that holds it lacks, and its cells.
OnSuspect = Callable[[int, int, list[str]], None]


class Dialect:
    """The grammar of one file's records."""

    def __init__(self, delimiter: str, csv: CsvFormat) -> None:
        self.delimiter, self.quote = delimiter, csv.quote
        escape = csv.escape if csv.escape != csv.quote else None
        d, q, e = (re.escape(character or "") for character in (delimiter, csv.quote, escape))
        escaped = f"|{e}." if e else ""
        pad = "" if delimiter == " " else " *+"
        if q:
            cell = f"{pad}{q}(?P<text>(?:[^{q}{e}]++|{q}{q}{escaped})*+){q}{pad}|(?!{pad}{q})(?P<bare>[^{d}\n]*+)"
        else:
            cell = f"(?P<text>(?:[^{d}{e}\n]++{escaped})*+)"
        self._cell = re.compile(f"(?:{cell})[{d}\n]", re.DOTALL)
        pairs = [f"{q}{q}"] * bool(q) + [f"{e}[{q}{e}{d}\n]"] * bool(e)
        self._escaped = re.compile("|".join(pairs) or "(?!)")
        # Text that is already standard CSV, with one record on each line.
        self.standard = re.compile(
            f'(?:[^"]++|(?<![^{d}\n])"(?:[^"{e}\n]++|"")*+"(?=[{d}\n]))*+' if q == '"' else f'[^"{q}{e}]*+'
        )

    def record(self, text: str, start: int) -> tuple[list[str], int] | None:
        """The cells of the record that begins at `start`, and where it ends. None if it is malformed or too long."""
        cells, position = [], start
        while cell := self._cell.match(text, position, start + MAX_LINE + 1):
            position = cell.end()
            cells.append(cell["bare"] if cell["text"] is None else self._escaped.sub(_last_character, cell["text"]))
            if text[position - 1] == "\n":
                return cells, position
        return None

    def written(self, cells: list[str]) -> str:
        """One record of standard CSV."""
        return self.delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"


class Records:
    """A file's text, read forwards. Its line ends are all \\n, as Python's text streams give them."""

    def __init__(self, location: str, stream: TextIO, csv: CsvFormat, on_suspect: OnSuspect) -> None:
        self._location, self._stream, self._csv, self._on_suspect = location, stream, csv, on_suspect
        self._text, self._position, self._ended = "", 0, False
        self.lines_read = 0
        if self._fill() and self._text.startswith("\ufeff"):
            self._position = 1

    def skip_to_first_record(self) -> str:
        """Pass over titles and blank lines, and return the text of the record that follows, without consuming it."""
        for _ in range(self._csv.skip_rows):
            if self._fill():
                self._advance(self._line_end() + 1)
        blank = _BLANK_LINES if self._csv.header else _EMPTY_ROWS
        while self._fill() and (end := self._match_end(blank)) > self._position:
            self._advance(end)
        return self._text[self._position : self._match_end(_FIRST_RECORD)]

    def next_record(self, dialect: Dialect, width: int | None = None) -> list[str]:
        """`width` is the number of the file's columns; without it, this record is the header."""
        record = dialect.record(self._text, self._position)
        if record is None:
            self._line_end()
            raise self._refusal(
                f"a cut or badly quoted line, or a quoted cell of over {MAX_LINE:,} characters. If the file does not "
                'quote its cells, set quote = ""; if it writes a quote as \\", set escape = \'\\\''
            )
        cells, end = record
        if dialect.quote and not self._csv.multiline:
            self._report_rows_inside(dialect, cells, end, width or len(cells))
        self._advance(end)
        return cells

    def copy_rest(self, dialect: Dialect, width: int, copy: TextIO) -> None:
        """Write the remaining records as standard CSV."""
        while self._fill():
            end = self._text.rfind("\n", self._position, self._match_end(dialect.standard)) + 1
            if end:
                copy.write(_BLANK_LINE.sub("\n", "\n" + self._text[self._position : end])[1:])
                self._advance(end)
            else:
                lines_before = self.lines_read
                copy.write(dialect.written(self.next_record(dialect, width)))
                # DuckDB counts a record as one line. Blank lines keep its numbers those of the user's file.
                copy.write("\n" * (self.lines_read - lines_before - 1))

    def _report_rows_inside(self, dialect: Dialect, cells: list[str], end: int, width: int) -> None:
        """Report each later line of a record that would be a row if the quote before it were only text.

        A stray quote can hide another unit's row only by putting that row's start inside a record. The row is then
        found here, since it is parsed just as it would be in a file without the stray quote.
        """
        text, line = self._text, self.lines_read + 1
        start = text.index("\n", self._position) + 1
        first_is_full = text.count(dialect.delimiter, self._position, start) >= width - 1
        while start < end:
            line, following = line + 1, text.index("\n", start) + 1
            row, _ = dialect.record(text, start) or ([], 0)
            if len(row) >= width and any(row) and not any(row[width:]):
                if following < end:
                    self._on_suspect(line, width + 1, row[:width])
                elif first_is_full:  # otherwise the last line is just the rest of the first
                    differing = [number for number, cell in enumerate(cells[:width]) if cell != row[number]]
                    self._on_suspect(line, max(differing, default=width) + 1, row[:width])
            start = following

    def _fill(self) -> bool:
        """Hold enough text for a record, and for one that starts inside it. False at the end of the file."""
        ahead = 2 * (MAX_LINE + 1)
        if not self._ended and len(self._text) - self._position < ahead:
            more = self._stream.read(2 * ahead)
            self._text, self._position = self._text[self._position :] + more, 0
            self._ended = len(more) < 2 * ahead
            if self._ended and not self._text.endswith("\n"):
                self._text += "\n"
        return self._position < len(self._text)

    def _match_end(self, pattern: re.Pattern[str]) -> int:
        match = pattern.match(self._text, self._position, self._position + MAX_LINE + 1)
        return match.end() if match else self._position

    def _line_end(self) -> int:
        end = self._text.find("\n", self._position, self._position + MAX_LINE + 1)
        if end < 0:
            raise self._refusal(f"the line is over the limit of {MAX_LINE:,} characters")
        return end

    def _advance(self, end: int) -> None:
        self.lines_read += self._text.count("\n", self._position, end)
        self._position = end

    def _refusal(self, fault: str) -> BadData:
        return BadData(f"{self._location}, line {self.lines_read + 1}: {fault}")


def _last_character(pair: re.Match[str]) -> str:
    return pair[0][-1]
