"""The opening says what to do, and agrees with every interval and verdict of its report."""

import re

import numpy as np
import pandas as pd
import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold import InputError, compare, evaluate
from fourfold.verdicts.gate import leading
from fourfold.wording import exact, number

CLAIMS = {"data": pd.read_csv(samples.EXAMPLES / "randhie_big_claim_binary.csv")}
PRICES = {"fp": 5, "fn": "amount"}
JARGON = re.compile(r"AUC|F1|MAE|RMSE|R²|WAPE|kappa|baseline|interval|loss\b|recall|precision")


def opening(*columns, **options):
    return checked(evaluate(*columns, **options))


def checked(report):
    results = report.results
    assert results.conclusion.startswith(results.answer)
    assert not JARGON.search(results.answer)
    return results


def labels(rows, *shares, classes=3, seed=0):
    """A truth, and models m0, m1... that are right on about these shares of the rows."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    wrong = (random.random(rows) > share for share in shares)
    return y, {f"m{at}": (y + own) % classes for at, own in enumerate(wrong)}


class TestOneModel:
    @pytest.mark.parametrize(
        ("rows", "right", "words"),
        [
            (3000, 0.8, "is clearly better than guessing"),
            (30_000, 0.36, "only a little better than guessing"),
            (
                30,
                0.45,
                "These 30 rows cannot tell whether the model is better than guessing; about",
            ),
            (30_000, 0.334, "no better than guessing"),
            (3000, 0.1, "no better than guessing"),
        ],
    )
    def test_is_it_any_good(self, rows, right, words):
        y = np.arange(rows) % 3
        assert words in opening(y, (y + (np.arange(rows) >= rows * right)) % 3).answer

    def test_as_many_rows_as_it_asks_for_do_tell(self):
        y = np.arange(30) % 3
        pred = (y + (np.arange(30) >= 14)) % 3
        rows = np.arange(int(re.search(r"about (\d+)", opening(y, pred).answer)[1])) % 30
        assert "clearly better" in opening(y[rows], pred[rows]).answer

    def test_quantities(self):
        data = samples.regression()
        assert "clearly better than a constant guess" in opening(data["y"], data["a"]).answer
        assert "no better than a constant guess" in opening(data["y"], data["a"][::-1]).answer
        assert "cannot be judged" in opening(0 * data["y"] + 0.5, data["a"]).answer

    def test_tags_and_scales(self):
        tags = samples.multilabel()
        assert "clearly better" in opening(tags["y"], tags["a"]).answer
        assert "no better" in opening(tags["y"], 1 - tags["a"]).answer
        y = np.arange(500) % 5
        assert "clearly better" in opening(y, np.minimum(y + 1, 4), task="ordinal").answer
        assert "no better" in opening(y, 4 - y, task="ordinal").answer

    def test_grades_are_stated_and_not_judged(self):
        results = opening(grade=np.arange(200) < 50)
        assert "25.0%" in results.answer and "better" not in results.conclusion

    def test_a_threshold_is_named_only_if_the_usual_one_is_poor_or_absent(self):
        poor, data = opening(score="score_a", **CLAIMS), samples.binary(3000, rate=0.5)
        assert poor.answer.endswith(f"{exact(poor.thresholds[0].rounded)}, not 0.5.")
        assert "flag" not in opening("y", score="a", data=data).conclusion
        assert "flag rows from a score of" in opening(data["y"], score=9 * data["a"]).answer

    def test_a_given_threshold_is_judged_and_not_chosen_again(self):
        assert "flag" not in opening(score="score_a", threshold=0.01, **CLAIMS).conclusion
        idle = opening(score="score_a", threshold=0.9, **CLAIMS)
        assert idle.answer.endswith("but its decisions at threshold 0.9 are not.")

    def test_targets_get_their_threshold(self):
        results = opening(score="score_a", min_recall=0.9, min_precision=0.9, **CLAIMS)
        point = next(row for row in results.thresholds if row.rule == "recall")
        assert f"At {exact(point.rounded)}, for a recall of 90%" in results.conclusion
        assert "No threshold reaches a precision of 90%" in results.conclusion


class TestCosts:
    def test_a_saving_has_its_threshold_and_its_size(self):
        results = opening(score="score_a", cost={"fp": 5, "fn": 100}, **CLAIMS)
        best = results.thresholds[0]
        assert f"Use the model at threshold {exact(best.rounded)}" in results.answer
        assert (
            f"saves about {number(19_000 - best.held_out_cost)} over flagging nothing"
            in results.answer
        )
        assert number(best.cost) not in results.conclusion

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"cost": PRICES}, "less than flagging every row: these 6,849 rows cannot tell"),
            ({"cost": PRICES, "threshold": 0.5}, "costs more than flagging every row"),
            ({"cost": {"fp": 5, "fn": 1}}, "saves nothing over flagging nothing"),
        ],
    )
    def test_no_saving_is_promised_that_the_rows_do_not_show(self, options, words):
        assert words in opening(score="score_a", **options, **CLAIMS).answer

    def test_neither_model_of_the_claims_beats_flagging_everything(self):
        results = opening(score=["score_a", "score_b"], cost=PRICES, **CLAIMS)
        assert results.answer.startswith(
            "Neither model can be expected to cost less than flagging every row"
        )
        assert results.leader is None

    def test_a_dear_threshold_is_told_of_a_cheaper_one(self):
        options = {"score": "a", "data": samples.binary(5000), "cost": {"fp": 1, "fn": 5}}
        dear = opening("y", threshold=0.8, **options)
        assert dear.answer.startswith(f"Use the model at threshold {dear.thresholds[0].rounded}")
        assert dear.answer.endswith("over threshold 0.8.") and "clearly cheaper" in dear.conclusion
        assert "cheaper" not in opening("y", threshold=0.17, **options).conclusion
        both = opening("y", threshold=0.99, **{**options, "score": ["a", "b"]})
        assert re.match("Use . at threshold .* over threshold 0.99", both.answer)

    def test_many_classes_are_held_against_one_answer(self):
        y, models = labels(900, 0.9)
        assert "over always answering 0" in opening(y, models["m0"], cost=1 - np.eye(3)).answer

    def test_cost_and_not_accuracy_chooses_the_model(self):
        y, rows = np.arange(4000) % 2, np.arange(4000)
        models = {"misses": y * (rows >= 400), "alarms": y | (rows < 1000)}
        assert opening(y, models).leader == "misses"
        results = opening(y, models, cost={"fp": 1, "fn": 8})
        assert results.leader == "alarms"
        assert "if cost is all that matters" in results.answer and "1,100 less" in results.answer


class TestSeveralModels:
    @pytest.mark.parametrize(
        ("rows", "shares", "leader", "words"),
        [
            (3000, (0.7, 0.9), "m1", "Use m1: it is clearly better than m0."),
            (3000, (0.9, 0.7), "m0", "Keep m0: m1 does clearly worse."),
            (30_000, (0.8, 0.8), "m0", "Keep m0: m1 is about as good"),
            (60, (0.7, 0.8), None, "these 60 rows cannot tell m1 from m0; about"),
            (3000, (0.1, 0.3), None, "Neither model is clearly better than guessing"),
            (3000, (0.9, 0.7, 0.6), "m0", "every other model does clearly worse"),
        ],
    )
    def test_which_model(self, rows, shares, leader, words):
        results = opening(*labels(rows, *shares))
        assert words in results.answer and results.leader == leader

    def test_a_large_drop_on_few_rows_is_not_called_a_tie(self):
        rows = np.arange(40)
        y = rows % 2
        results = opening(y, {"old": y ^ (rows < 4), "new": y ^ (rows >= 32)})
        assert "cannot tell whether new is as bad as it looks" in results.answer

    @pytest.mark.parametrize(("second", "ahead"), [(0.8, "clearly"), (0.895, "but not clearly")])
    def test_the_best_of_three_is_held_against_the_runner_up(self, second, ahead):
        results = opening(*labels(3000, 0.6, 0.9, second, seed=2))
        assert results.leader == "m1"
        assert re.search(rf"best is m1 \S+, {ahead} ahead of the runner-up, m2", results.conclusion)

    def test_the_runner_up_is_paired_row_by_row(self):
        data = samples.regression(2000)
        y, best = data["y"], data["a"]
        models = {"old": y + 9, "close": y + 1.01 * (best - y), "best": best}
        assert ", clearly ahead of the runner-up, close" in opening(y, models).conclusion

    @pytest.mark.parametrize("metrics", [None, ["accuracy"], ["f1_macro"]])
    @pytest.mark.parametrize("fixed", [6, 50])
    def test_the_order_of_the_models_does_not_decide_about_the_runner_up(self, metrics, fixed):
        y, models = labels(3000, 0.6, 0.7, 0.9)
        models["m3"] = np.where(np.arange(3000) < 10 * fixed, y, models["m2"])
        models["m3"][-3:] = y[-3:] + 1
        text = opening(y, models, metrics=metrics, labels=range(3)).conclusion
        pair = opening(y, {m: models[m] for m in ("m2", "m3")}, metrics=metrics, labels=range(3))
        assert (", clearly ahead" in text) == (pair.leader == "m3") == (fixed == 50)

    def test_a_gain_that_has_a_price_is_no_recommendation(self):
        path = samples.EXAMPLES / "randhie_spend_regression.csv"
        results = opening(data=path, pred=["pred_a", "pred_b"])
        assert results.leader is None and "Neither model is better in every way" in results.answer
        assert "But pred_b is clearly worse on RMSE" in results.conclusion
        assert "But" not in opening(score=["score_a", "score_b"], **CLAIMS).conclusion

    def test_mended_probabilities_are_a_reason_to_switch(self):
        data = samples.binary(3000)
        assert (
            opening(data["y"], score={"low": data["a"] / 100, "right": data["a"]}).leader == "right"
        )

    def test_blanks_are_no_way_to_win(self):
        y, models = labels(3000, 0.7, 0.9)
        models["m1"] = np.where(np.arange(3000) < 1500, np.nan, models["m1"])
        results = opening(y, models, missing="drop")
        assert results.leader is None and "50.0% of rows that m1 left blank" in results.conclusion

    def test_one_model_can_beat_another_where_the_truth_never_varies(self):
        y, some = np.ones(50, int), np.arange(50) % 2
        assert opening(y, {"old": y, "new": some}).answer == "Keep old: new does clearly worse."
        assert opening(y, {"old": some, "new": y}).leader == "new"
        same = opening(y, score={"old": some / 2 + 0.2, "new": some / 2 + 0.2})
        assert "cannot be judged" in same.answer and "undefined" not in same.conclusion

    def test_a_model_without_a_value_is_not_called_a_tie(self):
        data = samples.binary()
        models = {"old": data["a"], "new": data["a"] / 100}
        assert (
            "new cannot be judged" in opening(data["y"], score=models, metrics="precision").answer
        )

    def test_grades(self):
        rows = np.arange(500)
        assert opening(grade={"old": rows < 170, "new": rows < 430}).leader == "new"

    @pytest.mark.parametrize(
        ("rows", "right", "words"),
        [
            (9000, 0.7, "are clearly worse than"),
            (9000, 0.9, "are clearly better than"),
            (9000, 0.8, "are about as good as"),
            (30, 0.8, "cannot tell"),
        ],
    )
    def test_runs_on_other_rows_say_whether_it_held_up(self, rows, right, words):
        runs = {"train": labels(9000, 0.8), "test": labels(rows, right, seed=1)}
        frames = {
            run: pd.DataFrame({"y_true": y, "y_pred": own["m0"]}) for run, (y, own) in runs.items()
        }
        results = checked(compare(frames, on=False))
        assert words in results.answer and results.leader is None


def test_advice_names_only_metrics_that_were_chosen():
    results = evaluate("y", score="a", data=samples.binary(), metrics=["ks"]).results
    assert results.advice.startswith("Quote KS") and "accuracy" not in results.advice


def _models(task, rows, noises, random):
    """A truth, and arguments for models of several qualities."""
    z = 1.5 * random.normal(size=(rows, *{"many": [3], "tags": [2]}.get(task, [])))
    guesses = {
        f"m{at}": z * random.choice([1, 1, 3, -1]) + noise * random.normal(size=z.shape)
        for at, noise in enumerate(noises)
    }
    if task == "quantities":
        return {"truth": z + random.standard_t(3, rows), "pred": guesses}
    if task == "grades":
        return {"grade": {name: own > z for name, own in guesses.items()}}
    if task == "many":
        truth = (z + random.gumbel(size=z.shape)).argmax(axis=1)
        return {"truth": truth, "logits": guesses, "labels": range(3)}
    truth = (z + random.logistic(size=z.shape) > 1).astype(int)
    if task == "labels":
        return {"truth": truth, "pred": {name: (own > 1) * 1 for name, own in guesses.items()}}
    return {"truth": truth, "score": {n: 1 / (1 + np.exp(1 - own)) for n, own in guesses.items()}}


CHOSEN = {
    "scores": ["ks", "precision", "ece", "f2"],
    "labels": ["recall", "mcc"],
    "many": ["f1_macro", "log_loss"],
    "tags": ["accuracy"],
    "quantities": ["bias", "max_error", "r2", "pinball_0.9"],
    "grades": ["grade"],
}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    task=st.sampled_from(list(CHOSEN)),
    rows=st.sampled_from([1, 3, 30, 300, 2000]),
    noises=st.lists(st.sampled_from([0, 0.5, 2, 30]), min_size=1, max_size=3),
    extras=st.sets(st.sampled_from(["weight", "cluster", "cost", "metrics", "threshold"])),
    seed=st.integers(0, 10**6),
)
def test_no_interval_verdict_and_sentence_disagree(task, rows, noises, extras, seed):
    random = np.random.default_rng(seed)
    options = _models(task, rows, noises, random)
    possible = {
        "weight": random.uniform(0.1, 3, rows),
        "cluster": random.integers(random.choice([1, 8, 200]), size=rows),
        "metrics": random.permutation(CHOSEN[task])[:2].tolist(),
        "cost": {"fp": 3, "fn": random.lognormal(1, 1, rows)}
        if task in ("scores", "labels")
        else None,
        "threshold": 0.3 if task == "scores" else None,
    }
    options["task"] = "multilabel" if task == "tags" else None
    report = evaluate(**options, **{name: possible[name] for name in extras})
    results, text = report.results, report.results.conclusion
    assert not re.search(r"\bnan\b|\bNone\b(?! of)|\binf\b", text)
    measures = {(row.model, row.metric): row for row in results.metrics if row.label is None}
    gaps = {(row.model, row.metric): row for row in results.differences}

    for gap in gaps.values():
        if gap.low is not None and results.about[gap.metric].best != "zero":
            assert (gap.verdict == "unclear") == (gap.low <= 0 <= gap.high)
            rises = (gap.value > 0) == (results.about[gap.metric].best == "high")
            assert gap.verdict in ("unclear", "better" if rises else "worse")

    for (model, name), row in measures.items():
        if row.low is not None and row.baseline is not None:
            sign = 1 if results.about[name].best == "high" else -1
            least, most = sorted(sign * (end - row.baseline) for end in (row.low, row.high))
            beaten = bool(report.require(f"beats-baseline:{name}@{model}"))
            assert beaten >= (least > 1e-9) and beaten <= (most > 0)

    def useful(model):
        if "cost" in results.about:
            return bool(report.require(f"beats-baseline:cost@{model}"))
        try:
            return bool(report.require(f"beats-baseline@{model}"))
        except InputError:  # it has no baseline
            return None

    if len(noises) == 1:
        praised = re.match(r"Use the|The model is (clearly|only a little) better", results.answer)
        other = "cannot be judged" in results.answer or "clearly cheaper" in text
        assert other or bool(praised) == bool(useful("m0"))
        if praised and "cost" not in results.about and "metrics" not in extras:
            assert not any("Do not rely" in found.message for found in results.findings)
        return

    checks = {check.model: check for check in report.require("no-regression")}
    for model, check in checks.items():
        headline, decided = gaps.get((model, results.headline)), gaps.get((model, check.metric))
        assert check.outcome == "fail" or not headline or headline.verdict != "worse"
        assert check.outcome != "fail" or decided.verdict == "worse"
        assert ("clearly worse" in check.message) == (check.outcome == "fail")
    deciding = "cost" if "cost" in results.about else leading(results)
    for names, word in re.findall(
        r"((?:m\d(?: and )?)+) (?:is|are) (clearly \w+|not clearly different) \w+ m0", text
    ):
        for model in names.split(" and "):
            assert (
                gaps[model, deciding].verdict
                == word.replace("not clearly different", "unclear").split()[-1]
            )
    if results.leader not in (None, "m0"):
        assert checks[results.leader].passed or "if cost is all that matters" in results.answer
        assert "better" in {gap.verdict for key, gap in gaps.items() if key[0] == results.leader}
    if results.leader:
        assert useful(results.leader) is not False
    if "clearly worse" in results.answer:
        assert all(
            not check.passed or gaps[m, deciding].verdict == "worse" for m, check in checks.items()
        )


def test_advice_quotes_the_cost_where_there_is_one():
    assert evaluate(score="score_a", cost=PRICES, **CLAIMS).results.advice.startswith("Quote cost")
    assert "cost" not in evaluate(score="score_a", **CLAIMS).results.advice
