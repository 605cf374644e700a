"""The indexer on PyTorch's CPU tensors. test_index_cuda.py has the GPU's."""

import numpy as np
import pytest
import topkgen
from index_oracle import (
    assert_same_bits,
    check_compiled,
    check_index_call,
    exact_operands,
    expect_scores,
    from_tensor,
    tensor_on,
)
from numpy.testing import assert_array_equal
from oracle import expect

torch = pytest.importorskip("torch")


def batch(seed=0):
    """q, keys, weights and scales as tensors, and their scores."""
    q, keys, weights, scales = arrays = exact_operands(np.random.default_rng(seed), 4, 8, 100)
    return *map(tensor_on("cpu"), arrays), expect_scores(q, keys, weights, key_scales=scales)


def test_the_whole_contract():
    for seed in range(30):
        check_index_call(seed, tensor_on("cpu"), from_tensor)


def test_compiles_to_one_graph_for_any_batch():
    check_compiled("cpu", "aot_eager")


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_tracing_records_the_calls(mode):
    from torch.fx.experimental.proxy_tensor import make_fx

    def layer(q, keys, weights, scales):
        return (
            topkgen.index_scores(q, keys, weights, key_scales=scales),
            topkgen.index_topk(q, keys, weights, 8, key_scales=scales),
        )

    traced = make_fx(layer, tracing_mode=mode)(*batch()[:-1])
    *inputs, want = batch(seed=1)
    scores, best = traced(*inputs)
    assert_same_bits(scores.numpy(), want)
    assert_array_equal(best, expect(want, 8).out)


def test_opcheck():
    q, keys, weights, scales, _ = batch()
    inputs = (q.view(torch.uint8), keys.view(torch.uint8), weights, scales, None)
    window = (torch.tensor([0, 5, 50, 100], dtype=torch.int32), None, None, None, None, 1)
    ops = torch.ops.topkgen
    torch.library.opcheck(
        ops.index_scores_out.default, (*inputs, None, torch.ones(4, 100), *window)
    )
    outs = (*(torch.ones(4, 8, dtype=torch.int32) for _ in range(2)), torch.ones(4, 8))
    options = (*[None] * 7, "packed", "low", "equal", None, *outs)
    torch.library.opcheck(
        ops.index_topk_out.default, (*inputs, 8, torch.ones(256), *window, *options)
    )


def test_inputs_may_need_gradients_or_be_slices_or_numpy():
    q, keys, weights, scales, want = batch()
    weights, scales = torch.nn.Parameter(weights), scales.requires_grad_()[3:]
    assert scales.data_ptr() % 16 != 0
    for given in (keys[3:], np.broadcast_to(keys[3:].view(torch.uint8).numpy(), (97, 128))):
        scores = topkgen.index_scores(q, given, weights, key_scales=scales)
        assert_same_bits(scores.numpy(), want[:, 3:])


@pytest.mark.parametrize("name", ["float8_e5m2", "float8_e4m3fnuz", "bfloat16"])
def test_another_format_is_named(name):
    q, keys, weights, scales, _ = batch()
    with pytest.raises(TypeError, match=f"^q is {name}, but must be float8_e4m3fn"):
        topkgen.index_topk(q.to(getattr(torch, name)), keys, weights, 8, key_scales=scales)
    with pytest.raises(TypeError, match=f"^keys is {name}, but must be float8_e4m3fn"):
        topkgen.index_scores(q, keys.to(getattr(torch, name)), weights, key_scales=scales)


def test_a_tensor_without_dense_memory_is_named():
    q, keys, weights, scales, _ = batch()
    with pytest.raises(TypeError, match="key_scales must be a dense tensor"):
        topkgen.index_scores(q, keys, weights, key_scales=scales.to("meta"))
