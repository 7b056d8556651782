"""What a bare number hides. A finding says what is so, with its numbers, and what to do."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fourfold.stats.findings import baselines, data, labels, quantities, scores, slices
from fourfold.stats.results import Finding
from fourfold.stats.slices import Trial
from fourfold.stats.subject import Subject

_OF_QUANTITIES = quantities.outliers, quantities.bias
_OF_CLASSES = (
    labels.never_predicted,
    labels.unanswered,
    labels.unknown,
    scores.inverted,
    scores.miscalibrated,
)


def of_data(subject: Subject) -> list[Finding]:
    """Findings about the rows themselves, which hold for every model."""
    truth = data.of_targets if subject.setting.task == "regression" else data.of_classes
    said = [*truth(subject), *data.of_clusters(subject)]
    return [Finding(code, None, message) for code, message in said]


def of_model(subject: Subject, beaten: Collection[str], weak: Sequence[Trial]) -> list[Finding]:
    """`beaten` names the metrics on which the model is clearly above its baseline."""
    checks = _OF_QUANTITIES if subject.setting.task == "regression" else _OF_CLASSES
    said = [
        *baselines.not_beaten(subject, beaten),
        *(finding for check in checks for finding in check(subject)),
        *slices.weakest([trial for trial in weak if trial.model == subject.name]),
    ]
    return [Finding(code, subject.name, message) for code, message in said]
