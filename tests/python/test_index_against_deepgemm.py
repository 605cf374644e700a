"""On Hopper, scores have the bits of both of DeepGEMM's kernels."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("heads", [32, 64])
@pytest.mark.parametrize(("phase", "rows"), [("prefill", 30), ("paged-prefill", 30), ("decode", 6)])
def test_cuda_scores_have_deepgemms_bits(monkeypatch, phase, rows, heads):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    pytest.importorskip("deep_gemm")
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from src.tools.bench.peers.indexer import cases, checks, problem

    case = cases.Case("", phase, heads, 3, rows, 8192, "serving", (8192, 77, 3001))
    assert checks.count_differing_scores(problem.Problem(case, "cuda")) == {
        "scores_compared": sum(case.row_lengths()),
        "unlike_dense": 0,
        "unlike_paged": 0,
        "dense_unlike_paged": 0,
    }
