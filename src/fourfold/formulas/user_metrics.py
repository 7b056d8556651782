"""Metrics from the caller's own functions, of a row or of the fourfold table."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial, wraps
from numbers import Real
from typing import Any, TypeVar, get_args

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.errors import InputError, quoted
from fourfold.formulas.catalogue import find, instead_of
from fourfold.formulas.declaration import ANY_NUMBER, Best, Description, Metric, Need, ratio
from fourfold.formulas.label_metrics import CountMetric, fourfold_table
from fourfold.formulas.rowwise import Logits
from fourfold.formulas.terms import GRADE, MeanMetric, PerRow
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number
from fourfold.tallies.counts import Counted, Counts, Pairs

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_MARK = "__fourfold__"
_CELLS = ("tp", "fp", "fn", "tn")
_LARGEST = 1e90  # intervals take cubes
_EXAMPLE = '@fourfold.metric(best="low")'


def metric(
    function: None = None,
    /,
    *,
    best: Best | None = None,
    name: str | None = None,
    title: str | None = None,
    bounds: tuple[float, float] = ANY_NUMBER,
    rate: bool = False,
) -> Callable[[F], F]:
    """Make a function a metric that `metrics=` takes, with intervals, slices and comparisons.

    A function of `(truth, pred)` or `(truth, score)` gets arrays and gives a value for each row,
    and the metric is their mean. A function of any of `tp`, `fp`, `fn` and `tn` gets the cells of
    a binary report and gives the metric itself. A function of `grade` gives a value for each grade:
    one that returns it, with `best="low"`, says that the grades are losses.

    `best` is "high", "low" or "zero". `bounds` are its least and greatest possible values, and
    `rate` shows it as a percentage.

    >>> @metric(best="low")
    ... def overshoot(truth, pred):
    ...     return np.maximum(pred - truth, 0)
    """
    if function is not None or best not in get_args(Best):
        raise InputError(
            f'A metric needs best="high", "low" or "zero"'
            f"{'' if best is None else f', not {quoted(best)}'}. Write it as {_EXAMPLE}."
        )
    assert best
    try:
        least, most = map(float, bounds)
    except (TypeError, ValueError):
        least = most = math.nan
    if not least < most:
        raise InputError(f"bounds={bounds!r} is no range. Pass the least and the greatest value.")

    def declare(function: F) -> F:
        called = _checked_name(getattr(function, "__name__", "") if name is None else name)
        needs = _needs(function, called)
        doc = inspect.getdoc(function) if inspect.isfunction(function) else None
        facts = Description(
            name=called,
            title=title or called,
            meaning=" ".join((doc or "A metric of your own.").split("\n\n")[0].split()),
            needs=needs,
            best=best,
            bounds=(least, most),
            rate=rate,
        )
        # The function itself comes back where it can, so that it pickles as it did before.
        markable = inspect.isfunction(function) and not hasattr(function, _MARK)
        marked: Any = function if markable else wraps(function)(partial(function))
        setattr(marked, _MARK, facts)
        same: F = marked
        return same

    return declare


def _checked_name(name: object) -> str:
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(
            f"{quoted(name)} cannot name a metric. Pass name= with letters, digits and "
            'underscores, as in @fourfold.metric(best="low", name="overshoot").'
        )
    if find(name) or name == "cost":
        raise InputError(
            f"A built-in metric goes by the name {quoted(name)}. Rename the function, or pass "
            f'name="my_{name}" to @fourfold.metric.'
        )
    return name


def _arguments(function: Function) -> list[str]:
    """Those that it must be given."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [p.name for p in named if p.default is p.empty or p.name in _CELLS]


def _needs(function: Function, name: str) -> tuple[Need, ...]:
    arguments = _arguments(function)
    if arguments and set(arguments) <= set(_CELLS):
        return "labels", "positive"
    if arguments == ["grade"]:
        return ("grades",)
    if len(arguments) != 2 or set(arguments) & set(_CELLS):
        raise InputError(
            f"The metric {name} takes ({', '.join(arguments)}). Make it a function of "
            "(truth, pred), of (truth, score), of (grade), or of any of tp, fp, fn and tn."
        )
    scored = any(word in arguments[1].lower() for word in ("score", "prob"))
    return ("ranking",) if scored else ("quantities",)


