"""Each line of the gate's table, from both sides, and the opening that goes with it."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx
from scipy.special import expit
from scipy.stats import binomtest

from fourfold import InputError, compare, evaluate, metric
from fourfold.tasks import TASKS

CLAIMS = pd.read_csv(samples.EXAMPLES / "randhie_big_claim_binary.csv")
SPEND = pd.read_csv(samples.EXAMPLES / "randhie_spend_regression.csv")


@pytest.fixture
def random():
    return np.random.default_rng(3)


def flipped(rows, passes, broken, fixed):
    """Grades of an old model with so many passes, and of a new one that differs on so many."""
    row = np.arange(rows)
    return {"old": row < passes, "new": ((row >= broken) & (row < passes)) | (row >= rows - fixed)}


def outcome(report, rule="no-regression"):
    (check,) = report.require(rule)
    return check.outcome


class TestTheTable:
    @pytest.mark.parametrize(
        ("rows", "passes", "broken", "fixed", "wanted", "answer"),
        [
            (10_000, 8000, 41, 0, "fail", "Keep old: new does clearly worse."),
            (10_000, 8000, 40, 0, "pass", "Use either old or new: new is about as good."),
            (100, 80, 12, 4, "undecided", "Keep old for now"),
            (100, 68, 12, 4, "pass", "Use either old or new: these 100 rows cannot tell"),
            (100, 97, 5, 3, "pass", "Use either"),  # a large drop, but p = 0.73
            (100, 97, 6, 2, "undecided", "Keep old for now"),  # p = 0.29
            (100, 72, 4, 12, "pass", "Score more rows before you choose: these 100 rows cannot"),
            (100, 50, 4, 12, "pass", "Use either"),
            (10_000, 8000, 0, 41, "pass", "Use new: it is clearly better than old."),
            (10_000, 8000, 0, 39, "pass", "Use either"),
        ],
    )
    def test_the_limits(self, rows, passes, broken, fixed, wanted, answer):
        report = evaluate(grade=flipped(rows, passes, broken, fixed))
        (check,) = report.require("no-regression")
        assert (check.outcome, check.margin) == (wanted, approx(0.02 * (1 - passes / rows)))
        assert report.results.answer.startswith(answer)
        counts = f"broke {broken} rows and fixed {fixed}"
        assert counts in check.message and counts in report.results.conclusion

    def test_a_pass_gives_the_difference_and_the_drop_that_is_not_ruled_out(self):
        report = evaluate(grade=flipped(100, 60, 12, 4))
        (gap,), (check,) = report.results.differences, report.require("no-regression")
        low, high = 100 * gap.low, 100 * gap.high
        assert f"a difference of -8.0 points ({low:+.1f} to {high:+.1f})" in check.message
        for text in check.message, report.results.conclusion:
            assert f"drop of up to {-low:.1f} points is not ruled out" in text
        better = evaluate(grade=flipped(1000, 600, 0, 100))
        assert "any drop is ruled out" in repr(better.require("no-regression"))

    def test_all_models_are_one_family(self):
        models = flipped(1000, 500, 30, 14)
        assert 0.05 / 3 < binomtest(14, 44).pvalue < 0.05 / 2
        for copies, wanted in (1, "fail"), (2, "pass"):
            report = evaluate(grade=models | dict.fromkeys("xy"[:copies], models["old"]))
            assert outcome(report, "no-regression@new") == wanted
        assert "allowing for 3 comparisons" in repr(report.require("no-regression@new"))

    @pytest.mark.parametrize(
        ("margin", "rows", "wanted"),
        [("7%", 100, "undecided"), ("8%", 100, "pass"), ("7%", 1000, "fail"), ("8%", 1000, "pass")],
    )
    def test_a_margin_replaces_both_limits(self, margin, rows, wanted):
        report = evaluate(grade=flipped(*(n * rows // 100 for n in (100, 50, 12, 4))))
        assert outcome(report, f"no-regression,margin={margin}") == wanted

    def test_half_of_a_small_lead_cannot_be_lost(self):
        mean = SPEND.y_true.mean()
        for kept, wanted in (0.1, "undecided"), (0.7, "pass"):
            new = mean + kept * (SPEND.pred_a - mean)
            report = evaluate(SPEND.y_true, {"old": SPEND.pred_a, "new": new})
            assert report["rmse", "new"] < 1.02 * report["rmse", "old"]
            assert outcome(report, "no-regression:rmse") == wanted

    @pytest.mark.parametrize(("shift", "wanted"), [(1e-6, "pass"), (0.07, "pass"), (-0.3, "fail")])
    def test_a_bias_is_held_to_the_mean_absolute_error(self, random, shift, wanted):
        y, error = random.normal(100, 20, 50_000), random.normal(0, 5, 50_000)
        report = evaluate(y, {"old": y + error, "new": y + error + shift})
        (check,) = report.require("no-regression")
        assert check.outcome == wanted
        assert wanted == "pass" or (check.metric, check.margin) == ("bias", approx(0.08, 0.01))

    def test_a_bias_that_changes_only_its_sign_is_different_and_passes(self, random):
        y, error = random.normal(100, 20, 5000), random.normal(0, 5, 5000)
        report = evaluate(y, {"old": y + error + 1, "new": y - error - 1})
        assert report.results.difference("new", "bias").verdict == "different"
        assert report.require("no-regression", "no-regression:bias")

    @pytest.mark.parametrize("factor", [0.5, 0.7])
    def test_shrunken_predictions_are_a_trade_and_no_pass(self, random, factor):
        mean = random.lognormal(0, 0.5, 20_000)
        y = mean * random.lognormal(-0.75, 1.5**0.5, 20_000)
        report = evaluate(y, {"old": mean, "new": factor * mean})
        assert outcome(report) == "fail" and report.results.leader is None
        assert "trade" in report.results.answer and "gains on MAE" in report.results.conclusion

    def test_accuracy_on_a_rare_class_neither_recommends_nor_fails(self, random):
        chance = expit(random.normal(-4, 1.2, 20_000))
        y, flags = random.random(20_000) < chance, (chance > 0.03, chance > 0.04)
        for old, new in flags, flags[::-1]:
            report = evaluate(y, {"old": old, "new": new})
            assert report.results.difference("new", "accuracy").verdict != "unclear"
            assert report.require("no-regression") and report.results.leader is None

    @pytest.mark.parametrize("clusters", [None, 2, 3, 30])
    def test_one_wild_row_is_no_pass(self, random, clusters):
        y, old, new = random.normal(size=(3, 3000))
        new[0] += 900
        ids = clusters and np.arange(3000) % clusters
        assert not evaluate(y, {"old": y + old, "new": y + new}, cluster=ids).require(
            "no-regression"
        )

    def test_the_best_model_is_passed_over_with_its_reason(self, random):
        z = random.normal(0, 2, 5000)
        noisy = {name: z + random.normal(0, s, 5000) for name, s in (("old", 1), ("new", 0.5))}
        scores = {name: expit(logit) for name, logit in (noisy | {"bold": 9 * z}).items()}
        results = evaluate(random.random(5000) < expit(z), score=scores).results
        assert results.leader == "new" and "the best is bold" in results.conclusion
        assert "loses on log loss" in results.conclusion

    def test_a_winner_among_many_must_be_real(self, random):
        def leader(best):
            y = random.normal(size=300)
            models = {f"m{at}": y + random.normal(0, 0.5, 300) for at in range(11)}
            return evaluate(y, models | {"last": y + random.normal(0, best, 300)}).results.leader

        assert sum(leader(0.5) not in (None, "m0") for _ in range(40)) <= 1
        assert leader(0.3) == "last"


class TestClusters:
    def test_what_would_tell_is_counted_in_clusters(self):
        grades = {name: np.repeat(g, 5) for name, g in flipped(60, 50, 8, 3).items()}
        report = evaluate(grade=grades, cluster=np.arange(300) // 5)
        needed = re.search(r"about (\d+) clusters would", repr(report.require("no-regression")))[1]
        assert (
            f"these 60 clusters cannot tell whether new is as bad as it looks; about {needed}"
            in report.results.answer
        )
        assert 120 <= int(needed) <= 300

    @pytest.mark.parametrize(
        ("samples_later", "lost", "wanted"), [(4, 1, "fail"), (8, 1, "fail"), (8, 0, "pass")]
    )
    def test_samples_in_any_number_are_judged_by_their_question(self, samples_later, lost, wanted):
        def run(size, lost):
            question, sample = np.divmod(np.arange(120 * size), size)
            passes = question % 5 - lost * (question % 3 == 0)
            return {"problem_id": question, "ok": sample % 4 < passes}

        report = compare({"old": run(4, 0), "new": run(samples_later, lost)}, grade="ok")
        assert report.results.paired and outcome(report) == wanted
        assert report.results.answer.startswith("Keep old" if lost else "Use either")

    @pytest.mark.parametrize(("clusters", "said"), [(4, True), (5, False)])
    def test_below_five_the_report_says_how_little_they_tell(self, clusters, said):
        report = evaluate(grade=np.arange(200) < 90, cluster=np.arange(200) % clusters)
        assert ("can tell very little" in report.text()) == said


def month(random, rows=6000, level=-1.0, scale=1.0):
    chance = expit(random.normal(level, 1.5, rows))
    site = random.choice(["north", "south", "west"], rows)
    return pd.DataFrame(
        {"y_true": random.random(rows) < chance, "score": scale * chance, "site": site}
    )


class TestDifferentRows:
    @pytest.mark.parametrize("level", [-2.5, 0.0])
    def test_a_right_model_passes_whatever_the_share_of_positives(self, random, level):
        report = compare({"may": month(random), "june": month(random, level=level)})
        assert report.require("no-regression") and report.results.answer.startswith("Carry on")

    @pytest.mark.parametrize("scale", [0.25, 0.7])
    def test_probabilities_that_shrank_fail_and_mended_ones_pass(self, random, scale):
        right, low = month(random), month(random, scale=scale)
        (check,) = compare({"may": right, "june": low}).require("no-regression")
        assert (check.outcome, check.metric) == ("fail", "observed_over_expected")
        assert check.value == approx(low.y_true.sum() / low.score.sum())
        assert compare({"may": low, "june": right}).require("no-regression")

    def test_forecasts_that_shrank_fail_and_harder_rows_alone_do_not(self, random):
        def run(factor):
            mean = random.lognormal(0, 0.7, 12_000)
            return {"y_true": mean * random.lognormal(-0.5, 1, 12_000), "y_pred": factor * mean}

        assert outcome(compare({"may": run(1), "june": run(0.7)})) == "fail"
        assert sum(outcome(compare({"a": run(1), "b": run(1)})) == "pass" for _ in range(20)) >= 17

    @pytest.mark.parametrize(
        ("spoil", "wanted"),
        [
            (lambda run: run, "pass"),
            (lambda run: run[:200], "pass"),
            (lambda run: run[:1], "undecided"),
            (lambda run: run[:6].assign(y_pred=run.y_true), "undecided"),
            (lambda run: run[run.y_true == "b"].assign(y_pred="b"), "undecided"),
            (lambda run: run.assign(y_pred=run.y_true.mask(run.index % 10 == 0)), "fail"),
        ],
    )
    def test_a_broken_run(self, spoil, wanted):
        y = np.array(list("abc") * 200)
        run = pd.DataFrame({"y_true": y, "y_pred": np.where(np.arange(600) % 10, y, np.roll(y, 1))})
        assert outcome(compare({"old": run, "new": spoil(run)}, on=False, missing="drop")) == wanted

    @pytest.mark.parametrize(
        ("old", "new", "wanted"), [(0, 5, "fail"), (5, 5, "pass"), (5, 0, "pass")]
    )
    def test_blanks_count_against_the_later_run_only(self, random, old, new, wanted):
        y, pred = random.normal(size=(2, 2000))
        runs = {
            name: {
                "y_true": y,
                "y_pred": np.where(np.arange(2000) % 100 < blank, np.nan, y + pred / 2),
            }
            for name, blank in (("old", old), ("new", new))
        }
        assert outcome(compare(runs, on=False, missing="drop")) == wanted

    def test_the_opening_gives_the_change_overall_and_then_by_slice(self, random):
        may, june = month(random), month(random, 9000)
        steady = compare({"may": may, "june": june}, by="site")
        assert (
            steady.results.answer == "Carry on: there is no clear change overall from may to june."
        )
        assert "No slice shows a clear change" in steady.results.conclusion
        assert steady.require("no-regression[site=*]")
        east = month(random, 150).assign(site="east")
        runs = {
            "may": pd.concat([may, east]),
            "june": pd.concat([june, east.assign(y_true=~east.y_true)]),
        }
        report = compare(runs, by="site")
        assert "june is clearly worse where site = east on ROC AUC" in report.results.conclusion
        assert not report.results.answer.startswith("Carry on")
        assert outcome(report, "no-regression:auc[site=*]") == "fail"
        assert outcome(report, "no-regression:auc[site=west]") == "pass"
        lost = compare({"may": runs["may"], "june": june}, by="site")
        assert outcome(lost, "no-regression[site=*]") == "undecided"


class TestSlices:
    @staticmethod
    def report(random, elsewhere, there, **options):
        """The new model's errors are so many times the old one's, in a kiosk and elsewhere."""
        shop = np.r_[["kiosk"] * 80, random.choice(list("abcdefgh"), 8000)]
        y, old, new = random.normal(size=(3, len(shop)))
        models = {
            "old": 3 * y + old,
            "new": 3 * y + new * np.where(shop == "kiosk", there, elsewhere),
        }
        return evaluate(3 * y, models, by={"shop": shop}, **options)

    def test_a_collapse_is_never_under_a_plain_use_it(self, random):
        report = self.report(random, 0.8, 2.5)
        assert report.require("no-regression", "no-regression:mae[shop=a]")
        assert report.results.answer.startswith("Use new, but not where shop = kiosk")
        assert report.results.leader is None
        for rule in "no-regression[shop=*]", "no-regression:mae[shop=kiosk]@new":
            assert outcome(report, rule) == "fail"
        assert "8 of 9 slices passed" in repr(report.require("no-regression[shop=*]"))
        assert report.require("no-regression:mae[shop=*],margin=300%")

    def test_a_model_that_is_better_everywhere_is_recommended_plainly(self, random):
        report = self.report(random, 0.8, 0.8)
        assert report.results.answer == "Use new: it is clearly better than old."
        assert report.require("no-regression[shop=*]")

    def test_a_collapse_beside_an_equal_whole(self, random):
        assert self.report(random, 0.99, 2).results.answer.startswith("Keep old where shop = kiosk")

    def test_many_equal_slices_raise_few_alarms(self, random):
        reports = [
            evaluate(
                grade={name: random.random(2000) < 0.7 for name in "ab"}, by=np.arange(2000) // 50
            )
            for _ in range(50)
        ]
        assert sum("where" in report.results.conclusion for report in reports) <= 2
        assert sum(outcome(report, "no-regression[slice=*]") == "pass" for report in reports) >= 40

    def test_what_cannot_be_compared_is_refused_with_a_remedy(self):
        data = samples.multiclass()
        report = evaluate("y", ["a", "b"], data=data, by="site")
        with pytest.raises(InputError, match='pass by="user"'):
            report.require("no-regression[user=*]")
        with pytest.raises(InputError, match=r"as in 'recall\[c1\]>=0.5'"):
            report.require("no-regression:recall[c1]")
        assert report.require("recall[c1]>=0.5")


class TestOneAnswer:
    def test_a_model_that_clearly_beats_flagging_all_beats_that_baseline(self):
        @metric(best="high")
        def profit(tp, fp, fn, tn):
            return (40 * tp - fp) / (tp + fp + fn + tn)

        flags = CLAIMS.score_a > 0.005
        assert not evaluate(CLAIMS.y_true, flags, metrics=[profit]).require("beats-baseline")
        report = evaluate(CLAIMS.y_true, {"all": flags | True, "model": flags}, metrics=[profit])
        assert report.results.leader == "model" and "not clearly" not in report.results.conclusion
        assert [check.passed for check in report.require("beats-baseline")] == [False, True]

    def test_one_metric_carries_the_opening_beside_a_model_of_zeros(self, random):
        mean = random.gamma(2, 0.2, 5000)
        models = {"first": mean, "noisy": mean * random.lognormal(0, 0.6, 5000), "zero": 0 * mean}
        results = evaluate(random.poisson(mean), models, task="regression").results
        assert results.find("zero", "mae").value < results.find("first", "mae").value
        assert results.leader == "first" and "On RMSE the best is first" in results.conclusion
        assert "MAE is" not in results.conclusion and results.deciding == "rmse"

    def test_nobody_is_told_to_use_a_model_that_misses_a_required_rule(self):
        grades = flipped(1000, 600, 0, 100)
        missed = evaluate(grade=grades, require="grade>=0.8").results
        assert missed.answer.startswith("Do not ship new") and missed.leader is None
        assert "Use" not in missed.conclusion and "70.0% for new" in missed.conclusion
        assert evaluate(grade=grades, require="grade>=0.65").results.leader == "new"

    def test_a_task_names_its_baseline_and_its_units(self, monkeypatch):
        for name, word in {
            "unit": "query",
            "baseline": "the naive forecast",
            "cluster_unit": "series",
        }.items():
            monkeypatch.setattr(type(TASKS["regression"]), name, word)
        y = np.linspace(0, 1, 12)
        pred = 0.5 + 0.5 * (y - 0.5) + 0.25 * (-1) ** np.arange(12)
        assert (
            "12 queries cannot tell whether it is better than the naive forecast"
            in evaluate(y, pred - (pred - y) / 10).results.answer
        )
        assert (
            "these 6 series cannot tell"
            in evaluate(y, pred - (pred - y) / 10, cluster=np.arange(12) // 2).results.answer
        )

    def test_the_footer_goes_where_a_finding_says_what_to_quote(self):
        y = np.arange(1000) < 100
        lopsided, even = (
            evaluate(y, y ^ (np.arange(1000) % 50 == 0)),
            evaluate([0, 1] * 20, [0, 1] * 20),
        )
        assert str(lopsided).count("Quote") + str(lopsided).count("quote") == 1
        assert lopsided.to_dict()["advice"] and even.results.advice in " ".join(str(even).split())


def test_a_page_holds_no_flags_and_the_terminal_does(tmp_path):
    rows = {
        "y_true": ["cat", "dog", "eel"] * 20,
        "y_pred": ["cat", "dog", "eel"] * 18 + ["Cat", "cat", "cat"] * 2,
    }
    pd.DataFrame(rows).to_csv(tmp_path / "pets.csv", index=False)
    command = [sys.executable, "-m", "fourfold", "report", "pets.csv"]
    assert b"--normalize" in subprocess.run(command, cwd=tmp_path, capture_output=True).stdout
    subprocess.run([*command, "-o", "pets.html"], cwd=tmp_path, check=True)
    page = (tmp_path / "pets.html").read_text("utf-8")
    assert "--normalize" not in page and "Letter case or punctuation alone explains" in page
