"""A whole report on tags beside seqeval's, and perplexity beside torchmetrics'.

python -m benchmarks.language [FILTER]
"""

import re
import sys
from functools import partial

import numpy as np
import torch
from seqeval.metrics import classification_report
from torchmetrics.text import Perplexity

from benchmarks.harness import Case, markdown, measure, same_answer
from fourfold import Evaluator, evaluate

TOKENS, TYPES = 1_000_000, ("PER", "LOC", "ORG", "MISC")
BATCHES, SHAPE, VOCABULARY = 6, (4, 128), 32_000


def tags():
    """Sentences of 20 tokens on average, a fifth of them in entities, with 3% of tags replaced."""
    random = np.random.default_rng(0)
    names = np.array(["O", *(f"{prefix}-{name}" for name in TYPES for prefix in "BI")], object)
    begins = (random.random(TOKENS) < 0.14) * (1 + 2 * random.integers(len(TYPES), size=TOKENS))
    before = np.roll(begins, 1)
    truth = np.where(
        (begins == 0) & (before > 0) & (random.random(TOKENS) < 0.5), before + 1, begins
    )
    pred = np.where(random.random(TOKENS) < 0.03, random.integers(len(names), size=TOKENS), truth)
    cuts = np.flatnonzero(random.random(TOKENS) < 0.05)
    return [[part.tolist() for part in np.split(names[codes], cuts)] for codes in (truth, pred)]


def our_entities(truth, pred):
    report = evaluate(truth, pred)
    report.text()
    return [report.get("entity_f1", label=label).value for label in (None, *TYPES)]


def their_entities(truth, pred):
    report = classification_report(truth, pred, output_dict=True)
    return [report[label]["f1-score"] for label in ("micro avg", *TYPES)]


def batches(dtype):
    """A model that gives the right token about a twentieth of its probability."""
    torch.manual_seed(0)
    truth = torch.randint(VOCABULARY, (BATCHES, *SHAPE))
    logits = torch.randn(BATCHES, *SHAPE, VOCABULARY).scatter_(-1, truth[..., None], 8.0)
    return truth, logits.to(dtype)


def our_perplexity(metrics, truths, logits):
    state = Evaluator("multiclass", metrics=metrics)
    for truth, batch in zip(truths, logits, strict=True):
        state.update(truth, logits=batch)
    return state.report()["perplexity"].value


def their_perplexity(truths, logits):
    state = Perplexity()
    for truth, batch in zip(truths, logits, strict=True):
        state.update(batch, truth)
    return state.compute().item()


def perplexity(name, dtype, metrics, target=None, tolerance=1e-4):
    return Case(
        name,
        BATCHES * SHAPE[0] * SHAPE[1],
        partial(our_perplexity, metrics),
        inputs=partial(batches, dtype),
        peers={"torchmetrics": their_perplexity},
        target=None,
        peer_target=target,
        agree=partial(same_answer, tolerance=tolerance),
    )


def main(pattern=""):
    peers, name = {"seqeval": their_entities}, "Entities in lists of tags, whole report"
    cases = [
        Case(name, TOKENS, our_entities, None, tags, peers, target=None, peer_target=40),
        perplexity("Perplexity of 32,000 float32 logits", torch.float32, "perplexity", 2),
        # torchmetrics works in the logits' own precision, which has two or three digits.
        perplexity("Perplexity of bfloat16 logits", torch.bfloat16, "perplexity", tolerance=0.05),
        perplexity("Perplexity of float32 logits in the default report", torch.float32, None),
    ]
    results = [measure(case) for case in cases if re.search(pattern, case.name)]
    print(markdown(results))
    return int(any(result.disagree for result in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
