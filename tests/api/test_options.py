"""Options are checked before any row is read, and messages spell them as the caller would."""

import inspect
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import fourfold
from fourfold import InputError, cli, evaluate, metric, metrics
from fourfold.errors import ON_COMMAND_LINE, option

Y = [0, 1, 1, 0]


def pinball(level, name=None):
    @metric(best="low", name=name)
    def loss(truth, pred):
        return np.maximum(level * (truth - pred), (level - 1) * (truth - pred))

    return loss


def test_two_metrics_of_one_name_are_refused():
    with pytest.raises(InputError, match="name="):
        evaluate([1.5], [0.5], metrics=[pinball(0.1), pinball(0.9)])
    low = pinball(0.1, "low")
    report = evaluate([1.5], [0.5], metrics=[low, pinball(0.9, "high"), low, "mae", "MAE"])
    assert report.scalars() == approx({"low": 0.1, "high": 0.9, "mae": 1})


def test_a_metric_of_the_grade_says_that_it_is_a_loss():
    @metric(best="low")
    def loss(grade):
        return grade

    old = np.random.default_rng(0).random(200)
    grades = {"old": old, "new": old * 1.2 + 0.1}
    report = evaluate(grade=grades, metrics=[loss], by=np.arange(200) % 2)
    assert report["loss", "new"].value == approx(grades["new"].mean())
    assert report.results.leader != "new" and not report.require("no-regression")
    with pytest.raises(InputError, match="not the worst"):
        evaluate(grade=[0.5, np.nan], metrics=[loss], missing="wrong")


def test_the_cost_may_be_named_as_a_metric():
    report = evaluate(Y, [1, 1, 0, 0], metrics=["cost", "f1"], cost={"fp": 1, "fn": 5})
    assert report.scalars() == {"f1": 0.5, "cost": 6}
    with pytest.raises(InputError, match="cost="):
        evaluate(Y, Y, metrics="cost")


def test_only_a_misspelt_word_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean accuracy"):
        evaluate(Y, Y, metrics="acuracy")
    with pytest.raises(
        InputError, match=r"'mspe'. The command `fourfold explain` lists them all.$"
    ):
        evaluate(Y, Y, metrics="mspe")


def test_messages_name_only_flags_that_exist(capsys):
    with pytest.raises(SystemExit):
        cli._parsed(["report", "--help"])
    flags = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    source = "".join(
        path.read_text("utf-8") for path in Path(fourfold.__file__).parent.rglob("*.py")
    )
    token = ON_COMMAND_LINE.set(True)
    named = " ".join(map(option, re.findall(r"\boption\(['\"](\w+)['\"]", source)))
    ON_COMMAND_LINE.reset(token)
    assert set(re.findall(r"--[\w-]+", named)) <= flags


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_grades_go_with_no_other_task(task):
    with pytest.raises(InputError, match="grade="):
        evaluate(grade=Y, task=task)


def test_the_warning_that_is_also_scikit_learn_s_pickles():
    theirs = pytest.importorskip("sklearn.exceptions").UndefinedMetricWarning
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        metrics.precision_score([1, 0], [0, 0])
    copy = pickle.loads(pickle.dumps(caught[0]))
    assert issubclass(copy.category, theirs) and isinstance(copy.message, copy.category)


def test_every_argument_is_explained_and_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        cli._parsed(["report", "--help"])
    usage, token = capsys.readouterr().out, ON_COMMAND_LINE.set(True)
    flags = {name: option(name).split("/")[0] for name in inspect.signature(evaluate).parameters}
    ON_COMMAND_LINE.reset(token)
    assert len(flags) > 30
    assert [name for name in flags if f"  {name}: " not in evaluate.__doc__] == []
    assert [flag for flag in flags.values() if flag not in usage] == []


def test_an_option_in_the_wrong_call_is_sent_to_the_right_one():
    state = fourfold.Evaluator("binary")
    with pytest.raises(InputError, match=r"Pass it to Evaluator\(\)"):
        state.update(Y, Y, threshold=0.2)
    with pytest.raises(InputError, match="Pass explore= to evaluate"):
        fourfold.Evaluator("binary", explore=True)
    with pytest.raises(InputError, match="Pass a batch's values to update"):
        fourfold.Evaluator("binary", weight=[1, 2])
