"""The indexer's streams, graphs and memory on a real GPU."""

import numpy as np
import pytest
import topkgen
from index_oracle import (
    SMALL_INTEGERS,
    assert_same_bits,
    check_compiled,
    check_error_bound,
    check_index_call,
    exact_operands,
    expect_scores,
    from_tensor,
    pages_of,
    tensor_on,
)
from numpy.testing import assert_array_equal
from oracle import by_stable_sort, expect

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

put = tensor_on("cuda")
BUSY_CYCLES = 50_000_000


def test_the_whole_contract():
    for seed in range(40):
        check_index_call(seed, put, from_tensor)


def test_cupy_covers_the_contract():
    cupy = pytest.importorskip("cupy")
    for seed in range(10):
        check_index_call(seed, cupy.asarray, cupy.asnumpy)


def test_any_operands_stay_within_the_tensor_cores_rounding():
    check_error_bound(put, from_tensor, 2**-9)


def test_compiles_to_one_graph():
    check_compiled("cuda", "inductor")


def test_a_graph_captured_at_the_first_call_follows_new_lengths_and_tables():
    rng = np.random.default_rng(0)
    q, keys, weights, scales = exact_operands(rng, 8, 64, 64 * 100)
    inputs = q.reshape(4, 2, 64, 128), pages_of(keys, scales).reshape(100, 64, 1, 132), weights
    table, lengths = np.zeros((4, 128), np.int32), np.ones(8, np.int32)
    tensors, paged = [*map(put, inputs)], {"key_table": put(table), "lengths": put(lengths)}
    three_rows = torch.empty(3 * 8192, device="cuda")
    topkgen.configure()  # the capture has to open the device
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = topkgen.index_scores(*tensors, **paged)
        whole = topkgen.index_topk(*tensors, 2048, **paged)
        chunked = topkgen.index_topk(*tensors, 2048, **paged, workspace=three_rows)
    for longest in (8192, 3000, 8192):
        table[:], lengths[:] = rng.integers(0, 100, table.shape), rng.integers(0, longest, 8)
        paged["key_table"].copy_(put(table))
        paged["lengths"].copy_(put(lengths))
        bystander = torch.ones(8, 8192, device="cuda")  # would take a workspace that was let go
        graph.replay()
        want = expect_scores(*inputs, key_table=table, next_n=2, lengths=lengths)
        assert_same_bits(from_tensor(scores), want)
        for best in (whole, chunked):
            assert_array_equal(from_tensor(best), expect(want, 2048, lengths=lengths).out)
        assert (bystander == 1).all()


def test_runs_on_the_current_stream_and_copies_unaligned_scales_there():
    q, keys, weights, scales = exact_operands(np.random.default_rng(0), 4, 32, 5000)
    inputs, fresh = [*map(put, (q, keys, weights))], put(scales)
    late_scales = torch.zeros(5001, device="cuda")[1:]

    def both_calls():
        return (
            topkgen.index_scores(*inputs, key_scales=late_scales),
            topkgen.index_topk(*inputs, 512, key_scales=late_scales),
        )

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        both_calls()  # loading and allocating may wait, which would hide a fault
        torch.cuda.synchronize()
        torch.cuda._sleep(BUSY_CYCLES)  # a launch on any other stream would see the zeros
        late_scales.copy_(fresh)
        scores, best = both_calls()
    torch.cuda.synchronize()
    want = expect_scores(q, keys, weights, key_scales=scales)
    assert_same_bits(from_tensor(scores), want)
    assert_array_equal(from_tensor(best), expect(want, 512).out)


def test_16384_rows_of_a_million_keys_fit_in_512_mib():
    rows, width = 16384, 1 << 20
    torch.manual_seed(0)

    def draw(choices, *shape):
        return choices[torch.randint(len(choices), shape, dtype=torch.int32, device="cuda")]

    integers = torch.from_numpy(SMALL_INTEGERS).to("cuda")
    powers = torch.tensor([-0.5, 0.5, 1, 2], device="cuda")
    q, keys = draw(integers, rows, 64, 128), draw(integers, width, 128)
    weights, scales = draw(powers, rows, 64), draw(powers, width)
    lengths = torch.arange(width - rows + 1, width + 1, dtype=torch.int32, device="cuda")
    out = torch.zeros(rows, 2048, dtype=torch.int32, device="cuda")

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    topkgen.index_topk(q, keys, weights, 2048, key_scales=scales, lengths=lengths, out=out)
    # PyTorch hands over a block whole rather than leave 1 MiB of it.
    assert torch.cuda.max_memory_allocated() - before <= (512 + 1) << 20

    # Even TF32 holds these operands and their dot products exactly.
    key_values = keys.view(torch.float8_e4m3fn).float()
    for row in (0, 127, 128, rows // 2 + 1, rows - 1):
        length = width - rows + 1 + row
        dots = key_values[:length] @ q[row].view(torch.float8_e4m3fn).float().T
        scores = (dots.relu() * weights[row]).sum(1) * scales[:length] + 0.0
        assert torch.equal(out[row], by_stable_sort(scores[None], 2048)[0])


def test_a_wrong_device_is_named():
    q, keys, weights, scales = map(put, exact_operands(np.random.default_rng(0), 1, 1, 9))
    with pytest.raises(ValueError, match="keys is on the CPU, but q is on cuda:0"):
        topkgen.index_scores(q, keys.cpu(), weights, key_scales=scales)
    with pytest.raises(ValueError, match="workspace is on the CPU, but q is on cuda:0"):
        topkgen.index_topk(q, keys, weights, 2, key_scales=scales, workspace=torch.ones(99))
