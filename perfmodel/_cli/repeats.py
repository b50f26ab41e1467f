"""A flag that takes one value and is given several, of which the parser keeps the last."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from perfmodel._cli.common import warn
from perfmodel._errors import InputError

# The others only warn, because scripts rely on a later flag replacing an earlier one.
_REFUSING = ("choices", "tune")


class CommandWithoutRepeats(TyperCommand):
    """A command that drops no value in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                repeated = f"{option.opts[0]} is given {count} times"
                if self.name in _REFUSING:
                    raise InputError(f"{repeated}, and {self.name} takes one. Run it for each.")
                warn(f"{repeated}, and only the last counts.")
        return super().parse_args(ctx, args)
