"""Perplexity, and logits for very many classes."""

import pickle
import time

import numpy as np
import pytest
from pytest import approx
from scipy import special

from fourfold import Evaluator, compare, evaluate
from fourfold.kernels.score_rows import logit_extent, softmax

WIDTH = 5003


def tokens(shape=(24, 10), seed=0, lead=8):
    random = np.random.default_rng(seed)
    truth = random.integers(40, size=shape) * 125
    logits = random.standard_normal((*shape, WIDTH), np.float32)
    np.put_along_axis(logits, truth[..., None], lead + random.normal(size=(*shape, 1)), -1)
    return truth, logits


def losses(truth, logits):
    logs = special.log_softmax(logits.astype(float), -1)
    return -np.take_along_axis(logs, truth[..., None], -1)[..., 0]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (30, 0), (3, -500), (0, -1)])
def test_losses_in_float32_are_those_in_float64(scale, shift, both_forms):
    truth, logits = tokens((50,))
    truth[:2], logits = (0, WIDTH - 1), logits * scale + shift
    logits[:, 7:90] = -1e30
    ours, exact = softmax(logits, truth), softmax(logits.astype(float), truth)
    assert ours.log_loss == approx(losses(truth, logits), abs=1e-6)
    assert ours.brier == approx(exact.brier, abs=1e-6)


@pytest.mark.parametrize("odd", [0, 99, -99, np.inf, -np.inf, np.nan, -np.nan])
def test_the_extent_of_logits_misses_no_value(odd, both_forms):
    logits = tokens((300,))[1] - 20
    logits[-1, -1] = odd
    assert logit_extent(logits) == approx((logits.min(), logits.max()), nan_ok=True)


@pytest.mark.parametrize("metrics", [None, "perplexity,log_loss"])
def test_perplexity_is_the_exponential_of_log_loss(metrics):
    (truth, old), new = tokens(), tokens(lead=8.5)[1]
    padded = np.where(np.arange(10) < 8, truth, -100)
    parts = np.arange(24) % 2
    report = evaluate(
        padded, logits={"old": old, "new": new}, ignore=-100, metrics=metrics, by=parts
    )
    ours, loss, rows = report["perplexity", "old"], report["log_loss", "old"], losses(truth, old)
    assert ours.value == approx(np.exp(rows[:, :8].mean()))
    assert ours._record[4:8] == approx(np.exp(loss._record[4:8]))
    sliced = report.get("perplexity", "old", slice={"slice": 1})
    assert sliced.value == approx(np.exp(rows[1::2, :8].mean()))
    gap = report.results.difference("new", "perplexity")
    assert gap.low < report["perplexity", "new"] - ours < gap.high < 0
    assert gap.p_value == approx(report.results.difference("new", "log_loss").p_value)
    assert (report.results.headline, report.results.leader) == ("perplexity", "new")
    assert report.require("no-regression") and report.text(full=True)
    assert ("accuracy" in report) == (metrics is None) and "roc_auc" not in report
    assert ("under 10 rows" in report.text(full=True)) == (metrics is None)


def test_perplexity_alone_takes_constant_memory(tmp_path):
    state, sizes, rows = Evaluator("multiclass", metrics="perplexity"), [], []
    for seed in range(12):
        truth, logits = tokens((120,), seed, lead=0)
        rows.append(losses(truth, logits))
        state.update(truth, logits=logits)
        logits[:] = 0  # the caller may reuse it
        sizes.append(len(pickle.dumps(state)))
    assert sizes[-1] == approx(sizes[3], abs=200)
    state.save(tmp_path / "a.tally"), state.save(tmp_path / "b.tally")
    report = compare([tmp_path / "a.tally", tmp_path / "b.tally"])
    assert report["perplexity", "b"].value == approx(np.exp(np.mean(rows)))


def test_many_documents_are_clusters_of_perplexity():
    truth, logits = tokens((2400,))
    ids = np.arange(2400) // 2
    alone = evaluate(truth, logits=logits, cluster=ids, metrics="perplexity")
    assert (
        alone["perplexity"]._record
        == evaluate(truth, logits=logits, cluster=ids)["perplexity"]._record
    )


def test_a_vocabulary_keeps_no_scores_unasked_and_never_stalls_if_asked():
    truth, logits = tokens((200,))
    plain = Evaluator("multiclass").update(truth, logits=logits, by=truth % 2)
    assert len(pickle.dumps(plain)) < logits.nbytes / 10
    assert evaluate(truth, logits=logits, metrics="roc_auc")["roc_auc"] > 0.99
    start, asked = (
        time.process_time(),
        Evaluator("multiclass", metrics="roc_auc,ppl", memory=6 << 20),
    )
    for _ in range(6):
        asked.update(truth, logits=logits)
    report = asked.report()
    assert time.process_time() - start < 3
    assert report["roc_auc"].value is None and "Raise memory" in " ".join(report.results.setup)
    assert report["perplexity"].value == approx(plain.report()["perplexity"].value)


def test_a_vocabulary_may_pass_the_limit_on_labels(monkeypatch):
    monkeypatch.setattr("fourfold.inputs.accumulator.MOST_LABELS", 10)
    truth, logits = tokens()
    assert evaluate(truth, logits=logits, metrics="perplexity")["perplexity"] > 1


def test_bfloat16_logits_are_taken_as_they_are():
    torch = pytest.importorskip("torch")
    truth, logits = tokens()
    narrow = torch.tensor(logits, requires_grad=True).bfloat16()[:, 1:]
    expected = losses(truth[:, 1:], narrow.detach().float().numpy()).mean()
    report = evaluate(truth[:, 1:], logits=narrow, metrics="perplexity")
    assert report["perplexity"].value == approx(np.exp(expected))
