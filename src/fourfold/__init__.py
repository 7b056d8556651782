"""How good are your model's predictions, really?

`evaluate` makes a report, `Evaluator` makes the same one from batches, `compare` sets runs
against each other, and `fourfold.metrics` replaces `sklearn.metrics`. Each loads on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fourfold.errors import InputError

if TYPE_CHECKING:
    from fourfold.api.comparison import compare
    from fourfold.api.evaluate import evaluate
    from fourfold.api.evaluator import Evaluator
    from fourfold.api.report import Report
    from fourfold.formulas.user_metrics import metric

__all__ = ["Evaluator", "InputError", "Report", "__version__", "compare", "evaluate", "metric"]
__version__ = "0.3.1"


_HOMES = {
    "compare": "api.comparison",
    "evaluate": "api.evaluate",
    "Evaluator": "api.evaluator",
    "Report": "api.report",
    "metric": "formulas.user_metrics",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("fourfold.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module 'fourfold' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fourfold.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "metrics"]
