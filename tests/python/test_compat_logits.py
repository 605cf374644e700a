"""DeepGEMM's drop-ins, and logits whose scoring is put off until their selection."""

from types import SimpleNamespace

import numpy as np
import pytest
import topkgen
from index_oracle import exact_operands, expect_scores, pages_of

torch = pytest.importorskip("torch")

from topkgen.compat import deep_gemm  # noqa: E402
from topkgen.compat._selection import DeferredLogits, select  # noqa: E402

ROWS, WIDTH = 6, 320
STARTS, ENDS = np.int32([0, 0, 7, 100, 300, 9]), np.int32([320, 0, 8, 290, 320, 200])
TABLE = np.int32([[4, 2, 0], [1, 1, 3], [0, 3, 2]])


@pytest.fixture
def x(device):
    def put(array):
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)

    q, keys, weights, scales = exact_operands(np.random.default_rng(0), ROWS, 32, WIDTH)
    cache = pages_of(keys, scales).reshape(-1, 64, 1, 132)
    fp8 = torch.float8_e4m3fn
    return SimpleNamespace(
        put=put,
        q=put(q).view(fp8),
        kv=(put(keys).view(fp8), put(scales)),
        cache=put(cache),
        weights=put(weights),
        dense=lambda **window: put(expect_scores(q, keys, weights, key_scales=scales, **window)),
        paged=lambda **window: put(
            expect_scores(q, cache, weights, key_table=TABLE, next_n=2, **window)
        ),
    )


@pytest.mark.parametrize("clean", [False, True])
def test_dense_logits(x, clean):
    wanted = x.dense(row_starts=STARTS, row_ends=ENDS)
    logits = deep_gemm.fp8_mqa_logits(x.q, x.kv, x.weights, x.put(STARTS), x.put(ENDS), clean)
    is_written = wanted.isfinite() | clean
    assert torch.equal(logits[is_written], wanted[is_written])
    assert logits.stride() == (512, 1)


def test_compressed_logits_start_at_column_zero(x):
    wanted, inputs = x.dense(), (x.q, x.kv, x.weights, x.put(STARTS), x.put(ENDS))
    logits = deep_gemm.fp8_mqa_logits(*inputs, max_seqlen_k=400)
    assert logits.shape == (ROWS, 400)
    for row, (start, end) in enumerate(zip(STARTS, ENDS, strict=True)):
        assert torch.equal(logits[row, : end - start], wanted[row, start:end])
    with pytest.raises(ValueError, match="positive without clean_logits"):
        deep_gemm.fp8_mqa_logits(*inputs, clean_logits=True, max_seqlen_k=400)


@pytest.mark.parametrize("width", [150, 192, 1000])
@pytest.mark.parametrize("lengths", [[[5, 0], [150, 64], [65, 66]], [1, 150, 65]])
def test_paged_logits(x, lengths, width):
    lengths = np.int32(lengths)
    wanted = x.paged(**{"lengths" if lengths.ndim == 2 else "seq_lens": lengths.ravel()})
    schedule = deep_gemm.get_paged_mqa_logits_metadata(x.put(lengths), 64, 132)
    assert (schedule.shape, schedule.dtype) == ((133, 2), torch.int32)
    inputs = (x.cache, x.weights, x.put(lengths), x.put(TABLE), schedule, width)
    logits = deep_gemm.fp8_paged_mqa_logits(x.q.view(3, 2, 32, 128), *inputs, clean_logits=True)
    assert logits.shape == (ROWS, width)
    assert torch.equal(logits[:, :150], wanted[:, :150])
    assert logits[:, 150:].isneginf().all()
    with pytest.raises(ValueError, match="q has 3 dimensions"):
        deep_gemm.fp8_paged_mqa_logits(x.q, *inputs)
    with pytest.raises(ValueError, match="block_kv is 32"):
        deep_gemm.get_paged_mqa_logits_metadata(x.put(lengths), 32, 132)


def deferred(x, scores, **inputs):
    inputs = {"q": x.q, "weights": x.weights} | inputs
    return DeferredLogits(scores.shape, scores.device, scores.clone, inputs)


@pytest.mark.parametrize(
    ("options", "is_fused"),
    [
        ({"lengths": ENDS}, True),
        ({"seq_lens": ENDS[:3] // 2, "next_n": 2}, True),
        ({"seq_lens": ENDS[:2] // 2, "next_n": 3}, False),
        ({"page_table": np.tile(TABLE, (2, 1)), "page_size": 64}, True),
        ({"page_table": TABLE, "page_size": 64, "row_to_batch": ENDS % 3}, False),
    ],
)
def test_a_selection_is_fused_only_where_its_rows_mean_the_same(x, options, is_fused):
    options = {name: x.put(o) if isinstance(o, np.ndarray) else o for name, o in options.items()}
    logits = deferred(x, x.paged(), q=x.q.view(3, 2, 32, 128), keys=x.cache, key_table=x.put(TABLE))
    assert torch.equal(select(logits, 16, **options), topkgen.topk(x.paged(), 16, **options))
    assert logits.is_computed != is_fused


@pytest.mark.parametrize("window", ["lengths", "row_ends", None])
def test_compressed_rows_keep_their_starts(x, window):
    starts, ends = x.put(STARTS), x.put(ENDS)
    lengths = (ends - starts) // (2 if window else 1)
    logits = deferred(
        x, x.dense(), keys=x.kv[0], key_scales=x.kv[1], row_starts=starts, row_ends=ends
    )
    chosen = select(logits, 16, **({window: lengths} if window else {}))
    assert torch.equal(chosen, topkgen.topk(x.dense(), 16, row_starts=starts, lengths=lengths))


@pytest.mark.parametrize(
    "use",
    [
        lambda t: t[:],
        lambda t: t.contiguous(),
        lambda t: torch.cat([t]),
        lambda t: torch.abs(input=t),
    ],
)
def test_any_other_use_gets_the_edited_scores(x, use):
    logits = deferred(x, x.dense(), keys=x.kv[0], key_scales=x.kv[1])
    logits.edits.append(lambda scores: scores[:, -1].add_(1e9))
    logits.options = {"keep_first": 1}
    assert (logits.shape, logits.stride(1), logits.dim()) == ((ROWS, WIDTH), 1, 2)
    assert select(logits, 1).flatten().tolist() == [0] * ROWS
    assert not logits.is_computed
    wanted = x.dense()
    wanted[:, -1] += 1e9
    for _ in range(2):
        assert torch.equal(use(logits), use(wanted))
    assert select(logits, 1).flatten().tolist() == [WIDTH - 1] * ROWS