def _called(function: Function, name: str, truth: Array, pred: Array) -> Array:
    truth, pred = truth.view(), pred.view()
    truth.flags.writeable = pred.flags.writeable = False  # other metrics read them too
    try:
        result = np.asarray(function(truth, pred))
    except Exception as error:
        raise InputError(
            f"The metric {name} raised {type(error).__name__}: {error}. It gets two read-only "
            "NumPy arrays of many rows, so write np.where and np.maximum for `if` and `max`."
        ) from error
    if result.dtype.kind not in "biuf" or result.shape != (len(truth),):
        gave = f"shape {result.shape}" if result.ndim else quoted(result.item())
        raise InputError(
            f"The metric {name} must give one number for each of {len(truth):,} rows, but gave "
            f"{gave if result.dtype.kind in 'biuf' or not result.ndim else result.dtype.name}. "
            "Return each row's value; the report takes their mean."
        )
    return result.astype(np.float64)


def _row_values(function: Function, facts: Description, truth: Array, pred: Array) -> Array:
    name, (least, most) = facts.name, facts.bounds
    values = _called(function, name, truth, pred)
    if not (fine := (values >= max(least, -_LARGEST)) & (values <= min(most, _LARGEST))).all():
        row = fine.argmin()
        actual, answer = (quoted(x[row : row + 1].tolist()[0]) for x in (truth, pred))
        inside = "a finite number" if facts.bounds == ANY_NUMBER else f"{least:g} to {most:g}"
        raise InputError(
            f"The metric {name} gives {values[row]:g} for the truth {actual} "
            f"and the prediction {answer}. Make it give {inside} on every row."
        )
    # Rows come in batches and slices, so a value that looks at other rows would hang on luck.
    some = np.unique([values.argmin(), values.argmax()])
    if not np.allclose(
        _called(function, name, truth[some], pred[some]),
        values[some],
        1e-4,
        1e-9 * abs(values[some]).max(),
    ):
        raise InputError(
            f"The metric {name} gives a row another value when the other rows change. Work out "
            "each value from its own row alone, with no mean, sum or random number."
        )
    return values


def _fields(facts: Description) -> dict[str, Any]:
    return asdict(facts) | {"formula": "the caller's own", "use": "", "misleads": ""}


def _of_rows(facts: Description, function: Function | None) -> MeanMetric:
    graded = "grades" in facts.needs

    def values(truth: Array, pred: Array) -> Array:
        assert function
        if graded:
            return _row_values(lambda _, grade: function(grade), facts, pred, pred)
        # Class numbers are held in as few bytes as will do, which arithmetic would overflow.
        return _row_values(
            function, facts, truth if truth.dtype.kind == "f" else truth.astype(int), pred
        )

    value = PerRow(f"own {facts.name}", of_arrays=values if function else None)
    reads = (GRADE,) if graded else ()
    return MeanMetric(
        lambda means: means[value.name], averages=value, reads=reads, **_fields(facts)
    )


def _as_array(labels: Sequence[Label]) -> Array:
    """Numbers and text get their usual dtype, unless they are mixed."""
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, object if mixed else None)


@dataclass(frozen=True)
class _LabelMetric(CountMetric):
    """A caller's function of each row's true and predicted label."""

    of_rows: Callable[[Array, Array], Array] = field(kw_only=True)


def _of_labels(facts: Description, function: Function) -> CountMetric:
    """Rows with the same two labels have the same value, so the cells are all it needs."""

    of_rows = partial(_row_values, function, facts)

    def values(pairs: Pairs) -> Array:
        labels = _as_array(pairs.labels)
        return of_rows(labels[pairs.truth], labels[pairs.pred])

    def mean(counts: Counted) -> Number:
        return ratio(counts.add_cells(values), counts.add(lambda c: c.actual))

    fields = _fields(replace(facts, needs=("labels", "one label")))
    return _LabelMetric(mean, of_rows=of_rows, **fields)


