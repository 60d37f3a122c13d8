"""The root of every error that Veilmark raises on purpose."""


class VeilmarkError(Exception):
    """Something failed. The message names the cause and, where there is one, the next step."""

    exit_code = 1
    status = "failed"


class BadInput(VeilmarkError, ValueError):
    """A spec, an argument or an input file cannot be used as it stands."""

    exit_code = 2
