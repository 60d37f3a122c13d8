"""Logs as JSON lines on standard error. They are not the steward's terminal, so no exception's text goes in them."""

import json
import logging
import traceback
from datetime import UTC, datetime

from veilmark_store.errors import BadData, VeilmarkError

_FIELDS = ("run", "request", "trigger", "task", "attempt", "seconds", "release", "spec", "state", "url", "cause")


def public_cause(error: Exception) -> str:
    """Other libraries' messages may quote the data, so only their type and place are told."""
    if isinstance(error, BadData):
        return "the input was refused"
    if isinstance(error, VeilmarkError):
        return str(error)
    return f"{type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1].name}"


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
    logging.captureWarnings(True)
    logging.getLogger("veilmark").setLevel(logging.INFO)
