"""Each drop-in against the contract. test_against_peers.py has the engines' own kernels."""

from functools import partial
from types import SimpleNamespace

import pytest
from oracle import expect
from topkgen import _native

torch = pytest.importorskip("torch")

from topkgen.compat import _selection, deep_select, flashinfer, sglang, vllm  # noqa: E402
from topkgen.compat.torch import topk as torch_topk  # noqa: E402

ROWS, WIDTH, K = 6, 3000, 512


@pytest.fixture
def b(device):
    def ints(high, *shape):
        return torch.randint(high, shape, dtype=torch.int32, device=device)

    def check(out, k=K, scores=None, **options):
        scores = b.scores if scores is None else scores
        host = {name: x.cpu().numpy() if torch.is_tensor(x) else x for name, x in options.items()}
        assert out.tolist() == expect(scores.cpu().numpy(), k, **host).out.tolist()

    b = SimpleNamespace(
        scores=ints(50, ROWS, WIDTH).float(),
        lengths=ints(WIDTH, ROWS),
        starts=ints(200, ROWS),
        offsets=ints(9999, ROWS),
        batch=ints(ROWS, ROWS),
        table=ints(9999, ROWS, 4 * WIDTH),
        out=lambda columns=K, rows=ROWS: -2 - ints(1, rows, columns),
        check=check,
    )
    return b


def test_sglang_decode(b):
    plan = sglang.plan_topk_v2(b.lengths)
    assert (plan.shape, plan.dtype) == ((ROWS + 1, 2), torch.int32)
    assert sglang.plan_topk_v2(b.lengths, 0, out=plan) is plan
    outs, raw, untranslated = [b.out() for _ in range(3)], b.out(), b.out()
    sglang.topk_transform_paged_v2(b.scores, b.lengths, b.table, outs[0], 64, plan, raw)
    sglang.topk_transform_paged(b.scores, b.lengths, b.table, outs[1], 64)
    sglang.topk_transform_bf16_small(b.scores.bfloat16(), b.lengths, b.table, outs[2], 64)
    sglang.topk_transform_512_v2(b.scores, b.lengths, None, untranslated, 64, plan)
    for out in outs:
        b.check(out, lengths=b.lengths, page_table=b.table, page_size=64)
    b.check(raw, lengths=b.lengths)
    b.check(untranslated, lengths=b.lengths)


def test_sglang_prefill(b):
    window, out = {"lengths": b.lengths, "row_starts": b.starts}, b.out()
    b.check(sglang.fast_topk_v2(b.scores, b.lengths, K, b.starts), **window)
    sglang.topk_transform_ragged_v2(
        b.scores, b.lengths, out_offsets=b.offsets, out_indices=out, row_starts=b.starts
    )
    b.check(out, offsets=b.offsets, **window)
    sglang.topk_transform_packed_v2(
        b.scores, b.lengths, b.table, out, 8, row_starts=b.starts, row_to_batch=b.batch
    )
    b.check(out, page_table=b.table, page_size=8, row_to_batch=b.batch, **window)


@pytest.mark.parametrize("counts", [[2, 0, 3, 1], [0, 2, 1, 1, 1, 1], [6]])
def test_sglang_fused_prefill(b, counts):
    window = {"lengths": b.lengths, "row_starts": b.starts}
    ends = b.lengths.new_tensor([0, *counts]).cumsum(0).int()
    requests = torch.repeat_interleave(ends.diff()).int()
    table = b.table[: len(counts)]
    out = sglang.fast_topk_transform_fused(b.scores, b.lengths, table, ends, K, b.starts)
    b.check(out, page_table=table, page_size=1, row_to_batch=requests, **window)
    out = sglang.fast_topk_transform_ragged_fused(b.scores, b.lengths, b.offsets, K, b.starts)
    b.check(out, offsets=b.offsets, **window)


