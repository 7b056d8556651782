"""Check every metric that runs on a device against the host, then time it beside torchmetrics.

Without CUDA, `--stand-in` takes the same path on CPU tensors: a test of the code, not of its speed.
Exits with 1 if an answer differs from the host's.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import torch
import torchmetrics.functional as tm
from torchmetrics.functional import classification as tc

import fourfold.metrics as ff
from benchmarks.harness import Call, Case, markdown, measure, same_answer
from fourfold import Evaluator

CLASSES = 10
_macro = {"average": "macro"}
_classes = {"num_classes": CLASSES}

# Per metric: its input, its options, and torchmetrics' function of (prediction, truth) if any.
METRICS: dict[str, tuple[str, dict[str, Any], Call | None]] = {
    "accuracy_score": ("labels", {}, partial(tc.multiclass_accuracy, **_classes, average="micro")),
    "confusion_matrix": ("labels", {}, partial(tc.multiclass_confusion_matrix, **_classes)),
    "precision_score": ("labels", _macro, partial(tc.multiclass_precision, **_classes)),
    "recall_score": ("labels", _macro, partial(tc.multiclass_recall, **_classes)),
    "f1_score": ("labels", _macro, partial(tc.multiclass_f1_score, **_classes)),
    "fbeta_score": ("labels", _macro | {"beta": 2}, None),
    "precision_recall_fscore_support": ("labels", {}, None),
    "classification_report": ("labels", {}, None),
    "roc_auc_score": ("scores", {}, tc.binary_auroc),
    "average_precision_score": ("scores", {}, tc.binary_average_precision),
    "log_loss": ("scores", {}, lambda p, y: torch.nn.functional.binary_cross_entropy(p, y.float())),
    "log_loss of 10 classes": (
        "classes",
        {},
        lambda p, y: torch.nn.functional.nll_loss(p.log(), y),
    ),
    "brier_score_loss": ("scores", {}, tm.mean_squared_error),
    "mean_absolute_error": ("quantities", {}, tm.mean_absolute_error),
    "mean_squared_error": ("quantities", {}, tm.mean_squared_error),
    "root_mean_squared_error": ("quantities", {}, partial(tm.mean_squared_error, squared=False)),
    "r2_score": ("quantities", {}, tm.r2_score),
    "explained_variance_score": ("quantities", {}, tm.explained_variance),
    "mean_error": ("quantities", {}, None),
    "mean_absolute_percentage_error": ("quantities", {}, tm.mean_absolute_percentage_error),
    "weighted_absolute_percentage_error": ("quantities", {}, None),
    "symmetric_mean_absolute_percentage_error": ("quantities", {}, None),
}


class StandIn(torch.Tensor):
    """A CPU tensor that fourfold treats as it would one on CUDA."""

    is_cuda = True


def _away(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.is_cuda else tensor.as_subclass(StandIn)


def _inputs(kind: str, rows: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The truth and a fair model's answers."""
    torch.manual_seed(0)
    noise = torch.randn(rows, device=device)
    if kind == "labels":
        truth, other = torch.randint(CLASSES, (2, rows), device=device)
        return truth, torch.where(noise < 0.5, truth, other)
    if kind == "classes":
        truth = torch.randint(CLASSES, (rows,), device=device)
        logits = torch.nn.functional.one_hot(truth) + torch.randn(rows, CLASSES, device=device)
        return truth, logits.softmax(1)
    if kind == "scores":
        truth = torch.randint(2, (rows,), device=device)
        return truth, torch.sigmoid(truth - 0.5 + noise)
    truth = torch.randn(rows, device=device).exp()
    return truth, truth * (0.3 * noise).exp()


def differences(rows: int, device: str) -> Iterator[str]:
    """The calls whose answer on the device is not the host's."""
    floats = torch.float64, torch.float32, torch.float16, torch.bfloat16
    for name, (kind, options, _) in METRICS.items():
        metric = partial(getattr(ff, name.split()[0]), **options)
        truth, answer = _inputs(kind, rows, device)
        dtypes = (torch.int64, torch.uint8) if kind == "labels" else floats
        for dtype, weighted in product(dtypes, (False, True)):
            given = {"y_true": truth, "answer": answer.to(dtype)}
            given |= {"sample_weight": torch.randint(4, (rows,), device=device)} if weighted else {}
            answers = []
            for move in _away, torch.Tensor.cpu:
                moved = {key: move(tensor) for key, tensor in given.items()}
                answers.append(metric(moved.pop("y_true"), moved.pop("answer"), **moved))
            if not same_answer(*answers, tolerance=1e-10):
                yield f"{name}, {dtype}{', weighted' * weighted}: {answers[0]} against {answers[1]}"


def stream_differences(rows: int, device: str) -> Iterator[str]:
    """The same for an evaluator, which takes labels and logits where they are."""
    truth, pred = _inputs("labels", rows, device)
    logits = torch.randn(rows, CLASSES, device=device) + torch.nn.functional.one_hot(pred)
    for name, output in {"pred": pred, "logits": logits}.items():
        answers = []
        for move in _away, torch.Tensor.cpu:
            state = Evaluator("multiclass")
            for _ in range(2):
                state.update(move(truth), **{name: move(output)})
            answers.append(list(state.report().scalars().values()))
        if not same_answer(*answers, tolerance=1e-6):  # probabilities are ranked in float32
            yield f"Evaluator with {name}: {answers[0]} against {answers[1]}"


def _ours(name: str, truth: torch.Tensor, answer: torch.Tensor) -> Any:
    return getattr(ff, name.split()[0])(_away(truth), _away(answer), **METRICS[name][1])


def _theirs(peer: Call, truth: torch.Tensor, answer: torch.Tensor) -> Any:
    return peer(answer, truth).cpu().numpy()  # which also waits for the device


def cases(rows: int, device: str) -> Iterator[Case]:
    for name, (kind, _, peer) in METRICS.items():
        yield Case(
            name,
            rows,
            partial(_ours, name),
            inputs=partial(_inputs, kind, rows, device),
            peers={"torchmetrics": partial(_theirs, peer)} if peer else {},
            peer_target=2,
            agree=partial(same_answer, tolerance=1e-3),  # torchmetrics sums in float32
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--stand-in", action="store_true", help="use CPU tensors")
    parser.add_argument("--sizes", nargs="+", type=float, metavar="ROWS")
    options = parser.parse_args()
    if not (options.stand_in or torch.cuda.is_available()):
        parser.error("PyTorch finds no CUDA device. Pass --stand-in to run on CPU tensors.")
    sizes = list(map(int, options.sizes or ([1e5] if options.stand_in else [1e6, 1e8])))
    print("CPU tensors as a stand-in" if options.stand_in else torch.cuda.get_device_name())
    device = "cpu" if options.stand_in else "cuda"
    with warnings.catch_warnings(action="ignore"):
        wrong = [*differences(min(sizes), device), *stream_differences(min(sizes), device)]
    print(
        *wrong or [f"All {len(METRICS)} metrics and the evaluator agree with the host."],
        sep="\n",
        end="\n\n",
    )
    print(markdown([measure(case) for rows in sizes for case in cases(rows, device)]))
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
