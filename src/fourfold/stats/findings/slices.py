"""The slices on which a model does clearly worse."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.stats.findings.common import Said
from fourfold.stats.slices import Trial
from fourfold.text.formats import number, percent, plural, shown

_NAMED = 3


def _step(trial: Trial, weak: Sequence[Trial]) -> str:
    """An error rate also rises with the share of the harder class, which is not the model's."""
    faults = {other.fault for other in weak if other.slice == trial.slice}
    if trial.rare_shares and faults == {"error rate"}:
        inside, outside = trial.rare_shares
        if inside > 1.25 * outside:
            return (
                f"The rarer class is commoner there ({percent(inside)} against "
                f"{percent(outside)}): compare recall too."
            )
    return "Look at those rows."


def weakest(weak: Sequence[Trial]) -> Said:
    """The surest few; the table of slices marks them all."""
    surest = list({trial.slice: trial for trial in reversed(weak)}.values())
    surest.sort(key=lambda trial: trial.p_value)
    for position, trial in enumerate(surest[:_NAMED], 1):
        write = number if trial.fault == "MAE" else percent
        message = (
            f"Where {shown(trial.slice[0].column)} is {shown(trial.slice[0].value)} "
            f"({plural(trial.rows, 'row')}), the {trial.fault} is {write(trial.inside)} against "
            f"{write(trial.outside)} elsewhere. {_step(trial, weak)}"
        )
        if position == _NAMED < len(surest):
            message += f" Also weak: {plural(len(surest) - _NAMED, 'more slice')}."
        yield "weak-slice", message
