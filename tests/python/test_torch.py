import numpy as np
import pytest
import topkgen
from oracle import by_stable_sort, check_call, expect, random_call

torch = pytest.importorskip("torch")


def batch(device, rows=8, width=5000, dtype=torch.float32):
    lengths = torch.randint(-2, width + 1, (rows,), dtype=torch.int32)
    lengths[0] = width
    return torch.randn(rows, width).to(device, dtype), lengths.to(device)


def test_the_whole_contract(device):
    for seed in range(40):
        check_call(seed, lambda x: torch.from_numpy(x).to(device), lambda x: x.cpu().numpy())


def test_calls_with_few_options(device):
    for seed in range(300):
        scores, k, options = random_call(seed)
        given = {
            name: torch.from_numpy(x).to(device) if isinstance(x, np.ndarray) else x
            for name, x in options.items()
        }
        out = topkgen.topk(torch.from_numpy(scores).to(device), k, **given)
        np.testing.assert_array_equal(out.cpu(), expect(scores, k, **options).out, f"seed {seed}")


@pytest.mark.parametrize("name", sorted(topkgen.topk.__kwdefaults__))
def test_no_option_is_overlooked_when_it_is_the_only_one(name):
    scores, _ = batch("cpu")
    with pytest.raises((TypeError, ValueError), match=name):
        topkgen.topk(scores, 16, **{name: 1.0})


def test_none_is_no_default_for_release_early():
    with pytest.raises(TypeError, match="release_early must be True or False"):
        topkgen.topk(batch("cpu")[0], 16, release_early=None)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_equals_a_stable_sort(device, dtype):
    for rows, width, k in ((33, 4099, 512), (4, 70001, 2048), (1, 1 << 20, 100)):
        scores, lengths = batch(device, rows, width, dtype)
        out = topkgen.topk(scores, k, lengths=lengths)
        assert (out.dtype, out.device) == (torch.int32, scores.device)
        assert torch.equal(out, by_stable_sort(scores, k, lengths))


def test_scores_may_be_parameters_or_need_gradients(device):
    scores, _ = batch(device)
    want = by_stable_sort(scores, 16)
    assert torch.equal(topkgen.topk(torch.nn.Parameter(scores), 16), want)
    assert torch.equal(topkgen.topk(scores.requires_grad_(), 16), want)


def test_an_empty_page_table_is_still_a_page_table(device):
    scores, lengths = batch(device)
    assert (topkgen.topk(scores, 4, page_table=lengths.new_empty(8, 0), page_size=1) == -1).all()


def test_numpy_arguments_beside_tensors():
    scores, lengths = batch("cpu")
    frozen = np.broadcast_to(lengths.numpy(), 8)
    assert torch.equal(
        topkgen.topk(scores, 16, lengths=frozen), by_stable_sort(scores, 16, lengths)
    )


def test_opcheck(device):
    scores, lengths = batch(device)
    window = (lengths, None, None, None, 1, 1)
    plan = lengths.new_zeros(9, 2)
    torch.library.opcheck(torch.ops.topkgen.plan_out.default, (plan, 16, *window, 5000, "float32"))
    options = (lengths + 1, *[None] * 6, "packed", "low", "equal", plan)
    outs = (lengths.new_zeros(8, 16), lengths.new_zeros(8, 16), scores.new_zeros(8, 16))
    released = (scores, 16, *window, *options, *outs)
    torch.library.opcheck(torch.ops.topkgen.topk_out.default, released)
    added = ("score", False, "high", True, 1, 2, None, lengths.new_zeros(8))
    torch.library.opcheck(torch.ops.topkgen.topk_out.default, (*released, *added))


def test_compiles_to_one_graph_for_any_batch(device):
    def layer(scores, lengths, out):
        plan = topkgen.plan(lengths, k=out.shape[1], width=scores.shape[1], dtype=scores.dtype)
        topkgen.topk(scores[:, 1:], out.shape[1], ties="high", out=out)
        return topkgen.topk(scores, 512, lengths=lengths, plan=plan)

    # Inductor would build C++ for the CPU, which is slow and adds nothing here.
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    with torch._dynamo.config.patch(error_on_recompile=device == "cpu"):
        for rows in (8, 5):
            scores, lengths = batch(device, rows)
            out = lengths.new_zeros(rows, 16)
            assert torch.equal(compiled(scores, lengths, out), by_stable_sort(scores, 512, lengths))
            assert torch.equal(out, by_stable_sort(scores[:, 1:], 16))


def test_every_option_compiles_on_arrays_as_callers_hold_them(device):
    options = {"order": "score", "largest": False, "nan": "high", "drop_masked": True}
    options |= {"keep_first": 1, "keep_last": 2, "page_size": 64, "page_stride": 2**30}

    def layer(columns, buffer, pages):
        rows = columns.shape[1]
        out, counts = buffer.new_empty(rows, 16), pages.new_empty(rows)
        arrays = {"lengths": buffer[:, 1], "page_table": pages.expand(rows, -1)}
        return topkgen.topk(columns.T, 16, out=out, out_counts=counts, **arrays, **options), counts

    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    for rows in (8, 5):
        columns, buffer = torch.randn(500, rows), torch.randint(0, 500, (rows, 3))
        pages = torch.randperm(9, dtype=torch.int32)
        out, counts = compiled(columns.to(device), buffer.to(device), pages.to(device))
        arrays = {"lengths": buffer[:, 1].numpy(), "page_table": pages.expand(rows, -1).numpy()}
        want = expect(columns.T.numpy(), 16, np.int64, **arrays, **options)
        np.testing.assert_array_equal(out.cpu(), want.out)
        np.testing.assert_array_equal(counts.cpu(), want.counts)


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_tracing_records_the_call(mode):
    from torch.fx.experimental.proxy_tensor import make_fx

    def layer(scores, lengths):
        return topkgen.topk(scores, 16, lengths=lengths, plan=topkgen.plan(lengths))

    traced = make_fx(layer, tracing_mode=mode)(*batch("cpu"))
    scores, lengths = batch("cpu")
    assert torch.equal(traced(scores, lengths), by_stable_sort(scores, 16, lengths))


def test_a_tensor_without_dense_memory_is_named():
    scores, lengths = batch("cpu")
    with pytest.raises(TypeError, match="scores must be a dense tensor"):
        topkgen.topk(scores.to("meta"), 5)
    with pytest.raises(TypeError, match="lengths must be a dense tensor"):
        topkgen.topk(scores, 5, lengths=lengths.to_sparse())
