"""The logarithms and exponentials that loops use, against NumPy's."""

import numpy as np
import pytest

from fourfold.kernels.compiler import Loop
from fourfold.kernels.elementary import exp_minus, log, log1p

RNG = np.random.default_rng(0)
SMALL = RNG.choice([-1, 1], 5_000) * 10 ** RNG.uniform(-18, 0, 5_000)


@Loop
def _apply(x, out):
    for i in range(x.size):
        out[0, i], out[1, i] = log(np, x[i]), log1p(np, x[i])
        out[2, i], out[3, i] = exp_minus(np, x[i], 0.0), exp_minus(np, x[i], 1.0)


@pytest.mark.parametrize(
    ("row", "function", "x"),
    [
        (0, np.log, np.r_[10 ** RNG.uniform(-323, 308, 5_000), 1 + SMALL, 0, -1, np.inf, np.nan]),
        (1, np.log1p, np.r_[10 ** RNG.uniform(-300, 300, 5_000), SMALL, 0, np.nan]),
        (2, np.exp, np.r_[RNG.uniform(-700, 700, 5_000), SMALL, -np.inf, np.nan]),
        (3, np.expm1, np.r_[RNG.uniform(-800, 700, 5_000), SMALL, 0, -np.inf, np.nan]),
    ],
)
def test_results_are_within_a_few_rounding_steps(row, function, x):
    out = np.empty((4, len(x)))
    _apply(x, out)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out[row], function(x), rtol=1e-15, atol=1e-307)


def test_an_overflow_is_never_finite():
    out = np.empty((4, 3))
    _apply(np.array([710, 1e300, np.inf]), out)
    assert not np.isfinite(out[2:]).any()
