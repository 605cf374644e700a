"""Both operators on a real GPU that they share: green contexts, neighbours and PDL dependents."""

from functools import partial

import numpy as np
import pytest
import topkgen
from index_oracle import exact_operands, pages_of, tensor_on
from oracle import by_stable_sort

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

from shared_gpu import copy_without_waiting, green_stream, neighbour  # noqa: E402
from topkgen.compat import sglang  # noqa: E402

K, BUSY_CYCLES = 2048, 20_000_000
# A few long rows take the largest clusters, and one very long row takes a workspace.
SHAPES = [(1, 160 << 10), (4, 160 << 10), (8, 128 << 10), (64, 64 << 10), (1, 1 << 22)]


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    monkeypatch.delenv("TOPKGEN_SHARED_GPU", raising=False)
    topkgen.configure()
    yield
    topkgen.configure()


def needs_more_sms_than(sms):
    if torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count <= sms:
        pytest.skip(f"needs a GPU with over {sms} SMs")


def selections(rows, width):
    """Calls that take `out`, each with its right result."""
    torch.manual_seed(0)
    scores = torch.randn(rows, width, device="cuda")
    lengths = torch.randint(width // 2, width, (rows,), dtype=torch.int32, device="cuda")
    plain = partial(topkgen.topk, scores, K, lengths=lengths)
    want = by_stable_sort(scores, K, lengths)
    by_score = scores.gather(1, want.long()).argsort(descending=True, stable=True)

    def planned(out):
        plain(plan=topkgen.plan(lengths, k=K, width=width), out=out)

    def as_sglang(out):
        sglang.topk_transform_paged_v2(scores, lengths, None, out, 1, None)

    in_score_order = partial(plain, order="score"), want.gather(1, by_score)
    return [(plain, want), (planned, want), (as_sglang, want), in_score_order]


def scorings(rows, width):
    """The same for the indexer, with dense and with paged keys."""
    width = min(width, 160 << 10)
    arrays = exact_operands(np.random.default_rng(0), rows, 32, width)
    q, keys, weights, scales = map(tensor_on("cuda"), arrays)
    pages = tensor_on("cuda")(pages_of(arrays[1], arrays[3]))
    table = torch.arange(width // 64, dtype=torch.int32, device="cuda").repeat(rows, 1)
    # Even TF32 holds these operands and their dot products exactly.
    dots = q.view(torch.float8_e4m3fn).float() @ keys.view(torch.float8_e4m3fn).float().T
    scores = (dots.relu() * weights[..., None]).sum(1) * scales + 0.0
    calls = []
    for held, options in ((keys, {"key_scales": scales}), (pages, {"key_table": table})):
        calls.append((partial(topkgen.index_scores, q, held, weights, **options), scores))
        best = by_stable_sort(scores, K)
        calls.append((partial(topkgen.index_topk, q, held, weights, K, **options), best))
    return calls


OPERATORS = pytest.mark.parametrize("operator", [selections, scorings])
CAPTURED = pytest.mark.parametrize("captured", [False, True], ids=["eager", "captured"])


def prepared(operator, shape, stream, captured):
    """A step that makes every call on `stream` and waits, and a check of what it wrote."""
    cases = [(call, want, torch.empty_like(want)) for call, want in operator(*shape)]

    def run():
        for call, _, out in cases:
            call(out=out)

    if captured:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            run()

    def step():
        with torch.cuda.stream(stream):
            graph.replay() if captured else run()
        stream.synchronize()

    def check_and_clear():
        for position, (_, want, out) in enumerate(cases):
            assert torch.equal(out, want), f"call {position}"
            out.fill_(-7)
        torch.cuda.synchronize()

    torch.cuda.synchronize()
    return step, check_and_clear


@OPERATORS
@CAPTURED
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("sms", [8, 24, 64, 112])
def test_a_green_contexts_stream(operator, captured, shape, sms):
    needs_more_sms_than(sms)
    step, check_and_clear = prepared(operator, shape, green_stream(sms), captured)
    for _ in range(2):
        step()
        check_and_clear()


@OPERATORS
def test_one_handle_alternates_between_contexts(operator):
    needs_more_sms_than(24)
    streams = [torch.cuda.Stream(), green_stream(8), green_stream(24)]
    steps = [prepared(operator, SHAPES[1], stream, captured=False) for stream in streams]
    for step, check_and_clear in steps * 2:
        step()
        check_and_clear()


@OPERATORS
@CAPTURED
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("set_by", ["configure", "environment"])
def test_shared_gpu_finishes_beside_a_neighbour(operator, captured, shape, set_by, monkeypatch):
    needs_more_sms_than(100)
    if set_by == "configure":
        topkgen.configure(shared_gpu=True)
    else:
        monkeypatch.setenv("TOPKGEN_SHARED_GPU", "1")
    step, check_and_clear = prepared(operator, shape, torch.cuda.Stream(), captured)
    step()  # loading and allocating wait for every kernel
    check_and_clear()
    for sms in (24, 48, 64):
        with neighbour(sms) as its_stream:
            step()
            assert not its_stream.query(), f"the calls waited for a neighbour on {sms} SMs"
        check_and_clear()


def is_written_when_a_dependent_starts(call, want):
    out, seen = torch.empty_like(want), torch.empty_like(want)
    results = []
    for _ in range(5):
        out.fill_(-7)
        torch.cuda._sleep(BUSY_CYCLES)  # so that both launches are queued before the first starts
        call(out=out)
        copy_without_waiting(out, seen)
        results.append(torch.equal(seen, want))
    return all(results)


@pytest.fixture
def pdl():
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("needs a GPU with PDL")
    topkgen.configure(pdl=True)


@pytest.mark.usefixtures("pdl")
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_dependent_that_is_released_late_may_read_at_once(shape):
    plain, _, as_sglang, in_score_order = selections(*shape)
    assert is_written_when_a_dependent_starts(*as_sglang)
    for call, want in (plain, in_score_order, *scorings(*shape)):
        assert is_written_when_a_dependent_starts(partial(call, release_early=False), want)


@pytest.mark.usefixtures("pdl")
def test_by_default_a_dependent_starts_before_the_result_is_written():
    plain, *_ = selections(16, 1 << 20)
    assert not is_written_when_a_dependent_starts(*plain)
