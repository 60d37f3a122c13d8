"""Logs as JSON lines on standard error. They are not the steward's terminal, so no exception's text goes in them."""

import json
import logging
import sys
import threading
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path

from veilmark_store.errors import BadData, VeilmarkError

log = logging.getLogger("veilmark")

_FIELDS = (
    "run",
    "request",
    "entry",
    "trigger",
    "task",
    "attempt",
    "seconds",
    "release",
    "spec",
    "state",
    "url",
    "cause",
)


def public_cause(error: BaseException) -> str:
    """Describe an error in words that are safe to log.

    Other libraries' messages may quote the data, so only their type and function are given.
    """
    if isinstance(error, BadData):
        return error.public_cause
    if isinstance(error, VeilmarkError):
        return str(error)
    places = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
    return " in ".join([type(error).__name__, *places[-1:]])


def is_same_trouble(cause: str, earlier: str | None) -> bool:
    """Whether two causes agree up to their first colon. The details after it differ each time in one outage."""
    return earlier is not None and cause.partition(": ")[0] == earlier.partition(": ")[0]


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage(),
        }
        line |= {field: getattr(record, field) for field in _FIELDS if hasattr(record, field)}
        if record.exc_info and record.exc_info[0]:
            line["error"] = record.exc_info[0].__name__
        return json.dumps(line, ensure_ascii=False, default=str)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(logging.INFO)
    # Python itself would print these with their text. Capturing first stops Celery from doing so over this hook.
    logging.captureWarnings(True)
    warnings.showwarning = _log_warning
    threading.excepthook = lambda uncaught: _log_uncaught(uncaught.exc_value)
    sys.unraisablehook = lambda uncaught: _log_uncaught(uncaught.exc_value)


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, file: object = None, line: object = None
) -> None:
    log.warning("python_warning", extra={"cause": f"{category.__name__} in {Path(filename).name}, line {lineno}"})


def _log_uncaught(error: BaseException | None) -> None:
    if error and not isinstance(error, SystemExit):
        log.error("uncaught_error", extra={"cause": public_cause(error)})
