"""Whole indexer steps, through vLLM's metadata builder, indexer and translation."""

from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from vllm_model import (
    APART,
    DEVICE,
    FUSED,
    TRANSLATED,
    WIDTH,
    K,
    Model,
    best,
    decoding,
    needs_gpu,
    times,
)
from vllm_stand_ins import keys_of

# isort: split
from topkgen.plugins.vllm import _hooks
from vllm.model_executor.layers import sparse_attn_indexer
from vllm.v1.attention.backends.mla import indexer as metadata
from vllm.v1.attention.backends.mla import sparse_utils

from src.tools.bench.peers.engines.vllm import bare


def test_decode_folds_from_its_second_step(ran):
    model = Model(layers=2)
    for lengths, launches in (([900, 100, 513], FUSED | TRANSLATED), ([1, 1024], FUSED)):
        model.schedule(lengths, [1] * len(lengths))
        model.check(model.step())
        assert ran() == times(2, launches)


@pytest.mark.parametrize("drafts", [1, 2], ids=["native", "flattened"])
def test_speculative_decode(ran, drafts):
    model = decoding(ran, queries=[drafts + 1] * 3, drafts=drafts)
    assert model.metadata["0.indexer"].decode.seq_lens.shape == {1: (3, 2), 2: (9, 1)}[drafts]
    model.check(model.step())
    assert ran() == APART


def test_three_drafts_of_64_heads_are_scored_by_deep_gemm(ran, monkeypatch):
    monkeypatch.setattr(metadata, "_supports_native_decode", lambda next_n: True)
    model = decoding(ran, queries=[4] * 3, drafts=3, heads=64)
    model.check(model.step())
    assert ran() == {"deep_gemm": 1, "topk": 1}


def test_padded_speculative_decode_is_not_folded(ran):
    model = decoding(ran, queries=[2] * 3, drafts=1)
    model.schedule([900, 513, 0], [2, 2, 0])
    assert model.metadata["0.indexer"].decode.requires_padding
    model.check(model.step())
    assert ran() == FUSED | TRANSLATED


def test_prefill_in_chunks(ran, monkeypatch):
    monkeypatch.setattr(metadata, "dense_logits_rows", lambda *_: 8)
    model = Model()
    model.builder.max_prefill_buffer_size = 1024
    model.schedule([300, 40, 200, 1000], [3, 2, 3, 13])
    chunks = model.metadata["0.indexer"].prefill.chunks
    assert [(chunk.num_reqs, chunk.token_end) for chunk in chunks] == [(3, 8), (1, 16), (1, 21)]
    model.check(model.step())
    assert ran() == times(3, FUSED) | TRANSLATED


def test_a_mixed_batch_is_not_folded(ran):
    model = decoding(ran)
    model.schedule([900, 100, 513], [1, 1, 5])
    model.check(model.step())
    assert ran() == times(2, FUSED) | TRANSLATED


def in_group(monkeypatch, rank):
    group = SimpleNamespace(rank_in_group=rank, world_size=2, device_group=None)
    for module in (metadata, sparse_attn_indexer):
        monkeypatch.setattr(module, "get_dcp_group", lambda: group)
        monkeypatch.setattr(module, "get_pcp_group", lambda: group)


def split_request(**parallel):
    """A rank of context-parallel prefill has the early and the late tokens of a request."""
    model = Model(prefill_context_parallel_size=2, **parallel)
    model.schedule(
        *([200, 1000], [4, 4]),
        is_prefilling=torch.ones(2, dtype=torch.bool),
        req_idx=torch.zeros(2, dtype=torch.int32).numpy(),
        dcp_local_seq_lens_cpu_upper_bound=torch.tensor([500, 500]),
    )
    model.batch.block_table_tensor[0] = model.batch.block_table_tensor[1]
    return model


def test_context_parallel_prefill(ran, monkeypatch):
    in_group(monkeypatch, 0)
    model = split_request()
    model.check(model.step(use_pcp=True))
    assert ran() == FUSED | TRANSLATED


def test_context_parallel_prefill_of_sharded_keys(ran, monkeypatch):
    in_group(monkeypatch, 0)
    model = split_request(decode_context_parallel_size=2)
    whole = keys_of(model.layers["0.indexer"].kv_cache, model.batch.block_table_tensor[0, :16])

    def all_gather(gathered, local, group):
        """Each of two ranks holds every other key."""
        every = whole[local.shape[1] == 4][:1000].view(torch.uint8).view(500, 2, -1)
        gathered.view(torch.uint8).copy_(every.transpose(0, 1).flatten(0, 1))

    monkeypatch.setattr(torch.distributed, "all_gather_into_tensor", all_gather)
    model.step(use_pcp=True, dcp_world_size=2)
    model.check()
    assert ran() == {"deep_gemm": 1, "topk": 1} | TRANSLATED


def test_a_candidate_mask_is_not_lost(ran, monkeypatch):
    def mask(logits, *_):
        assert type(logits) is torch.Tensor
        logits.zero_()

    monkeypatch.setattr(sparse_attn_indexer, "_apply_candidate_mask", mask)
    model = decoding(ran, lengths=[1000], queries=[1])
    model.step(candidate_blocks=model.indices[1:2], candidate_block_size=8)
    assert (model.indices[0].tolist(), ran()) == (list(range(K)), APART)