def _of_table(facts: Description, function: Function) -> CountMetric:
    wanted = _arguments(function)

    def call(*cells: float) -> float:
        given = dict(zip(_CELLS, map(np.float64, cells), strict=True))
        return float(function(**{name: given[name] for name in wanted}))

    def value(*cells: float) -> float:
        """One table at a time, so that the function may use `if`, `max` and `math`."""
        try:
            return call(*cells)
        except Exception as error:
            try:  # an empty cell may leave it undefined, but an ordinary table must not
                call(40, 20, 10, 130)
            except Exception:
                raise InputError(
                    f"The metric {facts.name} raised {type(error).__name__}: {error}. It gets a "
                    f"number for each of {', '.join(wanted)}, and must give one number."
                ) from error
            return math.nan

    def compute(counts: Counted) -> Number:
        values: Array = np.vectorize(value, [float])(*fourfold_table(counts))
        return np.where(np.isfinite(values), values, np.nan)[()]

    def constant(counts: Counts) -> Number:
        """The better of flagging every row and flagging none."""
        tp, fp, fn, tn = map(float, fourfold_table(counts))
        both = value(tp + fn, fp + tn, 0, 0), value(0, 0, tp + fn, fp + tn)
        return (max if facts.best == "high" else min)(filter(math.isfinite, both), default=math.nan)

    baseline = None if facts.best == "zero" else constant
    return CountMetric(compute, baseline=baseline, **_fields(facts))


def _fallible_values(metric: Metric) -> list[PerRow]:
    values = metric.summed.values if isinstance(metric.summed, MeanMetric) else ()
    return [value for value in values if value.check or value.of_arrays]


def can_refuse(metric: Metric) -> bool:
    """Whether a metric has no value on some rows, as RMSLE on -3, or runs the caller's code."""
    return isinstance(metric, _LabelMetric) or bool(_fallible_values(metric))


def try_on(metric: Metric, truth: Column, output: Column, logits: bool) -> None:
    """Raise whatever the metric would on these rows, without tallying them."""
    if isinstance(truth, Coded) and isinstance(output, Coded):  # each pair of labels once
        width = len(output.labels)
        pairs = np.unique(truth.codes.astype(np.int64) * width + output.codes)
        truth, output = Coded(pairs // width, truth.labels), Coded(pairs % width, output.labels)
    true, given = (
        _as_array(c.labels)[c.codes] if isinstance(c, Coded) else c for c in (truth, output)
    )
    if isinstance(metric, _LabelMetric):
        metric.of_rows(*(x.astype(int) if x.dtype.kind == "u" else x for x in (true, given)))
    elif "ranking" not in metric.needs:
        true, given = true.astype(float), given.astype(float)
    for value in _fallible_values(metric):
        value.term(true, Logits(true, given) if logits else given)


def definition(metric: object) -> list[object]:
    """What tells apart a caller's functions of one name: their code, and the constants in it."""
    remake = getattr(metric, "remake", None)
    function = inspect.unwrap(remake.args[0]) if isinstance(remake, partial) else None
    constants = list[object]()
    if isinstance(function, partial):
        constants += [*function.args, *function.keywords.values()]
        function = function.func
    if not inspect.isfunction(function):
        return []
    code = function.__code__
    constants += [*code.co_names, *code.co_consts, *(function.__defaults__ or ())]
    constants += inspect.getclosurevars(function).nonlocals.values()
    return [code.co_code, *(x for x in constants if isinstance(x, str | Real))]


def stored(facts: Description) -> Metric:
    """A caller's metric without its code: what a state has summed of it can still be reported."""
    return replace(_of_rows(facts, None), remake=partial(stored, facts))


def resolve(item: object) -> Metric:
    """The metric that a name, a declared function or one of scikit-learn's stands for."""
    facts = getattr(item, _MARK, None)
    if callable(item) and isinstance(facts, Description):
        made = _of_table(facts, item) if "positive" in facts.needs else _of_rows(facts, item)
        otherwise = _of_labels(facts, item) if "quantities" in facts.needs else None
        return replace(made, otherwise=otherwise, remake=partial(resolve, item))
    library = str(getattr(item, "__module__", "")).startswith(
        ("sklearn.metrics", "fourfold.metrics")
    )
    name = getattr(item, "__name__", None) if library else item
    if not isinstance(name, str):
        raise InputError(
            f"{quoted(getattr(item, '__name__', item))} is not a metric. Pass a metric's name, "
            f"or put {_EXAMPLE} above a function of your own."
        )
    if (built_in := find(name)) is None:
        raise InputError(f"There is no metric {quoted(name)}. {instead_of(name)}")
    return built_in
