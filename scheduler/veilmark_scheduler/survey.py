"""The former name of `input_files`."""

from veilmark_scheduler.input_files import find_input as survey

__all__ = ["survey"]
