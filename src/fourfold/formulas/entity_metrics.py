"""Ratios of the entities in each sentence, which `tasks/entities.py` counts."""

from __future__ import annotations

from dataclasses import replace

from fourfold.formulas.declaration import ratio
from fourfold.formulas.mean_metrics import metric
from fourfold.formulas.terms import PerRow
from fourfold.kernels.segments import Number
from fourfold.tallies.sums import Means

_RIGHT, _ACTUAL, _PREDICTED = PerRow("right"), PerRow("actual"), PerRow("predicted")


@metric(
    title="Entity F1",
    needs=("entities",),
    rate=True,
    reads=(_RIGHT, _ACTUAL, _PREDICTED),
    support=lambda means: means["actual"] + means["predicted"] - means["right"],
    baseline=lambda means: ratio(0.0, means["actual"]),
    formula="2 right entities / (true entities + predicted entities)",
    use="A tagger marks names, chunks or other spans of tokens.",
    misleads="A span that is one token off counts as both missed and invented.",
)
def entity_f1(means: Means) -> Number:
    """The balance of entity precision and recall, on whole spans with their types."""
    return ratio(2 * means["right"], means["actual"] + means["predicted"])


@metric(
    title="Entity precision",
    needs=("entities",),
    rate=True,
    reads=(_RIGHT, _PREDICTED),
    support=lambda means: means["predicted"],
    formula="right entities / predicted entities",
    use="Whatever is extracted is acted on unchecked.",
    misleads="A tagger that marks only the easiest entities scores well.",
)
def entity_precision(means: Means) -> Number:
    """Of the predicted entities, the share with just the right span and type."""
    return ratio(means["right"], means["predicted"])


@metric(
    title="Entity recall",
    needs=("entities",),
    rate=True,
    reads=(_RIGHT, _ACTUAL),
    support=lambda means: means["actual"],
    formula="right entities / true entities",
    use="None may be missed, as when names are redacted.",
    misleads="It ignores invented entities.",
)
def entity_recall(means: Means) -> Number:
    """Of the true entities, the share found with just the right span and type."""
    return ratio(means["right"], means["actual"])


token_accuracy = replace(
    entity_recall,
    compute=lambda means: ratio(means["right tokens"], means["tokens"]),
    name="accuracy",
    title="Token accuracy",
    meaning="The share of tokens with the right tag.",
    reads=(PerRow("right tokens"), PerRow("tokens")),
    support=lambda means: means["tokens"],
    baseline=lambda means: ratio(means["outside"], means["tokens"]),
    formula="tokens with the right tag / all tokens",
    use="Each token's tag is used on its own.",
    misleads="Most tokens are in no entity, so it is high for any tagger.",
)
