"""Threads, processes, scikit-learn's tools, imports and memory."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

from fourfold import metrics as m
from fourfold.kernels.compiler import account
from fourfold.kernels.threads import one_thread


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    return *rng.integers(0, 2, (2, 2_000_000)), *(rng.random((2, 2_000_000)) + 1)


def run(code, **env):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_small_calls_load_numpy_alone():
    code = """
        import sys
        import numpy
        before = set(sys.modules)
        from fourfold.metrics import *
        y, p = [0, 1] * 500, [0.2, 0.7] * 500
        classification_report(["a", "b"], ["a", "b"]), roc_auc_score(y, p), r2_score(y, p)
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*loaded - sys.stdlib_module_names - {"numpy"})
    """
    assert run(code) == ["fourfold"]


def test_results_are_identical_from_any_number_of_threads(large):
    truth, guess, x, y = (column[:600_000] for column in large)

    def scores(_):
        return m.f1_score(truth, guess), m.roc_auc_score(truth, x), m.r2_score(x, y)

    with one_thread():
        alone = scores(None)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(scores, range(8))) == {alone}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_can_score():
    code = """
        import os, signal
        import numpy as np
        from fourfold.metrics import accuracy_score, mean_absolute_error
        from fourfold.kernels.compiler import account
        account.prepay()
        y = np.arange(1_000_000)
        accuracy_score(y, y)
        if os.fork():
            print(os.wait()[1])
        else:
            signal.alarm(60)
            print(accuracy_score(y, y), mean_absolute_error(y, y + 2), flush=True)
            os._exit(0)
    """
    assert run(code) == ["1.0", "2.0", "0"]


def test_large_inputs_work_where_no_cache_can_be_written(tmp_path):
    code = """
        import numpy as np
        from fourfold.metrics import accuracy_score
        from fourfold.kernels.compiler import account
        account.prepay()
        print(accuracy_score(np.arange(400_000) % 2, np.zeros(400_000, int)), len(account.paid))
    """
    (tmp_path / "file").touch()  # unlike permissions, a file in the way also stops root
    only = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **only) == ["0.5", "1"]


def test_a_later_process_compiles_nothing(tmp_path):
    code = """
        import numpy as np
        from fourfold import evaluate
        from fourfold.kernels.compiler import account
        account.prepay()
        values = np.linspace(1, 2, 300_000)
        print(round(evaluate(values.tolist(), values + 1)["mae"].value, 9))
    """
    caches = []
    for seed in "12":
        assert run(code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONHASHSEED=seed) == ["1.0"]
        caches.append({path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")})
    assert caches[0]
    assert caches[0] == caches[1]


def test_functions_serve_as_scorers():
    rows, truth = make_classification(200, random_state=0)
    model = LogisticRegression()
    scorers = {
        "f1_macro": make_scorer(m.f1_score, average="macro"),
        "roc_auc": make_scorer(m.roc_auc_score, response_method="predict_proba"),
        "neg_log_loss": make_scorer(
            m.log_loss, response_method="predict_proba", greater_is_better=False
        ),
    }
    for name, scorer in scorers.items():
        ours, theirs = (cross_val_score(model, rows, truth, scoring=s) for s in (scorer, name))
        np.testing.assert_allclose(ours, theirs)
    ours, theirs = (
        GridSearchCV(model, {"C": [0.01, 1]}, scoring=scoring, n_jobs=jobs).fit(rows, truth)
        for scoring, jobs in ((scorers["f1_macro"], 2), ("f1_macro", 1))
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


LABELS = [m.accuracy_score, m.f1_score, m.confusion_matrix, m.classification_report]
LABELS += [m.matthews_corrcoef, m.cohen_kappa_score, partial(m.recall_score, average="macro")]
QUANTITIES = [m.mean_absolute_error, m.root_mean_squared_error, m.r2_score, m.max_error]
QUANTITIES += [
    m.mean_absolute_percentage_error,
    m.mean_poisson_deviance,
    m.explained_variance_score,
]


@pytest.mark.parametrize("metric", LABELS + QUANTITIES)
@pytest.mark.parametrize("compiled", [False, True])
def test_nothing_the_size_of_the_input_is_allocated(metric, large, compiled, monkeypatch):
    monkeypatch.setattr(account, "affords", lambda _: compiled)
    columns = large[:2] if metric in LABELS else large[2:]
    with one_thread():
        metric(*columns)
        tracemalloc.start()
        metric(*columns)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < len(columns[0])  # under one byte a row


@pytest.mark.parametrize("ending", ["nbc", "nbi"])
def test_an_empty_cache_file_is_written_again(ending, tmp_path):
    code = """
        import numpy as np
        from fourfold.metrics import accuracy_score
        from fourfold.kernels.compiler import account
        account.prepay()
        print(accuracy_score(np.arange(400_000) % 2, np.zeros(400_000, int)))
    """
    run(code, NUMBA_CACHE_DIR=str(tmp_path))
    files = list(tmp_path.rglob(f"*.{ending}"))
    for file in files:
        file.write_bytes(b"")
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["0.5"]
    assert files and all(file.stat().st_size for file in files)
