"""What an array means beyond its bytes, in every argument: versions, masks, signs and aliases."""

import re
from functools import partial

import numpy as np
import pytest
import topkgen
from entry_points import (
    ARRAY_ARGUMENTS,
    CALLS,
    INPUTS,
    OUTPUTS,
    ROWS,
    K,
    arguments_with,
    assert_same_arrays,
    converted,
)
from numpy.testing import assert_array_equal
from oracle import expect


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["eager", "op", "beside NumPy"])
def run(request, torch):
    """Calls with the array called `name` as given, and the NumPy `arguments` in place."""

    def run(function, arguments, name, array):
        if request.param != "beside NumPy":
            arguments = converted(arguments, torch.from_numpy)
        arguments = arguments | {name: array}
        if request.param == "op":
            op = getattr(torch.ops.topkgen, f"{function.__name__}_out")
            defaults = {"lengths": None, **function.__kwdefaults__}
            op(*((defaults | arguments)[name] for name in CALLS[function].names))
        elif request.param == "beside NumPy" and name == CALLS[function].names[0]:
            function(**converted(arguments, torch.from_numpy))  # a tensor leads only tensors
        else:
            function(**arguments)

    return run


def after_a_plain_call(function, name):
    arguments = arguments_with(function, name)
    function(**arguments)
    return arguments


def test_a_gradient_through_overwritten_indices_is_refused(torch):
    scores, weights = torch.arange(5.0), torch.ones(5, requires_grad=True)
    best = topkgen.topk(scores, 2)
    total = weights.index_select(0, best).sum()
    topkgen.topk(-scores, 2, out=best)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


@pytest.mark.parametrize(("function", "name"), ARRAY_ARGUMENTS)
def test_only_an_output_gets_a_new_version(function, name, run, torch):
    arguments = arguments_with(function, name)
    tensor = torch.from_numpy(arguments[name])
    topkgen.configure()  # the first call then has to be repeated, and the second goes straight
    for _ in range(2):
        version = tensor._version
        run(function, arguments, name, tensor)
        assert (tensor._version > version) == name.startswith(("out", "workspace"))


def test_inference_tensors_have_no_version_and_are_written(torch):
    with torch.inference_mode():
        out = torch.zeros(2, dtype=torch.int32)
        assert topkgen.topk(torch.arange(5.0), 2, out=out).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (topkgen.topk, "out_values"),
        (topkgen.index_scores, "out"),
        (topkgen.index_topk, "out_values"),
        (topkgen.index_topk, "workspace"),
    ],
)
def test_an_output_that_autograd_follows_is_named(function, name, run, torch):
    arguments = arguments_with(function, name)
    followed = torch.from_numpy(arguments[name]).requires_grad_()
    with pytest.raises(ValueError, match=f"^{name} requires grad"):
        run(function, arguments, name, followed)
    assert_same_arrays(arguments, arguments_with(function, name))
    with torch.no_grad():
        run(function, arguments, name, followed)
    assert_same_arrays(arguments, after_a_plain_call(function, name))


@pytest.mark.parametrize(("function", "name"), INPUTS)
def test_the_negative_bit_of_an_input_is_honoured(function, name, run, torch):
    arguments = arguments_with(function, name)
    run(function, arguments, name, torch._neg_view(torch.from_numpy(-arguments[name])))
    assert_same_arrays(arguments, after_a_plain_call(function, name))


@pytest.mark.parametrize(("function", "name"), OUTPUTS)
def test_the_negative_bit_of_an_output_is_named(function, name, run, torch):
    arguments = arguments_with(function, name)
    with pytest.raises(ValueError, match=f"^{name} has PyTorch's negative bit"):
        run(function, arguments, name, torch._neg_view(torch.from_numpy(arguments[name])))
    assert_same_arrays(arguments, arguments_with(function, name))


@pytest.mark.parametrize("others", ["numpy", "torch"])
@pytest.mark.parametrize(("function", "name"), ARRAY_ARGUMENTS)
def test_a_mask_is_named_unless_it_hides_nothing(function, name, others):
    put = pytest.importorskip("torch").from_numpy if others == "torch" else np.asarray
    arguments = arguments_with(function, name)
    masked = np.ma.array(arguments[name], mask=False)
    call = partial(function, **converted(arguments, put) | {name: masked})
    masked.mask.flat[-1] = True
    with pytest.raises(ValueError, match=f"^{name} has masked entries"):
        call()
    masked.mask.flat[-1] = False
    call()
    assert_same_arrays(arguments, after_a_plain_call(function, name))


@pytest.mark.parametrize("others", ["numpy", "torch"])
@pytest.mark.parametrize(("function", "name"), OUTPUTS)
def test_an_immutable_output_is_named(function, name, others):
    put = pytest.importorskip("torch").from_numpy if others == "torch" else np.asarray
    arguments = arguments_with(function, name)
    members = {"__module__": "jaxlib._jax", "__dlpack__": arguments[name].__dlpack__}
    with pytest.raises(TypeError, match=f"^{name} is a JAX array, which is immutable"):
        function(**converted(arguments, put) | {name: type("ArrayImpl", (), members)()})


@pytest.mark.parametrize(
    ("function", "name"), [case for case in ARRAY_ARGUMENTS if case.values[1] != "out"]
)
def test_an_out_that_overlaps_another_array_is_named(function, name):
    arguments = arguments_with(function, name)
    other, out = arguments[name], arguments["out"]
    memory = np.zeros(other.nbytes + out.nbytes, np.uint8)
    arguments[name] = np.ndarray(other.shape, other.dtype, memory)
    arguments[name][...] = other
    arguments["out"] = np.ndarray(out.shape, out.dtype, memory, other.nbytes - 4)
    with pytest.raises(ValueError, match=re.escape(f"out overlaps {name}") + "$"):
        function(**arguments)
    arguments["out"] = np.ndarray(out.shape, out.dtype, memory, other.nbytes)
    function(**arguments)


@pytest.mark.parametrize("rows", [1, ROWS])
def test_columns_of_one_buffer_do_not_overlap(rows, library):
    scores = arguments_with(topkgen.topk, "scores")["scores"][:rows]
    buffer = library.put(np.full((rows, 2 * K + 2), 9, np.int32))
    columns = {"out": buffer[:, :K], "out_indices": buffer[:, K + 1 : -1]}
    topkgen.topk(library.put(scores), K, lengths=buffer[:, K], offsets=buffer[:, -1], **columns)
    best, nines = expect(scores[:, :9], K).out, np.full((rows, 1), 9)
    assert_array_equal(library.get(buffer), np.hstack([best + 9, nines, best, nines]))


@pytest.mark.parametrize("name", ["lengths", "offsets"])
def test_an_input_that_is_copied_is_read_before_out_is_written_over_it(name, library):
    scores = arguments_with(topkgen.topk, "scores")["scores"]
    out = library.put(np.full((ROWS, K), 9))
    topkgen.topk(library.put(scores), K, out=out, **{name: out[:, 0]})
    want = expect(scores, K, np.int64, **{name: np.full(ROWS, 9)})
    assert_array_equal(library.get(out), want.out)
