"""The drop-in for torch.topk, against PyTorch itself."""

import itertools
import re
import warnings

import numpy as np
import pytest

torch = pytest.importorskip("torch")
from topkgen.compat.torch import topk  # noqa: E402

DTYPES = [torch.float32, torch.bfloat16, torch.float16]
reference = torch.topk


@pytest.fixture
def alone(monkeypatch):
    """Fails a call that the drop-in hands to PyTorch."""
    monkeypatch.setattr(torch, "topk", None)


def assert_same(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)


def check(input, k, dim=-1, largest=True, sorted=True):
    """PyTorch leaves ties open, so the indices are those of its stable sort, on the CPU."""
    got, want = topk(input, k, dim, largest, sorted), reference(input, k, dim, largest)
    assert type(got) is torch.return_types.topk
    for ours, theirs in zip(got, want, strict=True):
        for name in ("shape", "dtype", "device", "requires_grad"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.stride() == theirs.stride()
    if input.dim() == 0 or got.values.numel() == 0:
        assert_same(tuple(got), tuple(want))
        return
    best = input.cpu().argsort(dim=dim, descending=largest, stable=True).narrow(dim, 0, k)
    assert_same(got.indices.cpu(), best if sorted else best.sort(dim).values)
    assert_same(got.values, input.gather(dim, got.indices))
    if sorted:  # on CUDA, PyTorch selects a negative NaN as the largest but then sorts it last
        assert_same(got.values.cpu(), reference(input.cpu(), k, dim, largest).values)


def awkward(shape, device, dtype=torch.float32):
    levels = torch.tensor([-torch.inf, -1, -0.0, 0.0, 2, torch.inf, torch.nan, -torch.nan])
    special = levels[torch.randint(len(levels), shape)]
    return torch.where(torch.rand(shape) < 0.5, special, torch.randn(shape)).to(device, dtype)


def distinct(*shape, device="cpu"):
    return torch.randperm(int(np.prod(shape))).view(shape).to(device, torch.float32)


@pytest.fixture(scope="module")
def op_info():
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return next(op for op in op_db if op.name == "topk" and not op.variant_test_name)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pytorchs_own_samples(op_info, device, dtype):
    samples = list(op_info.reference_inputs(device, dtype, requires_grad=True))
    assert len(samples) >= 14
    for sample in samples + [sample.noncontiguous() for sample in samples]:
        check(sample.input, *sample.args, **sample.kwargs)
        check(sample.input.detach(), *sample.args, **sample.kwargs)
        if dtype == torch.float32:  # which has no ties
            results = [f(sample.input, *sample.args, **sample.kwargs) for f in (topk, reference)]
            weights = torch.randn_like(results[0].values)
            assert_same(*(torch.autograd.grad(r.values, sample.input, weights) for r in results))
    for bad in op_info.error_inputs(device) if op_info.error_inputs_func else ():
        with pytest.raises(bad.error_type, match=bad.error_regex):
            topk(bad.sample_input.input, *bad.sample_input.args, **bad.sample_input.kwargs)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dimension_and_order(device, dtype, alone):
    cube = awkward((5, 37, 300), device, dtype)
    for input in (
        cube,
        cube[0],
        cube[0, 0],
        cube.permute(2, 0, 1),
        cube[:1, :, ::2],
        cube[..., :1],
    ):
        for dim in range(-input.dim(), input.dim()):
            width = input.shape[dim]
            ks = {1, (width + 2) // 3, width}
            for k, largest, sorted in itertools.product(ks, (True, False), (True, False)):
                check(input, k, dim, largest, sorted)


@pytest.mark.parametrize("k", [4097, 16384, 16385, 50000])
def test_a_large_k(device, k, alone):
    input = awkward((2, 50000), device)
    for largest, sorted in ((True, True), (False, True), (True, False)):
        check(input, k, -1, largest, sorted)


def test_the_sort_that_follows_a_very_large_k(device):
    from topkgen.compat.torch import _best_first

    values = awkward((2, 5000), device)
    for largest in (True, False):
        _, indices = _best_first(values, torch.arange(5000, device=device).expand(2, -1), largest)
        assert_same(indices, topk(values, 5000, largest=largest).indices)


def test_parameters_expanded_rows_and_numpy_integers(device, alone):
    input = awkward((4, 99), device)
    check(torch.nn.Parameter(input), 7)
    check(input[0].expand(3, -1), 7)
    check(input, np.int64(3), np.int32(0))
    with torch.inference_mode():
        check(input, 7)
        assert topk(input, 7).values.is_inference()


def test_nothing_to_select(device):
    for shape, k, dim in (((), 1, 0), ((), 0, -1), ((3, 5), 0, 1), ((0, 5), 2, 1), ((3, 0), 0, 1)):
        check(torch.ones(shape, device=device), k, dim)
    check(torch.ones(2, 0, 5, device=device), 3)


def test_results_are_ordinary_tensors(device):
    for result in topk(distinct(3, 9, device=device), 2):
        assert result._base is None
        assert result.resize_(1000).numel() == 1000


@pytest.mark.parametrize(
    "arguments",
    [(6,), (-1,), (4, 0), (1, 2), (1, -3), (2.0,), (True,), (1, None), (1, 1, 1)],
    ids=str,
)
def test_bad_arguments_get_pytorchs_errors(device, arguments):
    input = distinct(3, 5, device=device)
    with pytest.raises((RuntimeError, IndexError, TypeError)) as theirs:
        reference(input, *arguments)
    with pytest.raises(theirs.type, match=re.escape(str(theirs.value)[:30])):
        topk(input, *arguments)


def test_the_rest_goes_to_pytorch(device):
    class Subclass(torch.Tensor):
        pass

    input = distinct(3, 9, device=device)
    negated = torch.complex(input, input).conj().imag
    for other in (input.double(), input.int(), input.as_subclass(Subclass), negated):
        assert_same(tuple(topk(other, 4)), tuple(reference(other, 4)))
    assert type(topk(input.as_subclass(Subclass), 4).values) is Subclass
    assert topk(input.to("meta"), 4).indices.is_meta
    with pytest.raises(NotImplementedError, match="aten::topk"):
        topk(input.to_sparse(), 4)
    wide = torch.zeros(2**24 + 1, dtype=torch.bfloat16, device=device)
    wide[-1] = 1
    assert topk(wide, 1).indices.tolist() == [2**24]


@pytest.mark.parametrize("dim", [0, 1])
def test_out(device, dim, alone):
    input = distinct(6, 9, device=device)
    want = reference(input, 4, dim)
    for make in (
        torch.zeros_like,
        lambda like: like.new_zeros(0),
        lambda like: like.new_zeros(like.shape[::-1]).T,
    ):
        out = [make(like) for like in want]
        versions = [tensor._version for tensor in out]
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            got = topk(input, 4, dim, out=out)
        assert type(got) is type(reference(input, 4, dim, out=[make(like) for like in want]))
        assert all(ours is given for ours, given in zip(got, out, strict=True))
        assert all(tensor._version > old for tensor, old in zip(out, versions, strict=True))
        assert_same(tuple(got), tuple(want))
    with pytest.warns(UserWarning, match="An output with one or more elements was resized"):
        got = topk(input, 4, dim, out=tuple(like.new_zeros(5) for like in want))
    assert_same(tuple(got), tuple(want))


def test_out_may_be_the_input(device, alone):
    input = distinct(6, 9, device=device)
    want = reference(input, 9)
    assert_same(tuple(topk(input, 9, out=(input, torch.zeros_like(want.indices)))), tuple(want))


def test_a_bad_out_gets_pytorchs_errors(device):
    input = distinct(6, 9, device=device)
    values, indices = reference(input, 4)
    for out in ((values.half(), indices), (values, indices.int())):
        with pytest.raises(RuntimeError, match="dtype"):
            topk(input, 4, out=out)
    with pytest.raises(RuntimeError, match="automatic differentiation"):
        topk(input.requires_grad_(), 4, out=(values, indices))


@pytest.mark.parametrize("dim", [0, -1])
def test_gradients_of_the_first_and_second_order(device, dim, alone):
    def gradients(select):
        leaf = distinct_values.clone().requires_grad_()
        scores = leaf * 1
        values, indices = select(scores, 3, dim)
        assert not indices.requires_grad
        scores.zero_()  # the backward needs neither the input nor the values
        (first,) = torch.autograd.grad((values.add_(1) ** 3).sum(), leaf, create_graph=True)
        return first, *torch.autograd.grad((first**2).sum(), leaf)

    distinct_values = distinct(5, 7, device=device)
    assert_same(gradients(topk), gradients(reference))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_transforms_and_tracers():
    from torch.autograd import forward_ad
    from torch.fx.experimental.proxy_tensor import make_fx

    def best(input):
        return topk(input, 3).values

    input, other = distinct(4, 9), distinct(4, 9)
    want = reference(input, 3)
    assert_same(torch.vmap(best)(input), want.values)
    gradient = torch.func.grad(lambda x: best(x).sum())(input)
    assert_same(gradient, torch.zeros_like(input).scatter(1, want.indices, 1))
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(best(forward_ad.make_dual(input, other))).tangent
    assert_same(tangent, other.gather(1, want.indices))
    assert_same(make_fx(best)(other)(input), want.values)
    assert_same(torch.jit.trace(best, other)(input), want.values)


def test_compiles_to_one_graph_for_any_shape(device):
    def layer(select, input, k):
        rows = select(input * 2, k)
        columns = select(input, 2, 0, largest=False)
        columns.values.mul_(3)
        loss = (rows.values**2).sum() + columns[0].sum()
        return loss, rows, columns.indices, select(input.detach(), 3), select(input, 0).values

    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    with torch._dynamo.config.patch(error_on_recompile=device == "cpu"):
        for rows, width, k in ((5, 12, 4), (7, 15, 6)):
            input = distinct(rows, width, device=device).requires_grad_()
            got, want = compiled(topk, input, k), layer(reference, input, k)
            assert type(got[1]) is torch.return_types.topk
            assert_same(got, want)
            assert_same(*(torch.autograd.grad(result[0], input) for result in (got, want)))


def test_compiles_for_sizes_that_depend_on_data(device):
    def layer(select, input):
        chosen = input[input[:, 0] > input[:, 1]]
        return tuple(select(chosen, 3)), tuple(select(chosen[:, 0], 1))

    def backend(graph, _):
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return graph

    targets, input = [], distinct(20, 9, device=device)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        got = torch.compile(layer, fullgraph=True, backend=backend)(topk, input)
    assert_same(got, layer(reference, input))
    assert targets.count("topkgen.topk_out.default") == 1  # of any rows, but a known width


def test_inference_mode_records_no_gradient(device, alone):
    input = distinct(4, 9, device=device).requires_grad_()
    with torch.inference_mode(), torch.enable_grad():
        check(input, 3)


def test_a_compiled_call_is_ours_and_fills_out(device):
    def layer(input, values, indices):
        return topk(input, 3, out=(values, indices)).values + 1

    def backend(graph, _):
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return graph

    targets, input = [], distinct(4, 9, device=device)
    want = reference(input, 3)
    out = [torch.zeros_like(like) for like in want]
    assert_same(torch.compile(layer, fullgraph=True, backend=backend)(input, *out), want.values + 1)
    assert_same(out, list(want))
    assert "topkgen.topk_out.default" in targets
