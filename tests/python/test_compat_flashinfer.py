"""FlashInfer's drop-ins against the contract. test_against_peers.py has its own kernels."""

from functools import partial
from types import SimpleNamespace

import pytest
from oracle import expect
from topkgen import _native

torch = pytest.importorskip("torch")

from topkgen.compat import flashinfer  # noqa: E402

ROWS, WIDTH, K = 6, 3000, 512


@pytest.fixture
def b(device):
    """Scores with many ties, and a few NaNs and infinities."""

    def ints(high, *shape):
        return torch.randint(high, shape, dtype=torch.int32, device=device)

    def want(k=K, **options):
        host = {name: x.cpu().numpy() if torch.is_tensor(x) else x for name, x in options.items()}
        return expect(scores.cpu().numpy(), k, nan="high", **host)

    def check(out, k=K, **options):
        assert out.tolist() == want(k, **options).out.tolist()

    scores = ints(50, ROWS, WIDTH).float()
    for special in (torch.nan, torch.inf, -torch.inf):
        scores[ints(100, ROWS, WIDTH) == 0] = special
    return SimpleNamespace(
        scores=scores,
        lengths=torch.tensor([2900, 1, 700, WIDTH + 9, -3, 2100], device=device).int(),
        starts=ints(200, ROWS),
        offsets=ints(9999, ROWS),
        batch=ints(ROWS, ROWS),
        table=ints(9999, ROWS, 4 * WIDTH),
        out=lambda: -2 - ints(1, ROWS, K),
        want=want,
        check=check,
    )


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("k", [1, K, WIDTH])
@pytest.mark.parametrize("tie_break", flashinfer.TopKTieBreak)
def test_top_k(b, k, tie_break):
    values, indices = flashinfer.top_k(b.scores, k, tie_break=tie_break)
    b.check(indices, k, ties="high" if tie_break == 2 else "low")
    assert indices.dtype == torch.int64
    assert_same(values, b.scores.gather(1, indices))

    # Whichever index wins a tie, equal values are listed by ascending index.
    best = values.sort(descending=True, stable=True)
    got = flashinfer.top_k(b.scores, k, sorted=True, tie_break=tie_break)
    assert_same(got, (best.values, indices.gather(1, best.indices)))


@pytest.mark.parametrize("sorted", [False, True])
def test_top_k_of_a_whole_vocabulary(device, sorted):
    scores = torch.randn(2, 131072, device=device).bfloat16()
    values, indices = flashinfer.top_k(scores, 131072, sorted)
    if sorted:
        assert_same((values, indices), tuple(scores.sort(descending=True, stable=True)))
    else:
        assert_same((values, indices), (scores, torch.arange(131072, device=device).expand(2, -1)))


@pytest.mark.parametrize("sorted", [False, True])
@pytest.mark.parametrize("tie_break", [0, 2])
def test_top_k_carries_a_gradient(b, sorted, tie_break):
    scores = b.scores.clone().requires_grad_()
    values, indices = flashinfer.top_k(scores, K, sorted, tie_break=tie_break)
    upstream = torch.randn_like(values)
    values.backward(upstream)
    assert_same(scores.grad, torch.zeros_like(scores).scatter(1, indices, upstream))
    with torch.no_grad():
        assert not flashinfer.top_k(scores, K)[0].requires_grad


def test_top_k_refusals():
    scores = torch.zeros(1, 3)
    for k in (0, 4):
        with pytest.raises(ValueError, match=f"k is {k}"):
            flashinfer.top_k(scores, k)
    with pytest.raises(ValueError, match="tie_break is 3"):
        flashinfer.top_k(scores, 1, tie_break=3)
    with pytest.raises(TypeError, match="float64"):
        flashinfer.top_k(scores.double(), 1)


def test_transforms(b):
    window = {"lengths": b.lengths, "row_starts": b.starts}
    out = flashinfer.top_k_ragged_transform(b.scores, b.offsets, k=K, tie_break=2, **window)
    b.check(out, offsets=b.offsets, ties="high", **window)

    paged = partial(flashinfer.top_k_page_table_transform, b.scores, b.table, k=K, **window)
    table = {"page_table": b.table, **window}
    out = paged(row_to_batch=b.batch)
    b.check(out, page_size=1, table_starts=b.starts, row_to_batch=b.batch, **table)
    out, raw = b.out(), b.out()
    assert paged(page_size=64, page_table_row_starts=b.batch, out=out, out_raw_indices=raw) is out
    b.check(out, page_size=64, table_starts=b.batch, **table)
    b.check(raw, **window)
    with pytest.raises(ValueError, match="page_table_row_starts"):
        paged(page_size=64)


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_expanded_zero_page_gives_positions(b, shape):
    """SGLang selects so, from rows with padding between them."""
    table = b.table.new_zeros(shape).expand(ROWS, 1)
    padded = torch.nn.functional.pad(b.scores, (0, 72))[:, :WIDTH]
    out = flashinfer.top_k_page_table_transform(padded, table, b.lengths, K, page_size=4096)
    b.check(out, lengths=b.lengths)