@needs_gpu
def test_candidate_blocks_get_real_logits_on_cuda(ran):
    """DeepSeek-V4.1's first stage publishes its best blocks, and later ones select among them."""
    model = decoding(ran, lengths=[1000, 600], queries=[1, 1])
    blocks = model.indices.new_zeros(2, 32)
    options = {"candidate_blocks": blocks, "candidate_block_size": 8}
    with mock.patch.object(_hooks, "topk", wraps=_hooks.topk) as ours:
        model.check(model.step(candidate_write=True, **options))
    assert (ours.call_count, ran()) == (1, APART)
    model.step(**options)
    for row, got, scores in zip(blocks, model.indices, model.scores(), strict=False):
        tops = scores.view(-1, 8).amax(1)
        tops[-1] = torch.inf  # vLLM keeps the newest block
        assert sorted(row.tolist()) == best(tops, 32)
        is_candidate = torch.isin(torch.arange(len(scores)) // 8, row.cpu())
        assert got.tolist() == best(scores.masked_fill(~is_candidate, -torch.inf), K)


def test_dcp_gets_real_logits_and_its_merge_is_translated(ran, monkeypatch):
    def merge(logits, indices, *args, **kwargs):
        assert type(logits) is torch.Tensor
        model.check()
        for row, scores in zip(logits, model.scores(), strict=True):
            assert torch.equal(row[: len(scores)].cpu(), scores)
        indices.fill_(-1)

    monkeypatch.setattr(sparse_attn_indexer, "_merge_dcp_topk_global", merge)
    model = decoding(ran)
    model.metadata["0.indexer"].decode.global_seq_lens = model.batch.seq_lens
    monkeypatch.setattr(sparse_attn_indexer, "dcp_decode_logits_width", lambda *_: WIDTH)
    assert model.step(dcp_world_size=2)[1].tolist() == [0, 0, 0]
    assert ran() == APART | TRANSLATED
    model.schedule([300, 700], [3, 2])
    assert model.step(dcp_world_size=2)[1].tolist() == [0] * 5
    assert ran() == {"deep_gemm": 1, "topk": 1} | TRANSLATED


def test_another_block_stride_is_learned(ran):
    model = decoding(ran)
    model.layers["0.attention"].kv_cache = torch.empty(128, 192, 576, device="meta")[:, :64]
    for launches in (FUSED | TRANSLATED, FUSED):
        model.check(model.step(), stride=192)
        assert ran() == launches


def test_layers_that_reuse_the_indices(ran):
    """They read the buffer of their group, which its first layer fills."""
    model = Model()
    leader = model.layers["0.attention"]
    leader.impl.index_group.num_layers = 2
    impl = bare(type(leader.impl), **vars(leader.impl) | {"index_group_index": 1})
    model.layers["reuser"] = SimpleNamespace(impl=impl, kv_cache=leader.kv_cache)
    for launches in (FUSED | TRANSLATED, FUSED):
        model.schedule([900, 100], [1, 1])
        model.metadata["reuser"] = model.metadata["0.attention"]
        with model.forward_pass():
            model.select("0.indexer")
            model.check(model.translate("0.attention"))
            model.check(model.translate("reuser"))
        assert ran() == launches


def test_only_the_same_translation_in_the_same_pass_is_folded(ran):
    model = decoding(ran)
    with model.forward_pass():
        model.select("0.indexer")
        with model.forward_pass():  # as a draft that skips its indexer, or another micro-batch
            model.check(model.translate("0.attention"))
        assert ran() == FUSED | TRANSLATED
        for launches in ({}, TRANSLATED):
            model.check(model.translate("0.attention"))
            assert ran() == launches

    ids, table = model.metadata["0.attention"].req_id_per_token, model.batch.block_table_tensor
    for arrays, options in (
        ((ids.clone(), table, model.indices[:3]), {}),
        ((ids, table.clone(), model.indices[:3]), {}),
        ((ids, table, model.indices[1:4]), {}),
        ((ids[:2], table, model.indices[:2]), {}),
        ((ids, table, model.indices[:3]), {"idx_mapping": ids}),
        ((ids, table, model.indices[:3]), {"out": model.indices[3:6]}),
    ):
        with model.forward_pass():
            model.select("0.indexer")
            sparse_utils.triton_convert_req_index_to_global_index(
                *arrays, NUM_TOPK_TOKENS=K, return_valid_counts=True, **options
            )
        assert ran() == FUSED | TRANSLATED


def test_an_unknown_indexer_is_not_folded(ran):
    model = Model()
    impl = model.layers["0.attention"].impl
    impl._indexer = SimpleNamespace(**vars(impl._indexer))
    model.schedule([900], [1])
    for _ in range(2):
        model.check(model.step())
        assert ran() == FUSED | TRANSLATED


@pytest.mark.parametrize("queries", [[1, 1], [3, 2]], ids=["decode", "prefill"])
def test_pools(ran, monkeypatch, queries):
    from vllm.models.glm5next.nvidia import sparse_indexer as glm

    monkeypatch.setattr(
        glm, "ops", sparse_attn_indexer.ops, raising=False
    )  # only imported on a GPU
    model = Model(width=4 * WIDTH, pool=4)
    model.schedule([3001, 402], queries)
    positions = torch.tensor([length - 1 for _, length in model.rows], device=DEVICE)
    out = model.indices.new_empty(len(positions), 4 * K + 3)
    with model.forward_pass():
        glm.sparse_attn_indexer_kpool(
            *(model.q, "0.indexer", model.layers["0.indexer"].kv_cache, model.q, None, None),
            *(model.weights, 128, None, 4 * K, 128, WIDTH, WIDTH, out, True),
            index_kpool=4,
            positions=positions,
        )
    assert ran() == FUSED
    for got, scores, (_, length) in zip(out.tolist(), model.scores(), model.rows, strict=True):
        tokens = [4 * pool + at for pool in best(scores, K) for at in range(4)]
        assert [at for at in got if at >= 0] == [*tokens, *range(length // 4 * 4, length)]
