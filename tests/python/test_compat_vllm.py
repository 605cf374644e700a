"""vLLM's drop-ins against the contract. tests/engines has the plugin."""

from types import SimpleNamespace

import pytest
from oracle import by_stable_sort, expect

torch = pytest.importorskip("torch")

from topkgen.compat import vllm  # noqa: E402

ROWS, WIDTH, K = 6, 3000, 512


@pytest.fixture(params=["float32", "bfloat16"])
def b(device, request):
    def ints(high, *shape):
        return torch.randint(high, shape, dtype=torch.int32, device=device)

    def check(out, nan="high", **options):
        host = {name: x.cpu().numpy() if torch.is_tensor(x) else x for name, x in options.items()}
        scores = b.scores[: len(out)].float().cpu().numpy()
        assert out.tolist() == expect(scores, K, nan=nan, **host).out.tolist()

    # More than K are +inf, so a NaN wins only by ranking above it.
    scores = ints(50, ROWS, WIDTH).float()
    scores[:, ::3], scores[:, 1::100], scores[:, 2::100] = torch.inf, torch.nan, -torch.nan
    b = SimpleNamespace(
        scores=scores.to(getattr(torch, request.param)),
        lengths=torch.tensor([2900, 100, 2000, WIDTH, 0, 1700], dtype=torch.int32, device=device),
        starts=ints(200, ROWS),
        out=lambda columns=K, rows=ROWS: -2 - ints(1, rows, columns),
        check=check,
    )
    return b


@pytest.mark.parametrize(("call", "most"), [("persistent_topk", 1800), ("cooperative_topk", WIDTH)])
def test_only_persistent_topk_clamps_to_max_seq_len(b, call, most):
    out, workspace = b.out(), b.out(64)
    getattr(vllm, call)(b.scores, b.lengths.view(3, 2), out, workspace, K, 1800)
    b.check(out, lengths=b.lengths.clamp(max=most))
    assert (workspace == -2).all()


def test_prefill_takes_ends_and_only_num_rows(b):
    out = b.out(K + 8)
    vllm.top_k_per_row_prefill(b.scores, b.starts, b.lengths, out, 4, WIDTH, 1, K)
    b.check(out[:4, :K], row_starts=b.starts, row_ends=b.lengths)
    assert (out[4:] == -2).all()
    assert (out[:, K:] == -2).all()


def test_decode_lengths(b):
    for seq_lens, window in (
        (b.lengths[:3], {"seq_lens": b.lengths, "next_n": 2}),
        (b.lengths[:3, None], {"seq_lens": b.lengths, "next_n": 2}),
        (b.lengths[:, None], {"lengths": b.lengths}),
        (b.lengths.view(3, 2), {"lengths": b.lengths}),
        (b.lengths.view(3, 2).repeat(2, 2)[:3, :2], {"lengths": b.lengths}),
        (b.lengths.view(3, 2).repeat(2, 2)[:, :2], {"lengths": b.lengths}),
    ):
        out = b.out()
        vllm.top_k_per_row_decode(b.scores, 2, seq_lens, out, ROWS, WIDTH, 1, K)
        b.check(out, **window)


def test_columns_may_have_a_stride(b):
    out, apart = b.out(), b.scores.repeat_interleave(2, 1)[:, ::2]
    vllm.top_k_per_row_decode(apart, 1, b.lengths, out, ROWS, *apart.stride(), K)
    b.check(out, lengths=b.lengths)


def test_deep_select(b):
    b.check(vllm.deep_select_topk(b.scores, K), nan="low")
    wide = vllm.deep_select_topk(b.scores, K, b.lengths, indices_dtype=torch.int64)
    assert wide.dtype == torch.int64
    b.check(wide, nan="low", lengths=b.lengths)
    out = b.out(K + 8, ROWS + 1)
    assert vllm.deep_select_topk(b.scores, K, b.lengths, out, mask_out_of_range=True) is out
    b.check(out[:ROWS, :K], nan="low", lengths=b.lengths)
    assert (out[ROWS:] == -2).all()
    assert (out[:, K:] == -2).all()


def test_what_cannot_be_honoured_is_refused(b):
    for name, sizes in (
        ("num_rows", (7, WIDTH, 1)),
        ("stride0", (6, 9, 1)),
        ("stride1", (1, 1, 2)),
    ):
        with pytest.raises(ValueError, match=name):
            vllm.top_k_per_row_decode(b.scores, 1, b.lengths, b.out(), *sizes, K)
    with pytest.raises(ValueError, match="max_seq_len"):
        vllm.persistent_topk(b.scores, b.lengths, b.out(), None, K, -1)
    with pytest.raises(ValueError, match="indices_dtype"):
        vllm.deep_select_topk(b.scores, K, output_idx=b.out().long())


def test_k_goes_to_8192(device):
    scores = torch.randn(2, 9000, device=device)
    lengths, outs = torch.tensor([9000, 8500], device=device), scores.new_zeros(2, 2, 8192).int()
    vllm.persistent_topk(scores, lengths, outs[0], None, 8192, 9000)
    vllm.top_k_per_row_decode(scores, 1, lengths, outs[1], 2, 9000, 1, 8192)
    for out in outs:
        assert torch.equal(out, by_stable_sort(scores, 8192, lengths))