@pytest.mark.parametrize("k", [K, WIDTH + 5])
@pytest.mark.parametrize(
    "rule", [{}, {"next_n": 2}, {"compress_ratio": 4}, {"next_n": 3, "compress_ratio": 2}]
)
def test_varlen_decode(b, k, rule):
    next_n = rule.get("next_n", 1)
    seq_lens, table = b.lengths[: ROWS // next_n], b.table[: ROWS // next_n]
    want = b.want(k, seq_lens=seq_lens, **rule)
    indices, values = flashinfer.top_k_varlen(b.scores, seq_lens, k, return_values=True, **rule)
    assert_same(indices.cpu(), torch.from_numpy(want.out))
    assert_same(values.cpu(), torch.from_numpy(want.values))

    table_of_rows = table.repeat_interleave(next_n, 0)
    for size in (None, 64):
        slots, values = flashinfer.top_k_varlen(
            b.scores, seq_lens, k, page_table=table, page_size=size, **rule
        )
        b.check(slots, k, seq_lens=seq_lens, page_table=table_of_rows, page_size=size or 1, **rule)
        assert values is None


def test_varlen_prefill(b):
    window = {"lengths": b.lengths, "row_starts": b.starts}
    call = partial(flashinfer.top_k_varlen, b.scores, b.lengths, K, row_starts=b.starts)
    b.check(call(max_window_len=WIDTH)[0], **window)
    b.check(call(absolute_indices=True)[0], offsets=b.starts, **window)


@pytest.mark.parametrize("shape", [(ROWS, K), (ROWS * K,)])
def test_varlen_writes_into_buffers(b, shape):
    outs = {"out_indices": b.out().view(shape), "out_values": b.out().float().view(shape)}
    assert flashinfer.top_k_varlen(b.scores, b.lengths, K, **outs)[1] is None
    assert (outs["out_values"] == -2).all()
    got = flashinfer.top_k_varlen(b.scores, b.lengths, K, return_values=True, **outs)
    assert [x.data_ptr() for x in got] == [x.data_ptr() for x in outs.values()]
    b.check(got[0], lengths=b.lengths)
    assert_same(got[1].cpu(), torch.from_numpy(b.want(lengths=b.lengths).values))


@pytest.mark.parametrize("backend", ["radix", "gvr", "gvr_2", "radix_cutlass", "radix_filter"])
def test_varlen_ignores_hints(b, backend):
    call = flashinfer.top_k_varlen
    assert call.has_backend(backend)
    assert call.is_backend_supported(backend, 90)
    assert not call.has_backend("other")
    hints = {"pre_idx": b.out(), "load_balance": False, "workspace": {}, "skip_check": True}
    b.check(call(b.scores, b.lengths, K, backend=backend, **hints)[0], lengths=b.lengths)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int32)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("backend is 'other'", {"backend": "other"}),
        ("logits must be a 2-D", {"logits": torch.zeros(8)}),
        ("seq_lens must be a 1-D", {"seq_lens": zeros(2, 1)}),
        ("k is -1", {"top_k": -1, "return_values": True}),
        ("next_n is 0", {"next_n": 0}),
        ("2 entries and next_n is 2", {"next_n": 2}),
        ("compress_ratio", {"compress_ratio": 0}),
        ("absolute_indices requires", {"absolute_indices": True}),
        ("max_window_len requires", {"max_window_len": 8}),
        ("next_n is for decode", {"row_starts": zeros(2), "next_n": 1}),
        ("compress_ratio is for decode", {"row_starts": zeros(2), "compress_ratio": 1}),
        ("pre_idx is for decode", {"row_starts": zeros(2), "pre_idx": zeros(2, 4)}),
        ("page_table is for decode", {"row_starts": zeros(2), "page_table": zeros(2, 8)}),
        ("page_size requires", {"page_size": 1}),
        ("page_size is 3", {"page_table": zeros(2, 8), "page_size": 3}),
        ("page_table must be a 2-D", {"page_table": zeros(8)}),
        ("page_table has 3 rows", {"page_table": zeros(3, 8)}),
        ("page_table has 7 pages", {"page_table": zeros(2, 7)}),
        ("out_indices has shape", {"out_indices": zeros(4, 2)}),
        ("out_indices must be", {"out_indices": zeros(2, 4).long()}),
        ("out_values must be", {"out_values": zeros(2, 4), "return_values": True}),
    ],
)
def test_varlen_refusals(message, arguments):
    usual = {"logits": torch.zeros(2, 8), "seq_lens": zeros(2), "top_k": 4}
    with pytest.raises(ValueError, match=message):
        flashinfer.top_k_varlen(**{**usual, **arguments})


def test_varlen_releases_no_dependent_early():
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda: flashinfer.top_k_varlen(torch.zeros(2, 8), zeros(2), 4)[0])().graph
    (call,) = [node for node in graph.nodes if node.target is torch.ops.topkgen.topk_out.default]
    assert call.args[_native.SELECT.names.index("release_early")] is False


def test_they_compile(b):
    def step(scores):
        slots, _ = flashinfer.top_k_varlen(
            scores, b.lengths[:3], K, next_n=2, page_table=b.table[:3], page_size=64
        )
        return slots, *flashinfer.top_k(scores, K, sorted=True, tie_break=2)

    scores = b.scores.clone().requires_grad_()
    got, want = torch.compile(step, fullgraph=True, backend="aot_eager")(scores), step(scores)
    assert_same(got, want)
    assert_same(*(torch.autograd.grad(each[1].sum(), scores) for each in (got, want)))
