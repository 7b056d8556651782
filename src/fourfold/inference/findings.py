"""What a bare number hides. A finding says what is so, with its numbers, and what to do."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fourfold.errors import quoted
from fourfold.formulas.calibration import bin_scores, even_edges
from fourfold.formulas.declare import ratio
from fourfold.inference.distributions import chi_square_tail, upper_tail
from fourfold.inference.labelled import Labelled
from fourfold.inference.prose import quote
from fourfold.inference.records import Finding
from fourfold.inference.slices import Trial
from fourfold.inference.subject import Subject
from fourfold.inference.wording import count, measured, number, percent, plural, shown, some, title

SURE = 0.001
"""Findings that a test could raise by chance need this p-value, so healthy models get none."""
FEW_IN_CLASS, FEW_ROWS, FEW_CLUSTERS = 10, 30, 20
Said = Iterator[tuple[str, str]]


def imbalanced(subject: Subject) -> bool:
    """Whether the commonest class has four times the rows of the rarest, and stands out."""
    if subject.setting.task not in ("binary", "multiclass"):
        return False
    actual = subject.tallied.counts.actual[: len(subject.setting.classes)]
    actual = actual if len(actual) == 2 else actual[actual > 0]
    stands_out = len(actual) == 2 or actual.max() >= 1.5 * actual.mean()
    # With a few rows per class, chance alone spreads the sizes that far.
    sizes = actual * (subject.rows.summary.rows / actual.sum())
    surplus = ((sizes - sizes.mean()) ** 2).sum() / sizes.mean()
    uneven = len(actual) == 2 or chi_square_tail(surplus, len(actual) - 1) < SURE
    return bool(actual.max() >= 4 * actual.min() and stands_out and uneven)


def _of_classes(subject: Subject) -> Said:
    own, classes = subject.per_label, subject.setting.classes
    shares, rows = own.counts.actual[: len(classes)] / own.counts.total, own.row_counts.actual
    if imbalanced(subject):
        most = int(shares.argmax())
        least = int(np.where((shares > 0) | (len(classes) == 2), shares, 2).argmin())
        yield (
            "imbalanced",
            (
                f"Class {shown(classes[most])} is {percent(shares[most])} of the rows and class "
                f"{shown(classes[least])} only {percent(shares[least])}. Accuracy mostly reflects "
                "the common class, so do not quote it alone."
            ),
        )
    if few := [label for at, label in enumerate(classes) if rows[at] < FEW_IN_CLASS]:
        subjects = f"Class {some(few)} has" if len(few) == 1 else f"Classes {some(few)} have"
        yield (
            "few-rows",
            (
                f"{subjects} under {FEW_IN_CLASS} rows (fewest: {count(rows[: len(classes)].min())}). "
                "Scores that lean on so few are rough and their intervals less reliable: add examples."
            ),
        )


def _of_targets(subject: Subject) -> Said:
    assert subject.averaged
    zeros, rows = float(subject.averaged.means["zero"]), subject.rows.summary.rows
    if subject.averaged.means.lowest("size") == 0:
        yield (
            "zero-targets",
            (
                f"The true value is 0 in {percent(zeros)} of the rows, where a percentage error has "
                "no meaning. MAPE is therefore undefined: quote WAPE instead."
            ),
        )
    if rows < FEW_ROWS:
        yield (
            "few-rows",
            (
                f"With only {plural(rows, 'row')}, every figure is rough and its interval less "
                f"reliable: score at least {FEW_ROWS}."
            ),
        )


def of_data(subject: Subject) -> Iterator[Finding]:
    """Findings about the rows themselves, which hold for every model."""
    regression, sums = subject.setting.task == "regression", subject.rows.summary.sums[0]
    for code, message in _of_targets(subject) if regression else _of_classes(subject):
        yield Finding(code, None, message)
    if subject.setting.layout.cluster is None:
        return
    if regression and sums and sums.blocks is not None:
        clusters = int(np.count_nonzero(sums.blocks[0]))
    else:
        clusters = len(subject.tallied.cells.axes["block"].labels)
    if clusters < FEW_CLUSTERS:
        message = f"The rows come from only about {plural(clusters, 'cluster')}, so intervals "
        yield Finding("few-rows", None, message + "are wide and rough: add more clusters.")


def _against_baseline(subject: Subject, beaten: Collection[str]) -> Said:
    for name in ("accuracy", "roc_auc", "mae", "rmse"):
        baseline = subject.baselines.get(name, math.nan)
        if math.isnan(baseline) or name in beaten:
            continue
        value, step = subject.estimates[name].value, "Do not rely on it yet."
        if name == "accuracy":
            own = subject.tallied
            rival = f"always answering {shown(own.labels[own.counts.actual.argmax()])}"
            if "roc_auc" in beaten and subject.setting.task == "binary":
                step = f"Yet the scores rank well ({quote(subject, 'roc_auc', False)}): choose a threshold for your purpose."
            elif "balanced_accuracy" in beaten:
                step = "Judge it by the recall of each class instead."
        elif name == "roc_auc":
            rival = "a random order"
        elif name == "mae":
            rival = f"always predicting the median, {number(subject.rows.median[0])},"
            step = (
                "It gains on RMSE only: use it if big misses matter most."
                if "rmse" in beaten
                else step
            )
        else:
            rival = "always predicting the mean"
            step = (
                "It gains on MAE only: use it if big misses matter little."
                if "mae" in beaten
                else step
            )
        ours, theirs = measured(name, value), measured(name, baseline)
        ahead = (
            value < baseline if name in ("mae", "rmse") else value > baseline
        ) and ours != theirs
        if ahead and step.startswith("Do not"):
            step = "Score more rows before relying on it."
        yield (
            "no-better-than-baseline",
            (
                f"{title(name)[0].upper()}{title(name)[1:]} is {ours}, and {rival} "
                f"{'also ' * (ours == theirs)}scores {theirs}"
                f"{'; a lead that small could be luck' * ahead}. {step}"
            ),
        )


def _plain(label: object) -> str:
    return re.sub(r"[\W_]+", "", str(label).casefold())


def _of_labels(subject: Subject) -> Said:
    own, setting = subject.labelled, subject.setting
    if own is None:
        return
    counts, rows, size = own.counts, own.row_counts, len(setting.classes)
    if (never := np.flatnonzero((counts.actual[:size] > 0) & (counts.predicted[:size] == 0))).size:
        threshold, names = setting.threshold(subject.model), [own.labels[at] for at in never]
        step = "Check that it was trained on such rows, and can give that answer."
        if setting.task == "binary" and subject.ranked:
            step = f"Try a {'lower' if never[0] else 'higher'} threshold."
        yield (
            "class-never-predicted",
            (
                f"The model never predicts class{'es' * (len(names) > 1)} {some(names)}"
                f"{'' if threshold is None else f' at threshold {number(threshold)}'}, so it misses "
                f"{'its' if len(names) == 1 else 'their'} {plural(rows.actual[never].sum(), 'row')}. {step}"
            ),
        )
    strays = size + np.flatnonzero(rows.actual[size:] == 0)
    if isinstance(own, Labelled) and strays.size:
        strays = strays[np.argsort(-rows.predicted[strays], kind="stable")]
        classes = {_plain(label): label for label in setting.classes}
        names = [own.labels[at] for at in strays]
        near = [(name, classes[_plain(name)]) for name in names if _plain(name) in classes]
        step = "Limit the model to the known classes."
        if near:
            step = (
                f"{len(near):,} {'differs' if len(near) == 1 else 'differ'} from a class only in case or "
                f"punctuation ({quoted(near[0][0])} for {quoted(near[0][1])}): map those first."
            )
        yield (
            "unknown-labels",
            (
                f"In {plural(rows.predicted[strays].sum(), 'row')} "
                f"({percent(counts.predicted[strays].sum() / counts.total)}) the prediction is not a "
                f"true class and counts as an error: {some(names)}. {step}"
            ),
        )


def _of_scores(subject: Subject) -> Said:
    auc, ece = subject.estimates.get("roc_auc"), subject.estimates.get("ece")
    if auc and auc.high < 0.5:
        step = "Check that each column is the class it is taken for."
        if subject.setting.task == "binary":
            other = shown(subject.setting.classes[0])
            step = f"If it is the score for class {other}, make that the positive class."
        yield (
            "inverted-score",
            (
                f"The score points the wrong way: {quote(subject, 'roc_auc')}, where a random order "
                f"gets 0.5. Reversed it would get {measured('roc_auc', 1 - auc.value)}. {step}"
            ),
        )
    elif ece and subject.ranked:
        runs = subject.ranked.only.runs
        bins = bin_scores(subject.ranked.only.ranking, even_edges())
        total, gaps = bins.mass.sum(), bins.observed - bins.expected
        # In rows, not weight; one is added since a range that promises none may still hold one.
        per_row = sum(run.squares.total for run in runs) / total * _design_effect(subject)
        noise = np.nan_to_num(bins.expected * (1 - ratio(bins.expected, bins.mass))) / per_row + 1
        chance = chi_square_tail(((gaps / per_row) ** 2 / noise).sum(), np.count_nonzero(bins.mass))
        rarer = min(run.side.total for run in runs) / total
        if chance < SURE and ece.value >= min(0.03, rarer / 4):
            at = int((gaps**2 / noise).argmax())
            yield (
                "miscalibrated",
                (
                    f"The probabilities are off by {percent(ece.value)} on average (ECE): rows given "
                    f"about {percent(bins.expected[at] / bins.mass[at])} are positive "
                    f"{percent(bins.observed[at] / bins.mass[at])} of the time. Calibrate them before "
                    "reading them as chances."
                ),
            )


def _design_effect(subject: Subject) -> float:
    """How many times noisier clusters make a mean than independent rows would."""
    own = subject.averaged
    if own is None or own.means.sums.blocks is None:
        return 1.0
    at, moments = own.means.index("brier"), own.means.sums.by_mass
    alone = moments.products[at, at] / moments.mass / own.rows
    return max(1.0, ratio(own.variance(own.axis("brier")), alone))


def _of_errors(subject: Subject) -> Said:
    assert subject.averaged
    means, found = subject.averaged.means, subject.estimates
    mae, rmse, bias = found["mae"].value, found["rmse"].value, found["bias"]
    at, moments = means.index("squared"), means.sums.by_mass
    kurtosis = 1 + ratio(moments.products[at, at] / moments.mass, rmse**4)
    # Normal errors give a ratio of 1.25 and a kurtosis of 3.
    if rmse > 1.5 * mae or (rmse > 1.35 * mae and kurtosis > 9):
        yield (
            "outliers-dominate",
            (
                f"RMSE ({number(rmse)}) is {rmse / mae:.1f} times MAE ({number(mae)}): a few big misses, "
                f"up to {number(found['max_error'].value)}, drive it and R², and make their intervals "
                "too narrow. Look at those rows, and prefer MAE."
            ),
        )
    chance = 2 * upper_tail(abs(bias.value), bias.variance, subject.averaged.freedom)
    if chance < SURE and abs(bias.value) >= 0.05 * means["size"]:
        truth = means.sums.anchor + means["offset"]
        total = (
            f", so the total is {percent(abs(bias.value) / truth)} off"
            if truth > 0.5 * means["size"]
            else ""
        )
        yield (
            "biased",
            (
                f"Predictions are {number(abs(bias.value))} too {'high' if bias.value > 0 else 'low'} on "
                f"average{total}. Correct for that before adding them up."
            ),
        )


def _of_slices(weak: Sequence[Trial]) -> Said:
    surest = list({trial.slice: trial for trial in reversed(weak)}.values())
    surest.sort(key=lambda trial: trial.p_value)
    for position, trial in enumerate(surest[:3], 1):
        write = number if trial.fault == "MAE" else percent
        more = len(surest) - 3 if position == 3 else 0
        yield (
            "weak-slice",
            (
                f"Where {shown(trial.slice.column)} is {shown(trial.slice.value)} "
                f"({plural(trial.rows, 'row')}), the {trial.fault} is {write(trial.inside)} against "
                f"{write(trial.outside)} elsewhere. Look at those rows"
                + (f", and at {plural(more, 'more weak slice')}." if more else ".")
            ),
        )


def of_model(subject: Subject, beaten: Collection[str], weak: Sequence[Trial]) -> list[Finding]:
    said = [*_against_baseline(subject, beaten)]
    if subject.setting.task == "regression":
        said += _of_errors(subject)
    else:
        said += [*_of_labels(subject), *_of_scores(subject)]
    said += _of_slices([trial for trial in weak if trial.model == subject.name])
    return [Finding(code, subject.name, message) for code, message in said]
