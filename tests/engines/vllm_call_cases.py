"""Single calls: every back end of vLLM's dispatcher, its ops, models' own calls, and the worker."""

from types import SimpleNamespace
from typing import get_args
from unittest import mock

import pytest
import torch
from vllm_model import DEVICE, K, best, padded

# isort: split
from topkgen.plugins import _running
from vllm import _custom_ops, ir
from vllm.config import ParallelConfig
from vllm.config.kernel import SparseIndexerTopkBackend
from vllm.model_executor.layers import indexer_topk
from vllm.v1.worker.worker_base import WorkerBase

from src.tools.bench.peers.engines.vllm import bare

LENGTHS = [699, 700, 99, 100]


@pytest.fixture
def rows(ran):
    def check():
        want = [best(row[:length], K) for row, length in zip(logits, LENGTHS, strict=True)]
        assert out.tolist() == padded(want, K)
        assert ran() == {"topk": 1}
        out.zero_()

    logits = torch.randint(50, (4, 768), device=DEVICE).float()
    logits[:, 600] = torch.nan
    lengths = torch.tensor(LENGTHS, dtype=torch.int32, device=DEVICE)
    out = lengths.new_zeros(4, K)
    return SimpleNamespace(logits=logits, lengths=lengths, out=out, check=check)


@pytest.mark.parametrize("backend", get_args(SparseIndexerTopkBackend))
def test_every_back_end(rows, backend):
    selector = indexer_topk.get_indexer_topk(backend)
    for lengths in (rows.lengths.view(2, 2), rows.lengths[1::2, None]):
        selector(rows.logits, lengths, 2, rows.out, K, 1)
        rows.check()
    for starts in (None, torch.zeros_like(rows.lengths)):
        selector.forward_prefill(rows.logits, starts, rows.lengths, rows.out, K)
        rows.check()


def test_the_compiled_ops(rows):
    for op in (torch.ops._C.persistent_topk, torch.ops._C.cooperative_topk):
        op(rows.logits, rows.lengths, rows.out, rows.out.new_empty(8), K, 768)
        rows.check()
    starts = torch.zeros_like(rows.lengths)
    _custom_ops.top_k_per_row_prefill(rows.logits, starts, rows.lengths, rows.out, 4, 768, 1, K)
    rows.check()
    _custom_ops.top_k_per_row_decode(rows.logits, 1, rows.lengths, rows.out, 4, 768, 1, K)
    rows.check()


def test_deep_select(rows):
    rows.logits[:, 600] = 0
    indexer_topk.deep_select_topk(rows.logits.bfloat16(), K, end=rows.lengths, output_idx=rows.out)
    rows.check()


@pytest.mark.parametrize("backend", ["auto", "flashinfer_gvr2"])
def test_qsa_pools(rows, backend):
    from vllm.models.qwen4_exp.nvidia.ops import qsa_indexer

    qsa_indexer._topk(rows.logits, rows.lengths, 4 * K, 4, rows.out, None, backend, False)
    rows.check()


def test_nemotrons_call_of_flashinfer(rows):
    from vllm.models.nemotron_shortcut.nvidia.sdsa import prefill

    prefill._top_k(rows.logits, rows.lengths[1::2], rows.out, None, 2)
    rows.check()


@pytest.mark.parametrize(
    ("settings", "domains", "reasons"),
    [
        ({}, "0", []),
        ({"enable_dbo": True}, "0", ["overlapped micro-batches"]),
        ({"ubatch_size": 2}, "1", ["overlapped micro-batches and VLLM_USE_LOCALITY_DOMAINS"]),
        ({"pipeline_parallel_size": 2}, "0", ["pipeline parallelism"]),
        ({"enable_eplb": True}, "0", ["asynchronous EPLB"]),
    ],
)
def test_a_worker_shares_the_gpu(monkeypatch, settings, domains, reasons):
    given = []
    monkeypatch.setattr(ir, "set_default_torch_wrap", lambda _: None)
    monkeypatch.setattr(_running, "share_gpu", given.append)
    monkeypatch.setenv("VLLM_USE_LOCALITY_DOMAINS", domains)
    parallel = bare(ParallelConfig, **vars(ParallelConfig()) | settings)
    worker = WorkerBase(mock.MagicMock(parallel_config=parallel), 0, 3, "")
    assert (worker.rank, given) == (3, reasons)


def test_rays_actors_get_the_variable():
    from vllm.ray.ray_env import get_env_vars_to_copy

    assert "TOPKGEN_PLUGIN" in get_env_vars_to_copy()
