"""Fixtures for every layer's tests."""

import pytest

from fourfold.kernels import arrays


@pytest.fixture(params=["portable", "compiled"])
def both_forms(request, monkeypatch):
    """Run a test on the portable kernels, then on the compiled ones, whatever its size."""
    monkeypatch.setattr(arrays, "COMPILED_FROM", 1 if request.param == "compiled" else 1 << 62)
    return request.param
