"""Streams, graphs and devices on a real GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import topkgen
import tvm_ffi
from oracle import by_stable_sort, check_call, expect

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

# The first shape is a serving batch, and the second wants a workspace.
SHAPES = [(64, 1 << 18), (1, 1 << 22)]
BUSY_CYCLES = 50_000_000


@pytest.mark.parametrize(("rows", "width"), SHAPES)
def test_a_graph_captured_at_the_first_call_follows_new_lengths(rows, width):
    torch.manual_seed(0)
    scores = torch.zeros(rows, width, device="cuda")
    lengths = torch.ones(rows, dtype=torch.int32, device="cuda")
    topkgen.configure()  # the capture has to open the device
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        plain = topkgen.topk(scores, 2048, lengths=lengths)
        planned = topkgen.topk(scores, 2048, lengths=lengths, plan=topkgen.plan(lengths))
    for longest in (width, 5000, width):
        scores.normal_()
        lengths.random_(0, longest)
        graph.replay()
        want = by_stable_sort(scores, 2048, lengths)
        assert torch.equal(plain, want)
        assert torch.equal(planned, want)
        assert torch.equal(topkgen.topk(scores, 2048, lengths=lengths), want)


def test_copies_are_captured_and_follow_their_sources():
    torch.manual_seed(0)
    columns = torch.zeros(9000, 16, device="cuda")
    buffer = torch.zeros(9, 3, dtype=torch.int64, device="cuda")
    offsets, out = torch.arange(16, device="cuda") << 33, buffer.new_zeros(16, 100)
    options = {"order": "score", "nan": "high", "keep_last": 2}
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        topkgen.topk(columns.T, 100, lengths=buffer[:8, :2], offsets=offsets, out=out, **options)
    for _ in range(2):
        columns.normal_()
        buffer.random_(0, 9000)
        graph.replay()
        arrays = {"lengths": buffer[:8, :2].cpu().numpy().ravel(), "offsets": offsets.cpu().numpy()}
        want = expect(columns.T.cpu().numpy(), 100, np.int64, **arrays, **options)
        np.testing.assert_array_equal(out.cpu(), want.out)


def test_copies_do_not_wait():
    columns, table = torch.randn(900, 4, device="cuda"), torch.ones(4, 15, device="cuda").long()
    lengths = table[:, 0]
    topkgen.topk(columns, 2)
    torch.cuda.set_sync_debug_mode("error")
    try:
        out = topkgen.topk(columns.T, 2, lengths=lengths, page_table=table, page_size=64)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert out.tolist() == [[64, -1]] * 4


@pytest.mark.parametrize(("rows", "width"), SHAPES)
def test_the_torch_drop_in_is_captured(rows, width):
    from topkgen.compat.torch import topk

    scores = torch.zeros(rows, width, device="cuda")
    topkgen.configure()  # the capture has to open the device
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values, indices = topk(scores, 20)
    scores.normal_()
    graph.replay()
    want = scores.sort(descending=True, stable=True)
    assert torch.equal(values, want.values[:, :20])
    assert torch.equal(indices, want.indices[:, :20])


@pytest.mark.parametrize(("rows", "width"), SHAPES)
def test_runs_on_the_current_stream(rows, width):
    fresh = torch.randn(rows, width, device="cuda")
    scores = torch.zeros_like(fresh)
    with torch.cuda.stream(torch.cuda.Stream()):
        topkgen.topk(scores, 512)  # loading and allocating may wait, which would hide a fault
        torch.cuda.synchronize()
        torch.cuda._sleep(BUSY_CYCLES)  # a launch on any other stream would see the zeros
        scores.copy_(fresh)
        out = topkgen.topk(scores, 512)
    torch.cuda.synchronize()
    assert torch.equal(out, by_stable_sort(fresh, 512))


def test_the_negative_bit_is_resolved_on_the_current_stream():
    fresh = torch.randn(4, 9000, device="cuda")
    scores = torch.zeros_like(fresh)
    with torch.cuda.stream(torch.cuda.Stream()):
        topkgen.topk(torch._neg_view(scores), 512)
        torch.cuda.synchronize()
        torch.cuda._sleep(BUSY_CYCLES)
        scores.copy_(fresh)
        out = topkgen.topk(torch._neg_view(scores), 512)
    torch.cuda.synchronize()
    assert torch.equal(out, by_stable_sort(-fresh, 512))


def test_another_librarys_out_needs_its_stream_named():
    scores, stream = torch.randn(4, 9000, device="cuda"), torch.cuda.Stream()
    out = scores.new_zeros((4, 512), dtype=torch.int32)
    foreign = tvm_ffi.from_dlpack(out)
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match=r"^out is a .* its stream is unknown"):
        topkgen.topk(scores, 512, out=foreign)
    with tvm_ffi.use_raw_stream(foreign.device, stream.cuda_stream):
        with pytest.raises(ValueError, match=r"^out is a .* but scores is on stream 0x0"):
            topkgen.topk(scores, 512, out=foreign)
        with torch.cuda.stream(stream):
            topkgen.topk(scores, 512, out=foreign)
    stream.synchronize()
    assert torch.equal(out, by_stable_sort(scores, 512))


def test_runs_on_every_device_from_a_thread_that_has_no_context():
    for index in range(torch.cuda.device_count()):
        scores = torch.randn(4, 9000, device=f"cuda:{index}")
        out = scores.new_zeros((4, 512), dtype=torch.int32)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(topkgen.topk, scores, 512, out=out).result()
        assert torch.equal(out, by_stable_sort(scores, 512))


def test_a_wrong_device_is_named():
    with pytest.raises(ValueError, match="lengths is on the CPU, but scores is on cuda:0"):
        topkgen.topk(torch.ones(1, 9, device="cuda:0"), 2, lengths=torch.ones(1, dtype=torch.int32))


def test_cupy_covers_the_contract():
    cupy = pytest.importorskip("cupy")
    for seed in range(20):
        check_call(seed, cupy.asarray, cupy.asnumpy)


def test_cupy_copies_what_cannot_be_read_in_place():
    cupy = pytest.importorskip("cupy")
    columns = np.random.default_rng(0).standard_normal((900, 4), np.float32)
    buffer = np.array([[5, 2**40], [2**32 + 3, -1], [-(2**32) + 9, 7], [700, 2**33]])
    scores, held, out = cupy.asarray(columns).T, cupy.asarray(buffer), cupy.empty((4, 8), "int64")
    topkgen.topk(scores, 8, lengths=held[:, 0], offsets=held[:, 1], out=out)
    want = expect(columns.T, 8, np.int64, lengths=buffer[:, 0], offsets=buffer[:, 1])
    np.testing.assert_array_equal(out.get(), want.out)


def test_cupy_is_captured_on_its_current_stream():
    cupy = pytest.importorskip("cupy")
    fresh = np.random.default_rng(0).standard_normal((1, 1 << 20), np.float32)
    scores = cupy.asarray(np.zeros_like(fresh))
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        out = topkgen.topk(scores, 512)
        stream.synchronize()
        stream.begin_capture()
        topkgen.topk(scores, 512, out=out)
        graph = stream.end_capture()
        scores.set(fresh)
        graph.launch(stream)
        stream.synchronize()
    np.testing.assert_array_equal(out.get(), expect(fresh, 512).out)
