"""Changing one import is enough: scikit-learn's other names and its warning filters work."""

import pickle
import re
import sys
import warnings
from pathlib import Path

import pytest
import sklearn.exceptions
import sklearn.metrics

from fourfold import metrics
from fourfold.metrics.forwarding import FORWARDED


def test_every_other_name_is_scikit_learn_s_own():
    assert set(sklearn.metrics.__all__) - set(metrics.__all__) == FORWARDED - {"pairwise"}
    for name in FORWARDED:
        assert getattr(metrics, name) is getattr(sklearn.metrics, name)


def test_no_function_of_ours_is_forwarded():
    homes = {getattr(metrics, name).__module__.partition(".")[0] for name in metrics.__all__}
    assert homes == {"fourfold"}


def test_without_scikit_learn_the_error_says_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.metrics", None)
    with pytest.raises(ImportError, match=r"make_scorer.*pip install --upgrade scikit-learn"):
        from fourfold.metrics import f1_score, make_scorer  # noqa: F401
    assert not hasattr(metrics, "f1_scoer")


def test_the_manual_lists_the_forwarded_names():
    manual = (Path(__file__).parents[2] / "docs" / "functions.md").read_text(encoding="utf-8")
    section = manual.partition("## Left to scikit-learn")[2].partition("\n## ")[0]
    assert set(re.findall(r"`(\w+)`", section)) >= FORWARDED


@pytest.mark.parametrize("home", [sklearn.exceptions, metrics])
def test_a_filter_on_either_warning_applies(home):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", home.UndefinedMetricWarning)
        assert metrics.precision_score([0, 1], [0, 0]) == 0
    with (
        warnings.catch_warnings(action="error", category=home.UndefinedMetricWarning),
        pytest.raises(home.UndefinedMetricWarning) as caught,
    ):
        metrics.precision_score([0, 1], [0, 0])
    # joblib sends a worker's error back this way.
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args
