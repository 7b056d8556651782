"""Fixtures for every layer's tests."""

import pytest

from fourfold.kernels import arrays, compiler


@pytest.fixture(params=["small", "large", "compiled"])
def both_forms(request, monkeypatch):
    """Run a test on each form of the primitives in turn, whatever the size of its input."""
    monkeypatch.setattr(arrays, "LARGE_FROM", 1 << 62 if request.param == "small" else 1)
    monkeypatch.setattr(compiler.account, "affords", lambda _: request.param == "compiled")
    return request.param
