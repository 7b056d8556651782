"""Whether probabilities mean what they say, in words."""

from __future__ import annotations

from fourfold.text.phrasebook import wording
from fourfold.wording import percent

_STEP = "Calibrate them before reading them as chances."


@wording("miscalibrated")
def _uneven(expected: float, observed: float, binary: bool) -> str:
    given, outcome = ("rows", "positive") if binary else ("answers", "right")
    return (
        f"The probabilities are off: {given} given about {percent(expected)} are {outcome} "
        f"{percent(observed)} of the time. {_STEP}"
    )


@wording("miscalibrated:total")
def _total(expected: float, observed: float) -> str:
    by = f"{percent(abs(expected / observed - 1))} " if 0 < observed > expected / 2 else "far "
    return (
        f"The probabilities are {by}too {'high' if expected > observed else 'low'}: they promise "
        f"that {percent(expected)} of rows are positive, and {percent(observed)} are. {_STEP}"
    )


@wording("miscalibrated:confidence")
def _confidence(expected: float, observed: float) -> str:
    return (
        f"The probabilities are {'over' if expected > observed else 'under'}confident: the "
        f"likeliest class is given {percent(expected)} on average, and is right in "
        f"{percent(observed)} of rows. {_STEP}"
    )
