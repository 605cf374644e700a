"""Streams, graphs and devices on a real GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import topkgen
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
