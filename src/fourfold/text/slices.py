"""Where a model is weak, in words."""

from __future__ import annotations

from fourfold.stats.weak_slices import Trial
from fourfold.text.formats import number, percent, plural, shown
from fourfold.text.phrasebook import wording


@wording("weak-slice")
def _weak_slice(trial: Trial, harder: bool, more: int) -> str:
    fault = {
        "errors": "error rate",
        "misses": "miss rate",
        "alarms": "false-alarm rate",
        "size": "MAE",
    }[trial.fault]
    write = number if trial.fault == "size" else percent
    where = " and ".join(f"{shown(column)} is {shown(value)}" for column, value in trial.slice)
    step = "Look at those rows."
    if harder and trial.rare_shares:
        inside, outside = map(percent, trial.rare_shares)
        step = (
            f"The rarer class is commoner there ({inside} against {outside}): compare recall too."
        )
    return (
        f"Where {where} ({plural(trial.rows, 'row')}), the {fault} is {write(trial.inside)} "
        f"against {write(trial.outside)} elsewhere. {step}"
        + (f" Also weak: {plural(more, 'more slice')}." if more else "")
    )