def test_sglang_fused_decode(b):
    ends = torch.arange(ROWS + 1).to(b.lengths)
    out = sglang.fast_topk_transform_fused(b.scores, b.lengths, b.table, ends, K)
    b.check(out, lengths=b.lengths, page_table=b.table, page_size=1)
    with pytest.raises(ValueError, match="has 6 rows, but cu_seqlens_q describes 5"):
        sglang.fast_topk_transform_fused(b.scores, b.lengths, b.table, ends[:-1], K)


@pytest.mark.parametrize("page_bits", [None, 0, 6])
def test_sglang_candidates(b, page_bits):
    b.lengths[:2] = b.lengths.new_tensor([0, 7])
    b.scores[1] = -torch.inf  # a winner keeps these bits, and padding does not
    out = b.out(2 * K).view(ROWS, K, 2)
    common = {"out_candidates": out, "row_starts": b.starts}
    if page_bits is None:
        sglang.topk_transform_candidates_v2(b.scores, b.lengths, dcp_size=3, dcp_rank=1, **common)
    else:
        sglang.topk_transform_paged_candidates_v2(
            b.scores, b.lengths, world=3, rank=1, page_bits=page_bits, **common
        )
    local, page = sglang.fast_topk_v2(b.scores, b.lengths, K, b.starts), 1 << (page_bits or 0)
    bits = b.scores.view(torch.int32).gather(1, local.clamp(min=0) + b.starts[:, None])
    assert torch.equal(out[..., 0], bits.where(local >= 0, 0))
    positions = (local // page * 3 + 1) * page + local % page
    assert torch.equal(out[..., 1], positions.where(local >= 0, -1))


def test_sglang_candidates_name_what_is_wrong(b):
    call = partial(sglang.topk_transform_candidates_v2, seq_lens=b.lengths, dcp_size=2)
    out = b.out(2 * K).view(ROWS, K, 2)
    with pytest.raises(ValueError, match="rank is 2, but there are 2"):
        call(b.scores, out_candidates=out, dcp_rank=2)
    with pytest.raises(TypeError, match="bits of float32"):
        call(b.scores.half(), out_candidates=out, dcp_rank=0)
    with pytest.raises(ValueError, match=r"not int32 \[6, k, 2\]"):
        call(b.scores, out_candidates=b.out(), dcp_rank=0)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_sglang_minimax_counts_an_incomplete_block(b, dtype):
    tokens = b.lengths.new_tensor([0, 129, 10**6], dtype=dtype)
    out = sglang.minimax_decode_topk(b.scores.view(2, 3, WIDTH), tokens, 128, 16)
    b.check(out.view(ROWS, 16), 16, lengths=b.lengths.new_tensor([0, 2, WIDTH] * 2))


def test_deep_select(b):
    b.lengths[0] = 5
    values, indices = deep_select.topk(b.scores, K)
    assert values is None
    b.check(indices)
    out = b.out()
    given = {"end": b.lengths, "output_idx": out, "idx_oob_fill_value": -1}
    assert deep_select.topk(b.scores.bfloat16(), K, output_idx_offset=b.offsets, **given)[1] is out
    b.check(out, lengths=b.lengths, offsets=b.offsets)
    assert (
        deep_select.topk_page_transform(b.scores, K, page_table=b.table, page_size=8, **given)
        is out
    )
    b.check(out, lengths=b.lengths, page_table=b.table, page_size=8)


def test_deep_select_fills_and_sorts(device):
    scores = torch.tensor([[1, 5, torch.nan, 3], [2, 9, 9, 9]], device=device)
    ints = partial(torch.tensor, dtype=torch.int32, device=device)
    values, indices = deep_select.topk(
        *(scores, 3),
        sorted=True,
        end=ints([4, 1]),
        indices_type=torch.int64,
        output_idx_offset=ints([0, -1]),  # so that a winner is written as -1
        return_value=True,
        value_oob_fill_value=7.0,
    )
    assert indices.tolist() == [[1, 3, 0], [-1, 2**31 - 1, 2**31 - 1]]
    assert values.tolist() == [[5, 3, 1], [2, 7, 7]]
    assert (indices.dtype, indices.stride(0), values.stride(0)) == (torch.int64, 4, 8)
    slots = deep_select.topk_page_transform(
        scores, 5, page_table=ints([[1], [2]]), page_size=4, idx_oob_fill_value=-9
    )
    assert slots.tolist() == [[4, 5, 6, 7, -9], [8, 9, 10, 11, -9]]


def test_deep_select_refusals():
    scores, end = torch.tensor([[1, 2, torch.nan]]), torch.tensor([2], dtype=torch.int32)
    assert deep_select.topk(scores, 1, end=end, abort_when_nan_found=True)[1].tolist() == [[1]]
    with pytest.raises(RuntimeError, match="has a NaN"):
        deep_select.topk(scores, 1, abort_when_nan_found=True)
    for wrong, message in (
        ({"begin": end}, "begin must be None"),
        ({"sorted": True, "sorted_index": True}, "exclude each other"),
        ({"indices_type": torch.int16}, "int32 or int64"),
    ):
        with pytest.raises(ValueError, match=message):
            deep_select.topk(scores, 1, **wrong)


def test_a_gpu_build_without_any_k_is_asked_for_no_full_call(monkeypatch):
    """As in 0.1.0, NaN then ranks low."""
    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    for module in (_selection, flashinfer):
        monkeypatch.setattr(module, "HAS_ANY_K", False)
    scores, length, out = (
        torch.tensor([[1, torch.nan, 3]]),
        torch.tensor([3]),
        torch.zeros(1, 2).int(),
    )
    vllm.persistent_topk(scores, length, out, None, 2, 3)
    assert out.tolist() == flashinfer.top_k_ragged_transform(scores, length * 0, length, 2).tolist()
    assert out.tolist() == [[0, 2]]
    assert [each.tolist() for each in flashinfer.top_k(scores, 2, True)] == [[[3, 1]], [[2, 0]]]


def test_sglang_pools(b):
    fused, tokens = sglang.fast_kpool_topk_transform_fused, 4 * b.lengths + b.batch % 4
    pools = {"lengths": b.lengths, "pool_size": 4}
    paged = {"page_table": b.table, "row_starts": b.starts, "token_lens": tokens, **pools}
    out = fused(b.scores, b.lengths, 4, 2044, b.table, None, b.starts, tokens, b.batch)
    b.check(out, 511, page_size=1, row_to_batch=b.batch, **paged)
    out = fused(b.scores, b.lengths, pool_size=4, topk=2048, topk_indices_offset=b.offsets)
    b.check(out, offsets=b.offsets, **pools)
    plan = sglang.plan_topk_v2(b.lengths)
    sglang.topk_transform_kpool_v2(b.scores, b.lengths, out, 4, plan, page_table=b.table)
    b.check(out, page_table=b.table, page_size=1, **pools)
    out = b.out(2051)
    sglang.topk_transform_kpool_ragged_v2(
        *(b.scores, b.lengths, out, 4),
        row_starts=b.starts,
        token_seq_lens=tokens,
        page_table=b.table,
        page_table_row_index=b.batch,
        page_size=64,
    )
    b.check(out, page_size=64, row_to_batch=b.batch, **paged)
    with pytest.raises(ValueError, match="topk gives 2047 tokens"):
        fused(b.scores, b.lengths, 4, 2047)


def test_sglang_shares_a_table_row_by_expanding_it(b):
    table, out = b.table[0].expand(ROWS, -1), b.out()
    want = {"lengths": b.lengths, "page_table": table, "page_size": 1}
    sglang.topk_transform_paged(b.scores, b.lengths, table, out, 1)
    b.check(out, **want)
    for rows in (None, b.batch):
        out = sglang.fast_kpool_topk_transform_fused(
            b.scores, b.lengths, 4, 4 * K, table, page_table_row_index=rows
        )
        b.check(out, pool_size=4, **want)


def releases_early(step):
    """The `release_early` of each selection that `step` makes."""
    from torch.fx.experimental.proxy_tensor import make_fx

    at, op = _native.SELECT.names.index("release_early"), torch.ops.topkgen.topk_out.default
    calls = [node.args for node in make_fx(step)().graph.nodes if node.target is op]
    return [args[at] if at < len(args) else True for args in calls]


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_only_sglangs_flag_releases_a_dependent_early(b):
    rows, out = (b.scores, b.lengths), b.out()
    decode = partial(sglang.topk_transform_paged_v2, *rows, b.table, out, 64, None)
    calls = [
        decode,
        partial(sglang.topk_transform_512_v2, *rows, b.table, out, 64, None),
        partial(sglang.topk_transform_paged, *rows, b.table, out, 64),
        partial(sglang.topk_transform_bf16_small, *rows, b.table, out, 64),
        partial(sglang.topk_transform_ragged_v2, *rows, out_offsets=b.offsets, out_indices=out),
        partial(sglang.topk_transform_packed_v2, *rows, b.table, out, 64, row_starts=b.starts),
        partial(sglang.topk_transform_kpool_v2, *rows, out, 4, None),
        partial(sglang.topk_transform_kpool_ragged_v2, *rows, out, 4),
        partial(sglang.fast_kpool_topk_transform_fused, *rows, 4, K),
        partial(sglang.fast_topk_v2, *rows, K),
        partial(sglang.fast_topk_transform_fused, *rows, b.table, torch.arange(ROWS + 1), K),
        partial(sglang.fast_topk_transform_ragged_fused, *rows, b.offsets, K),
        partial(
            sglang.topk_transform_candidates_v2,
            *rows,
            out_candidates=out.view(ROWS, -1, 2),
            dcp_size=2,
            dcp_rank=0,
        ),
        partial(sglang.minimax_decode_topk, b.scores[None], b.lengths, 128, 16),
        partial(deep_select.topk, b.scores, K),
        partial(deep_select.topk_page_transform, b.scores, K, page_table=b.table, page_size=8),
        partial(vllm.persistent_topk, *rows, out, None, K, WIDTH),
        partial(vllm.top_k_per_row_prefill, *rows, b.starts, out, ROWS, WIDTH, 1, K),
        partial(vllm.top_k_per_row_decode, b.scores, 1, b.lengths, out, ROWS, WIDTH, 1, K),
        partial(
            vllm.top_k_per_row_decode, b.scores, 2, b.lengths.view(3, 2), out, ROWS, WIDTH, 1, K
        ),
        partial(flashinfer.top_k, b.scores, K),
        partial(flashinfer.top_k_page_table_transform, b.scores, b.table, b.lengths, K),
        partial(flashinfer.top_k_ragged_transform, b.scores, b.offsets, b.lengths, K),
        partial(torch_topk, b.scores, K),
    ]
    assert releases_early(lambda: [call() for call in calls]) == [False] * len(calls)
    assert releases_early(lambda: decode(trigger_at_entry=True)) == [True]
    assert releases_early(lambda: decode(trigger_at_entry=None)) == [False]


def test_the_drop_ins_compile():
    def step(scores, lengths, outs):
        sglang.topk_transform_paged_v2(
            scores, lengths, None, outs[0], 1, sglang.plan_topk_v2(lengths)
        )
        vllm.top_k_per_row_decode(scores, 1, lengths, outs[1], 2, scores.stride(0), 1, 2)
        return flashinfer.top_k(scores, 2, sorted=True)[1]

    scores, outs = torch.tensor([[1.0, 0, 2, 9], [5, 6, 7, 0]]), torch.zeros(2, 2, 2).int()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    assert compiled(scores, torch.tensor([3, 1]).int(), outs).tolist() == [[3, 2], [2, 1]]
    assert outs.tolist() == [[[0, 2], [0, -1]]] * 2
