"""Tests that need a GPU have "cuda" in their name: `-k cuda` picks them."""

from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    torch.manual_seed(0)
    return request.param


@pytest.fixture(params=["numpy", "cpu", "cuda"])
def library(request):
    """`put` makes an array from NumPy's with the same strides, and `get` turns one back."""
    if request.param == "numpy":
        return SimpleNamespace(put=np.asarray, get=np.asarray)
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")

    def put(array):
        strides = [stride // array.itemsize for stride in array.strides]
        span = 1 + np.dot(np.subtract(array.shape, 1), strides)
        memory = np.lib.stride_tricks.as_strided(array, (span,), (array.itemsize,)).copy()
        return torch.from_numpy(memory).to(request.param).as_strided(array.shape, strides)

    return SimpleNamespace(put=put, get=lambda tensor: tensor.cpu().numpy())
