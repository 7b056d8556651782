"""Where a model is weak, in words."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fourfold.slices.weak_slices import ErrorName, RateGap
from fourfold.stats.results import Fault, SliceSize, Weakness
from fourfold.tallies.slice_key import Slice
from fourfold.text.phrasebook import wording
from fourfold.wording import number, percent, plural, shown, some


def _area(value: float) -> str:
    return f"{value:.3f}"


def _short(value: float) -> str:
    return number(value, 3)


_FAULTS: dict[Fault, tuple[Callable[[float], str], str, str]] = {
    "errors": (
        percent,
        "errors {value}, like rows {expected}",
        "the error rate is {value}, against {expected} on other rows of the same classes",
    ),
    "class errors": (
        percent,
        "errors{on} {value}, elsewhere {expected}",
        "the error rate{on} is {value}, against {expected} elsewhere",
    ),
    "steps": (
        _short,
        "{value} steps off, like rows {expected}",
        "answers are {value} steps off on average, against {expected} on other rows of the same "
        "classes",
    ),
    "ranking": (
        _area,
        "ROC AUC{of} {value}, implied {expected}",
        "ROC AUC{of} is {value}, though such scores reach {expected} on all rows",
    ),
    "total": (
        percent,
        "share{of} {value}, expected {expected}",
        "the share of {whom} is {value}, though the scores lead one to expect {expected}",
    ),
    "confidence": (
        percent,
        "right {value}, expected {expected}",
        "the likeliest class is right on {value} of rows, though the scores promise {expected}",
    ),
    "misses": (
        number,
        "MAE {value}, like rows {expected}",
        "the MAE is {value}, against {expected} on other rows with predictions of that size",
    ),
    "outsize misses": (
        number,
        "MAE {value}, for its size {expected}",
        "the MAE is {value}, though other rows suggest at most {expected} for values of that size",
    ),
    "bias": (
        number,
        "bias {value}, for its size {expected}",
        "the bias is {value}, against {expected} if it were in proportion to that of other rows",
    ),
    "constant": (
        number,
        "RMSE {value}, its mean {expected}",
        "the RMSE is {value}, and always answering the mean of those rows gives {expected}",
    ),
    "grade": (
        _short,
        "grade {value}, elsewhere {expected}",
        "the mean grade is {value}, against {expected} elsewhere",
    ),
}


def _filled(weakness: Weakness, sentence: bool) -> str:
    write, *forms = _FAULTS[weakness.fault]
    label = None if weakness.label is None else shown(weakness.label, 60 if sentence else 20)
    return forms[sentence].format(
        value=write(weakness.value),
        expected=write(weakness.expected),
        on=f" on class {label}" if label else " on rare classes",
        of=f" of {label}" if label else "",
        whom=label or "positives",
    )


def reason(weakness: Weakness) -> str:
    """The numbers that made a slice weak, short enough for a table."""
    return _filled(weakness, False)


def conditions(key: Slice) -> str:
    return " and ".join(
        f"{shown(column)} is {'missing' if value is None else shown(value)}"
        for column, value in key
    )


def _where(size: SliceSize) -> str:
    return f"Where {conditions(size.slice)} ({plural(size.rows, 'row')})"


@wording("weak-slice")
def _weak_slice(size: SliceSize, weakness: Weakness, more: int) -> str:
    return f"{_where(size)}, {_filled(weakness, True)}." + (
        f" Also weak: {plural(more, 'more slice')}." if more else ""
    )


_ERRORS: dict[ErrorName, tuple[Callable[[float], str], str, str]] = {
    "errors": (percent, "the error rate", "mistakes"),
    "misses": (number, "the MAE", "the error"),
    "tags": (number, "the number of wrong labels per row", "wrong labels"),
    "failures": (percent, "the share that fails", "failures"),
}


@wording("weak-slice:found")
def _weak_spot(
    size: SliceSize,
    weakness: Weakness,
    means: Sequence[float],
    shares: Sequence[float | None],
    error: ErrorName,
) -> str:
    text = _weak_slice(size, weakness, 0)
    if shares[1] is None:
        return text
    write, name, whole = _ERRORS[error]
    text += f" These {percent(shares[0])} of rows hold {percent(shares[1])} of all {whole}"
    if weakness.fault in ("errors", "misses", "grade"):
        return f"{text}."
    return f"{text}: {name} is {write(means[0])}, against {write(means[1])} elsewhere."


@wording("explored")
def _explored(columns: int, crossed: int, spots: int, left_out: Sequence[str]) -> str:
    pairs = (
        f", alone and {'in pairs' if crossed >= columns else f'the likeliest {crossed} in pairs'},"
    )
    found = plural(spots, "weak spot") if spots else "no weak spot"
    text = f"A search of {plural(columns, 'column')}{pairs * (columns > 1)} found {found}."
    text = text if columns else "A search for weak spots had no column to use."
    return text + (f" It left out {some(left_out, 8)}." if left_out else "")


def _rates(gap: RateGap) -> list[tuple[str, Sequence[float]]]:
    """The one with the gap first."""
    rates = [("false-alarm rate", gap.alarms), ("miss rate", gap.misses)]
    return rates if gap.of_alarms else rates[::-1]


def _gap(gap: RateGap) -> str:
    name, rates = _rates(gap)[0]
    ours, theirs = (
        f"{percent(rate)} where {conditions(size.slice)}"
        for rate, size in zip(rates, gap.sizes, strict=True)
    )
    return f"{name} is {ours}, against {theirs}"


def _other_way(gap: RateGap) -> str:
    name, (ours, theirs) = _rates(gap)[1]
    if not ours < theirs:
        return ""
    text = f" The {name} goes the other way ({percent(ours)} against {percent(theirs)})"
    ours, theirs = ((size.positives or 0) / size.rows for size in gap.sizes)
    if (ours > theirs) != gap.of_alarms:
        return f"{text}."
    return (
        f"{text}, as it does at one threshold when the shares of positives differ "
        f"({percent(ours)} against {percent(theirs)})."
    )


@wording("rate-gap")
def _rate_gap(gaps: Sequence[RateGap]) -> str:
    more = "".join(f" The {_gap(gap)}." for gap in gaps[1:])
    return f"The {_gap(gaps[0])}.{_other_way(gaps[0])}{more}"


@wording("largest-errors")
def _largest_errors(size: SliceSize, mae: float, overall: float) -> str:
    return (
        f"{_where(size)}, the errors are largest: the MAE is {number(mae)}, against "
        f"{number(overall)} on all rows. That is in line with the values there."
    )
