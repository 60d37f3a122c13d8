"""An option that takes one value and is given twice. Left alone, the parser would keep the last in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup

from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import notice

# These say where or how a command works, and not what it answers. A wrapper script may set one, and its caller another.
_LAST_WINS = {"--broker", "--concurrency", "--format", "--host", "--out", "--port", "--server", "--store", "--wait"}


class RefusingRepeats(TyperGroup):
    """Checks the options of every command below it."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        found = super().resolve_command(ctx, args)
        _, command, rest = found
        while isinstance(command, TyperGroup) and rest:
            command, rest = command.get_command(ctx, rest[0]), rest[1:]
        if command is not None:
            _check(command, rest)
        return found


def _check(command: Any, arguments: list[str]) -> None:
    lenient = command.context_class(command, resilient_parsing=True)  # other faults are reported by the real parse
    *_, given = command.make_parser(lenient).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if times > 1 and not (option.multiple or option.is_flag):
            name = option.opts[0]
            if name not in _LAST_WINS:
                raise BadInput(f"{name} is given {times} times, but takes one value; run the command once for each")
            notice(f"{name} is given {times} times; only the last is used.")
