"""The slices on which a model does clearly worse."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.inference.findings.common import Said
from fourfold.inference.slices import Trial
from fourfold.inference.wording import number, percent, plural, shown

_NAMED = 3


def weakest(weak: Sequence[Trial]) -> Said:
    """The surest few; the table of slices marks them all."""
    surest = list({trial.slice: trial for trial in reversed(weak)}.values())
    surest.sort(key=lambda trial: trial.p_value)
    for position, trial in enumerate(surest[:_NAMED], 1):
        write = number if trial.fault == "MAE" else percent
        more = len(surest) - _NAMED if position == _NAMED else 0
        message = (
            f"Where {shown(trial.slice.column)} is {shown(trial.slice.value)} "
            f"({plural(trial.rows, 'row')}), the {trial.fault} is {write(trial.inside)} against "
            f"{write(trial.outside)} elsewhere. Look at those rows"
        )
        yield "weak-slice", message + (f" and {plural(more, 'more weak slice')}." if more else ".")
