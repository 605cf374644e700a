"""Every entry point under each of PyTorch's tracers and transforms: right, or refused."""

import numpy as np
import pytest
import topkgen
from index_oracle import exact_operands

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore:`torch.jit.trace:DeprecationWarning"
)

from topkgen.compat import flashinfer, sglang, vllm  # noqa: E402
from topkgen.compat.torch import topk as drop_in  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

Q, KEYS, _, SCALES = map(torch.from_numpy, exact_operands(np.random.default_rng(0), 3, 9, 20))
LENGTHS = torch.tensor([9, 5, 7], dtype=torch.int32)
SEEN, UNSEEN = torch.randn(2, 3, 9, generator=torch.Generator().manual_seed(0))


def as_sglang(scores):
    out = torch.zeros(3, 2, dtype=torch.int32)
    sglang.topk_transform_paged_v2(scores, LENGTHS, None, out, 1, sglang.plan_topk_v2(LENGTHS))
    return out + 1


def as_vllm(scores):
    out = torch.zeros(3, 2, dtype=torch.int32)
    vllm.top_k_per_row_decode(scores, 1, LENGTHS, out, scores.shape[0], scores.stride(0), 1, 2)
    return out


LAYERS = {
    "topk": lambda x: topkgen.topk(x, 2),
    "topk of a view": lambda x: topkgen.topk(x[1:], 2, order="score"),
    "plan": lambda x: topkgen.plan((x[:, 0] * 99).int()),
    "index_scores": lambda x: topkgen.index_scores(Q, KEYS, x, key_scales=SCALES),
    "index_topk": lambda x: topkgen.index_topk(Q, KEYS, x, 2, key_scales=SCALES),
    "sglang": as_sglang,
    "vllm": as_vllm,
    "flashinfer": lambda x: flashinfer.top_k(x, 2)[1],
    "torch": lambda x: drop_in(x, 2).values,
}


def exported(layer):
    module = type("Layer", (torch.nn.Module,), {"forward": lambda _, x: layer(x)})()
    return torch.export.export(module, (SEEN,), strict=False).module()


def beside_a_gradient(layer):
    return lambda x: torch.func.grad(lambda x: (x.sum(), layer(x)), has_aux=True)(x)[1]


TRACERS = {
    "jit.trace": lambda layer: torch.jit.trace(layer, SEEN, check_trace=False),
    "pre_dispatch": lambda layer: make_fx(layer, pre_dispatch=True)(SEEN),
    "export": exported,
    "func.grad": beside_a_gradient,
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_call_follows_new_inputs(tracer, name):
    layer = LAYERS[name]
    traced = TRACERS[tracer](layer)
    if name == "plan" and tracer != "func.grad":  # all zeros on the CPU, as new memory may be
        assert "plan_out" in str(traced.graph)
    for _ in range(3):  # TorchScript optimises a graph after its first runs
        assert torch.equal(traced(UNSEEN), layer(UNSEEN))


@pytest.mark.parametrize("name", LAYERS)
def test_vmap_and_functionalize_are_refused_by_all_but_the_drop_in(name):
    layer = LAYERS[name]
    transforms = {
        r"torch\.vmap: pass the whole batch": lambda: torch.vmap(layer)(UNSEEN[None])[0],
        "topkgen::.* functionalizing": lambda: torch.func.functionalize(layer)(UNSEEN),
    }
    for message, transformed in transforms.items():
        if name == "torch":
            assert torch.equal(transformed(), layer(UNSEEN))
        else:
            with pytest.raises(RuntimeError, match=message):
                transformed()


def test_a_torchscript_trace_follows_the_shape_of_the_scores():
    layer = LAYERS["topk"]
    traced = torch.jit.trace(layer, SEEN, check_trace=False)
    for scores in (UNSEEN[:2, :4], UNSEEN.repeat(2, 2)):
        assert torch.equal(traced(scores), layer(scores))


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_the_traced_drop_in_keeps_its_gradient(pre_dispatch):
    traced = make_fx(LAYERS["torch"], pre_dispatch=pre_dispatch)(SEEN.clone().requires_grad_())
    scores = UNSEEN.clone().requires_grad_()
    (got,) = torch.autograd.grad(traced(scores).sum(), scores)
    assert torch.equal(got, *torch.autograd.grad(scores.topk(2).values.sum(), scores))


def test_func_grad_flows_through_gathered_scores():
    gradient = torch.func.grad(lambda x: x.gather(1, topkgen.topk(x, 2).long()).sum())(UNSEEN)
    assert torch.equal(gradient, torch.func.grad(lambda x: x.topk(2).values.sum())(UNSEEN))


@pytest.mark.parametrize("name", ["k", "keep_first"])
@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, make_fx, lambda f: torch.compile(f, backend="eager")],
    ids=["eager", "make_fx", "compile"],
)
def test_a_tensor_in_place_of_a_number_is_named(wrap, name):
    def layer(scores, number):
        return topkgen.topk(scores, **{"k": 2, name: number})

    with pytest.raises(TypeError, match=f"^{name} must be an integer"):
        wrap(layer)(SEEN, torch.tensor(2))


def test_a_compiled_call_takes_the_negative_bit_and_numpys_integers():
    negated = torch._neg_view(UNSEEN)
    compiled = torch.compile(LAYERS["topk"], backend="aot_eager", fullgraph=True)
    assert torch.equal(compiled(negated), topkgen.topk(-UNSEEN, 2))
    compiled = torch.compile(lambda x, k: topkgen.topk(x, k), backend="aot_eager")
    for k in np.array([2, 3]):
        assert torch.equal(compiled(UNSEEN, k), topkgen.topk(UNSEEN, int(k)))


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_compiling_does_not_walk_the_list_of_modules(layer):
    """Compiling also imports, and PyTorch 2.11 fails if the list grows while it is walked."""
    guards = torch._dynamo.explain(layer)(SEEN).out_guards
    assert guards and not [guard.name for guard in guards if "sys.modules" in guard.name]
