"""topkgen.compat against the kernels that it replaces, on tie-free scores. Needs a GPU."""

import importlib

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SGLANG = "sglang.kernels.ops.attention"
WIDTH, PAGE_SIZE, POOL_SIZE = 65536, 64, 4
LENGTHS = [0, 1, 511, 512, 513, 2048, 2049, 9001, 33000, 60000]
ROWS = len(LENGTHS)
either_k = pytest.mark.parametrize("k", [512, 2048])


def ints(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


class Inputs:
    """The same each time it is made, since some peers write to the scores."""

    def __init__(self):
        torch.manual_seed(0)
        # Evenly spaced, so that no peer's histogram bin overflows.
        self.scores = torch.rand(ROWS, WIDTH, device="cuda").argsort().float() / WIDTH * 8 - 4
        self.lengths = ints(LENGTHS)
        self.starts = ints([37 * row for row in range(ROWS)])
        self.offsets = ints([1000 * row + 5 for row in range(ROWS)])
        self.batches = ints([3 * row % ROWS for row in range(ROWS)])
        self.token_lens = self.lengths * POOL_SIZE + self.batches % POOL_SIZE

    def table(self, columns):
        return torch.randperm(ROWS * columns, device="cuda").int().view(ROWS, columns)

    def out(self, columns):
        return torch.full((ROWS, columns), -7, dtype=torch.int32, device="cuda")


def assert_same(peer_module, call, drop_in=None):
    """Peers return each row in any order. `call` returns one tensor or a tuple of them."""
    peer = pytest.importorskip(peer_module)
    compat = importlib.import_module(f"topkgen.compat.{drop_in or peer_module.split('.')[0]}")
    results = [call(module, Inputs()) for module in (compat, peer)]
    ours, theirs = (each if isinstance(each, tuple) else (each,) for each in results)
    for own, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(own.sort().values, other.sort().values, rtol=0, atol=0)


@either_k
@pytest.mark.parametrize("paged", [True, False])
def test_cuda_sglang_paged_v2(k, paged):
    def call(module, x):
        out, raw = x.out(k), x.out(k) if paged else None
        table = x.table(WIDTH // PAGE_SIZE) if paged else None
        plan = module.plan_topk_v2(x.lengths)
        module.topk_transform_paged_v2(x.scores, x.lengths, table, out, PAGE_SIZE, plan, raw)
        return (out, raw) if paged else out

    assert_same(f"{SGLANG}.dsv4.topk", call)


@either_k
def test_cuda_sglang_ragged_v2(k):
    def call(module, x):
        out = x.out(k)
        module.topk_transform_ragged_v2(
            x.scores, x.lengths, out_offsets=x.offsets, out_indices=out, row_starts=x.starts
        )
        return out

    assert_same(f"{SGLANG}.dsv4.topk", call)


@either_k
def test_cuda_sglang_packed_v2(k):
    def call(module, x):
        out, table = x.out(k), x.table(WIDTH // PAGE_SIZE)
        module.topk_transform_packed_v2(
            x.scores, x.lengths, table, out, PAGE_SIZE, row_starts=x.starts, row_to_batch=x.batches
        )
        return out

    assert_same(f"{SGLANG}.dsv4.topk", call)


@pytest.mark.parametrize("ragged", [False, True])
def test_cuda_sglang_kpool_v2(ragged):
    def call(module, x):
        out = x.out(512 * POOL_SIZE + POOL_SIZE - 1)
        first = (x.scores, x.lengths, out, POOL_SIZE)
        options = {
            "token_seq_lens": x.token_lens,
            "page_table": x.table(WIDTH * POOL_SIZE // PAGE_SIZE),
            "page_size": PAGE_SIZE,
        }
        if ragged:
            module.topk_transform_kpool_ragged_v2(
                *first, row_starts=x.starts, page_table_row_index=x.batches, **options
            )
        else:
            module.topk_transform_kpool_v2(*first, module.plan_topk_v2(x.lengths), **options)
        # Where the tail and the padding lie matters too.
        return out, (out == -1) * torch.arange(1, out.shape[1] + 1, device="cuda")

    assert_same(f"{SGLANG}.dsv4.topk", call)


@pytest.mark.parametrize("translation", ["none", "offset", "table"])
def test_cuda_sglang_kpool_fused(translation):
    def call(module, x):
        return module.fast_kpool_topk_transform_fused(
            x.scores,
            x.lengths,
            POOL_SIZE,
            512 * POOL_SIZE,
            page_table=x.table(WIDTH * POOL_SIZE) if translation == "table" else None,
            topk_indices_offset=x.offsets if translation == "offset" else None,
            row_starts=x.starts,
            seq_lens=x.token_lens,
            page_table_row_index=x.batches if translation == "table" else None,
        )

    assert_same(f"{SGLANG}.dsa.kpool_topk_transform", call)


@either_k
def test_cuda_sglang_fast_topk(k):
    assert_same(
        f"{SGLANG}.fast_topk", lambda module, x: module.fast_topk(x.scores, x.lengths, k, x.starts)
    )


@pytest.mark.parametrize("page_bits", [None, 6])
def test_cuda_sglang_candidates(page_bits):
    def call(module, x):
        out = x.out(2 * 2048).view(ROWS, 2048, 2)
        if page_bits is None:
            module.topk_transform_candidates_v2(
                x.scores, x.lengths, out_candidates=out, dcp_size=4, dcp_rank=3, row_starts=x.starts
            )
        else:
            module.topk_transform_paged_candidates_v2(
                x.scores, x.lengths, out_candidates=out, world=4, rank=3, page_bits=page_bits
            )
        return out.view(torch.int64)[..., 0]

    assert_same(f"{SGLANG}.dsv4.topk", call)


@pytest.mark.parametrize("kind", ["decode", "prefill", "ragged"])
def test_cuda_sgl_kernel_fused(kind):
    def call(module, x):
        if kind == "ragged":
            return module.fast_topk_transform_ragged_fused(
                x.scores, x.lengths, x.offsets, 2048, x.starts
            )
        ends, starts = (range(ROWS + 1), None) if kind == "decode" else ([0, 3, 3, ROWS], x.starts)
        table = x.table(WIDTH)[: len(ends) - 1]
        return module.fast_topk_transform_fused(
            x.scores, x.lengths, table, ints(ends), 2048, starts
        )

    assert_same("sgl_kernel", call, "sglang")


def test_cuda_sglang_minimax():
    def call(module, x):
        scores = x.scores[:, :1024].reshape(2, ROWS, 512)
        return module.minimax_decode_topk(scores, x.lengths, 128, 16)

    assert_same(f"{SGLANG}.minimax_decode_topk", call)


def test_cuda_deep_select():
    def call(module, x):
        values, indices = module.topk(
            x.scores, 512, end=x.lengths, output_idx_offset=x.offsets, return_value=True
        )
        table = x.table(WIDTH // PAGE_SIZE)
        paging = {"page_table": table, "page_size": PAGE_SIZE}
        return values, indices, module.topk_page_transform(x.scores, 512, end=x.lengths, **paging)

    assert_same(f"{SGLANG}.deep_select", call, "deep_select")


@pytest.mark.parametrize("kind", ["dense", "clean", "compressed", "paged"])
def test_cuda_deep_gemm(kind):
    def call(module, x):
        q = torch.randn(ROWS, 64, 128, device="cuda").to(torch.float8_e4m3fn)
        keys = torch.randn(WIDTH, 128, device="cuda").to(torch.float8_e4m3fn)
        scales, weights = x.scores[0].abs(), x.scores[:, :64].contiguous()
        columns = torch.arange(WIDTH, device="cuda")
        is_live = columns < x.lengths[:, None]
        if kind == "paged":
            pages = (keys.view(torch.uint8).view(-1, 8192), scales.view(torch.uint8).view(-1, 256))
            lengths, table = x.lengths.view(-1, 2), x.table(1024)[::2] % 1024
            sms = torch.cuda.get_device_properties(0).multi_processor_count
            logits = module.fp8_paged_mqa_logits(
                *(q.view(-1, 2, 64, 128), torch.cat(pages, 1).view(-1, 64, 1, 132), weights),
                *(lengths, table, module.get_paged_mqa_logits_metadata(lengths, 64, sms), WIDTH),
            )
        else:
            window = (x.starts, x.starts + x.lengths)
            most = WIDTH if kind == "compressed" else 0
            logits = module.fp8_mqa_logits(
                q, (keys, scales), weights, *window, kind == "clean", most
            )
            if kind != "compressed":
                is_live = (columns >= window[0][:, None]) & (columns < window[1][:, None])
        return logits.where(is_live | (kind == "clean"), 0)[..., None]  # no order to undo

    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    assert_same("deep_gemm", call)


@either_k
def test_cuda_flashinfer_top_k(k):
    def call(module, x):
        values, indices = module.top_k(x.scores, k, sorted=True)
        # Sorting a row of these keeps the order that was asked for.
        return values, indices + torch.arange(k, device="cuda") * WIDTH

    assert_same("flashinfer", call)


@either_k
@pytest.mark.parametrize("page_size", [1, PAGE_SIZE])
def test_cuda_flashinfer_page_table_transform(k, page_size):
    def call(module, x):
        raw = x.out(k)
        out = module.top_k_page_table_transform(
            x.scores,
            x.table(WIDTH // page_size + ROWS),
            x.lengths,
            k,
            row_to_batch=x.batches,
            row_starts=x.starts,
            page_table_row_starts=None if page_size == 1 else x.batches,
            page_size=page_size,
            out_raw_indices=raw,
        )
        return out, raw

    assert_same("flashinfer", call)


@either_k
def test_cuda_flashinfer_ragged_transform(k):
    def call(module, x):
        return module.top_k_ragged_transform(x.scores, x.offsets, x.lengths, k, row_starts=x.starts)

    assert_same("flashinfer", call)
