"""What a training loop does, from batches of tensors to final numbers, beside torchmetrics."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from benchmarks.harness import Case, same_answer
from fourfold import Evaluator

ROWS, CLASSES, BATCH = 50_000, 1_000, 250
MASKS, HEIGHT, WIDTH, SEGMENTS, VOID = 60, 384, 640, 21, 255
COUNTS = ["accuracy", "f1_macro", "top_5_accuracy"]
WHOLE = ["accuracy", "f1_macro", "top_k_accuracy", "roc_auc"]  # k is 5 for this many classes


def _logits():
    import torch

    torch.manual_seed(0)
    truth, logits = torch.randperm(ROWS) % CLASSES, torch.randn(ROWS, CLASSES)
    logits[torch.arange(ROWS), truth] += 4
    return truth.split(BATCH), logits.split(BATCH)


def _masks(batch):
    """Patches of 16 by 16 pixels, some of them void, and predictions with specks of noise."""
    import torch

    torch.manual_seed(0)
    patches = torch.randint(SEGMENTS, (MASKS, HEIGHT // 16, WIDTH // 16))
    labelled = torch.where(torch.rand(patches.shape) < 0.05, VOID, patches)
    truth, pred = (p.repeat_interleave(16, 1).repeat_interleave(16, 2) for p in (labelled, patches))
    pred = torch.where(torch.rand(pred.shape) < 0.2, torch.randint(SEGMENTS, pred.shape), pred)
    return truth.split(batch), pred.split(batch)


def _our_logits(chosen, truths, logits):
    state = Evaluator("multiclass", metrics=chosen)
    for truth, batch in zip(truths, logits, strict=True):
        state.update(truth, logits=batch)
    report = state.report()
    return [report[name].value for name in chosen or WHOLE]


def _our_masks(truths, preds):
    state = Evaluator("multiclass", ignore=VOID)
    for truth, pred in zip(truths, preds, strict=True):
        state.update(truth, pred)
    return [state.report()["iou_macro"].value]


def _theirs(metrics, truths, answers):
    from torchmetrics import MetricCollection

    state = MetricCollection(metrics)
    for truth, answer in zip(truths, answers, strict=True):
        state.update(answer, truth)
    found = state.compute()
    return [float(found[name]) for name in metrics]


def _their_logits(ranked, truths, logits):
    from torchmetrics.classification import MulticlassAccuracy, MulticlassAUROC, MulticlassF1Score

    metrics = {
        "accuracy": MulticlassAccuracy(CLASSES, average="micro"),
        "f1": MulticlassF1Score(CLASSES),
        "top": MulticlassAccuracy(CLASSES, top_k=5, average="micro"),
    }
    return _theirs(metrics | ({"auc": MulticlassAUROC(CLASSES)} if ranked else {}), truths, logits)


def _their_masks(truths, preds):
    from torchmetrics.classification import MulticlassJaccardIndex

    return _theirs({"iou": MulticlassJaccardIndex(SEGMENTS, ignore_index=VOID)}, truths, preds)


def cases(rows: int) -> Iterator[Case]:
    if rows != 1_000_000 or not find_spec("torchmetrics"):
        return
    jobs = {
        "1,000 logits a row, whole report, against accuracy, F1, top 5 and ROC AUC": (
            (ROWS, _logits, partial(_our_logits, None), partial(_their_logits, True), 8)
        ),
        "1,000 logits a row, accuracy, F1 and top 5": (
            (ROWS, _logits, partial(_our_logits, COUNTS), partial(_their_logits, False), 3)
        ),
    }
    for batch in 1, 4, 20:
        name = f"60 int64 masks in batches of {batch}, whole report, against IoU"
        jobs[name] = MASKS * HEIGHT * WIDTH, partial(_masks, batch), _our_masks, _their_masks, 8
    for name, (size, inputs, ours, theirs, target) in jobs.items():
        yield Case(
            f"Evaluator, {name}",
            size,
            ours,
            inputs=inputs,
            peers={"torchmetrics": theirs},
            peer_target=target,
            agree=partial(same_answer, tolerance=1e-5),
        )
