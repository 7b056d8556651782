"""What fourfold raises and warns, and how its messages name things."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import ClassVar

# Set by the command, so that one message can name either `--missing drop` or `missing="drop"`.
ON_COMMAND_LINE: ContextVar[bool] = ContextVar("on_command_line", default=False)
_FLAGS = {"metrics": "--metric", "cost": "--cost-fp/--cost-fn/--cost-matrix", "data": "FILE"}
_FLAGS["quantiles"] = "--quantile"


class InputError(ValueError):
    """The input is wrong or ambiguous. The message names the value and the remedy."""


class InputTypeError(InputError, TypeError):
    """The input is of a kind that cannot be used, such as text where numbers belong."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on this input, and a convention stands in for it."""

    of_both: ClassVar[type[Warning]]
    """Where pickle finds the subclass that is scikit-learn's warning too, once there is one."""


UndefinedMetricWarning.of_both = UndefinedMetricWarning


def option(name: str, value: object = None) -> str:
    """Spell an option the way the caller would type it."""
    if ON_COMMAND_LINE.get():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        return flag if value is None else f"{flag} {value}"
    if value is None:
        return f"{name}="
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"


def quoted(value: object) -> str:
    """A user's value, short and with control characters escaped, for use in a message."""
    if type(value).__module__ == "numpy" and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, str) and len(value) > 60:
        value = value[:57] + "..."
    return repr(value)


def listed(values: Iterable[object], most: int = 6) -> str:
    """The first few of a user's values, for use in a message."""
    values = list(values)
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


@cache
def _also(theirs: type[Warning]) -> type[Warning]:
    """Our warning as a kind of scikit-learn's too, so that a filter on either applies."""
    members = {"__module__": __name__, "__qualname__": "UndefinedMetricWarning.of_both"}
    both = type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), members)
    UndefinedMetricWarning.of_both = both
    return both


def warn(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Warn at the caller's line, however deep inside fourfold the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("fourfold."):
        frame, level = frame.f_back, level + 1
    # Whoever has set a filter on scikit-learn's warning has imported it.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    if theirs and category is UndefinedMetricWarning:
        category = _also(theirs)
    warnings.warn(message, category, stacklevel=level)
