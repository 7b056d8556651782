"""When loops are compiled, and that no result shows whether they were."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from metrics.catalogue import CALLS, ROWS, numbers

from fourfold import evaluate
from fourfold.formulas import losses
from fourfold.kernels import arrays, compiler
from fourfold.kernels.compiler import Account, Loop, is_exact


@pytest.fixture
def account(monkeypatch):
    monkeypatch.setattr(compiler, "account", Account())
    return compiler.account


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return now


def test_each_form_waits_until_the_work_has_paid_for_it(account, clock, monkeypatch):
    loop = Loop(lambda values: None)

    def compile_slowly(*_):
        clock[0] += 1
        return lambda values: None

    def work(dtype, seconds, large=True):
        values = np.zeros(1, dtype)
        with loop.if_paid(values, large=large) as compiled:
            if compiled:
                loop(values)
            clock[0] += seconds
        return compiled

    monkeypatch.setattr(loop, "_compile", compile_slowly)
    assert not work("f8", 9, large=False)  # small jobs pay for nothing
    assert not work("f8", Account.FIRST_LOOP + 0.01)
    assert work("f8", 0)
    assert account.balance == pytest.approx(Account.FIRST_LOOP + 0.01 - 1)
    assert not work("f4", 0.1)
    assert not work("f4", 0)  # the account is overdrawn
    assert work("f8", 1)  # a form that is there is used, whatever the balance
    assert not work("i8", 0)  # this form has cost nothing yet
    assert work("f4", 0)


def test_time_that_jobs_share_is_credited_once(account, clock):
    loop = Loop(lambda: None)
    with loop.if_paid(), loop.if_paid():
        clock[0] += 0.25
    assert account.balance == 0.25


def _loads_numba(code, **env):
    code = f"import sys, numpy as np, fourfold\n{code}\nprint('numba' in sys.modules)"
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | env, text=True)


CALL = """
from fourfold.metrics import *
score = np.linspace(0, 1, 300_000)
truth = (score > 0.5).tolist()
assert f1_score(truth, truth) == roc_auc_score(truth, score.tolist()) == r2_score(score, score) == 1
assert fourfold.evaluate(score, score + 1)["mae"].value == 1
"""


def test_a_few_large_calls_leave_numba_unloaded():
    frozen = "import time; time.perf_counter = lambda: 0.0"  # however busy the machine is
    assert _loads_numba(frozen + CALL).strip() == "False"


def test_with_the_jit_disabled_numpy_does_all_the_work():
    rich = "from fourfold.kernels.compiler import account; account.prepay()"
    assert _loads_numba(rich + CALL, NUMBA_DISABLE_JIT="1").strip() == "False"


LOGARITHMIC = ("log", "poisson", "gamma", "tweedie")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_compiling_changes_no_bit_except_in_logarithms(call, account, monkeypatch):
    monkeypatch.setattr(arrays, "LARGE_FROM", 1)
    columns = [np.concat([column] * 7) for column in call.inputs()]
    weight = np.random.default_rng(0).random(7 * ROWS)
    tolerance = 1e-12 if any(word in call.name for word in LOGARITHMIC) else 0
    for options in [{}, {"sample_weight": weight}][: 1 + call.takes_weights]:
        answers = []
        for compiled in False, True:
            monkeypatch.setattr(account, "affords", lambda _, compiled=compiled: compiled)
            answers.append(numbers(call(*columns, **options)))
        np.testing.assert_allclose(*answers, rtol=tolerance)


def test_only_arithmetic_without_logarithms_is_exact():
    assert all(map(is_exact, [losses.absolute, losses.relative]))
    assert not any(map(is_exact, [losses.log_loss, losses.squared_log, lambda *_: 0]))


@pytest.mark.parametrize("argument", ["pred", "score"])
def test_compiling_changes_no_bit_of_the_difference_between_models(argument, account, monkeypatch):
    rng = np.random.default_rng(0)
    chance, noise, weight = rng.random((3, 300_000))
    truth = chance + rng.normal(size=len(chance)) if argument == "pred" else noise < chance
    models = {argument: {"a": chance, "b": 0.9999 * chance + 0.0001 * weight}}
    found = []
    for compiled in False, True:
        monkeypatch.setattr(account, "affords", lambda _, compiled=compiled: compiled)
        report = evaluate(truth, **models, weight=weight).to_dict()
        found.append([row["value"] for row in report["metrics"] + report["differences"]])
    assert found[0] == found[1]


STEP = 1


def _stepped(value):
    return value + STEP


def test_a_cached_loop_is_not_reused_once_an_imported_size_has_changed(monkeypatch):
    assert Loop(_stepped)(0) == 1
    monkeypatch.setitem(globals(), "STEP", 2)
    assert Loop(_stepped)(0) == 2
