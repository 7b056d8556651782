"""Whether probabilities mean what they say, in words."""

from __future__ import annotations

from fourfold.text.formats import percent
from fourfold.text.phrasebook import wording


@wording("miscalibrated")
def _miscalibrated(error: float, expected: float, observed: float) -> str:
    return (
        f"The probabilities are off by {percent(error)} on average (ECE): rows given about "
        f"{percent(expected)} are positive {percent(observed)} of the time. Calibrate them before "
        "reading them as chances."
    )
