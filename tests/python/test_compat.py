"""Each drop-in against the contract. test_against_peers.py has the engines' own kernels."""

from functools import partial
from types import SimpleNamespace

import pytest
from oracle import expect
from topkgen import _native

torch = pytest.importorskip("torch")

from topkgen.compat import flashinfer, sglang, vllm  # noqa: E402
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
