"""SGLang's own loader and indexers under the plugin. test_sglang.py runs this for each mode."""

# ruff: noqa: E402

import os
from functools import partial
from types import SimpleNamespace

import pytest
import sglang_stand_ins
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SCORES = os.environ["TOPKGEN_PLUGIN"] == "1"
K = 512

sglang_stand_ins.install()
if SCORES:  # a scheduler imports the indexer before it loads plugins, and a launcher after
    import sglang.srt.layers.attention.dsa.dsa_indexer  # noqa: F401

from src.tools.bench.peers.engines.sglang import Case, Step, start

start()

import deep_gemm
import topkgen
from sglang.kernels.ops.attention.dsv4 import candidate_blocks
from sglang.kernels.ops.attention.dsv4 import topk as kernels
from sglang.srt import runtime_context
from sglang.srt.environ import envs
from sglang.srt.layers.attention import mqa_logits_utils
from sglang.srt.layers.attention.dsa import (
    dsa_dcp_sharded,
    dsa_indexer,
    dsa_indexer_kpool,
    kpool_fp8_index,
)
from sglang.srt.layers.attention.dsa.dsa_topk_backend import DSATopKBackend
from sglang.srt.layers.attention.dsv4.indexer import C4IndexerBackendMixin
from sglang.srt.layers.attention.dsv4.v41_indexer.selector import TopKSelector
from sglang.srt.server_args import ServerArgs
from topkgen import _native


class OnDeviceZero(torch.Tensor):
    """SGLang's prefill asks for its queries' device number."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    device = torch.device("cpu", 0)


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """The names of topkgen's calls, with their arguments."""
    torch.manual_seed(0)
    made = []

    def spy(name, real, *args, **options):
        made.append((name, options))
        return real(*args, **options)

    for name in ("topk", "index_scores", "index_topk"):
        monkeypatch.setattr(topkgen, name, partial(spy, name, getattr(topkgen, name)))
    monkeypatch.setattr(mqa_logits_utils, "MQA_LOGITS_STATIC_SKIP_ELEMS", 0)
    if DEVICE == "cpu":
        monkeypatch.setattr(dsa_indexer, "_is_cuda", True)
    return made


@pytest.fixture
def pools(monkeypatch):
    """SGLang's pools run only on what they take for a GPU."""
    if DEVICE == "cpu":
        monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
        monkeypatch.setattr(kpool_fp8_index, "_is_cuda", True)
        monkeypatch.setattr(dsa_indexer_kpool, "deep_gemm", deep_gemm, raising=False)


def names(calls):
    return {name for name, _ in calls}


def small_integers(*shape, device):
    """No sum of these rounds, so every scorer gives the same scores."""
    return torch.randint(-3, 4, shape, device=device).float()


def step_of(phase, lengths, **more):
    step = Step(
        Case(phase, lengths, **{"width": 4096, "heads": 32, "k": K, **more}),
        DEVICE,
        small_integers,
    )
    if DEVICE == "cpu":
        step.q = step.q.as_subclass(OnDeviceZero)
    return step


def ints(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def best(scores, k):
    return scores.argsort(descending=True, stable=True)[:k].sort().values


def padded(rows, columns):
    return ints([row.tolist() + [-1] * (columns - len(row)) for row in rows])


def row_scores(step, row, length):
    pages = step.table[step.requests[row]]
    keys, scales = step.keys.float()[pages].flatten(0, 1), step.scales[pages].flatten()
    products = (step.q[row].double() @ keys[:length].double().T).relu()
    return ((products * step.weights[row]).sum(0) * scales[:length]).float()


def expected(step, translated=True):
    case, rows = step.case, []
    for row, (request, visible) in enumerate(zip(step.requests, step.visible, strict=True)):
        scores = row_scores(step, row, visible // case.pool)
        scores[: case.kept[0]] = scores[max(0, visible - case.kept[1]) :] = torch.inf
        pools = best(scores, case.k // case.pool)
        tokens = (pools[:, None] * case.pool + torch.arange(case.pool, device=DEVICE)).flatten()
        tokens = torch.cat([tokens, torch.arange(len(scores) * case.pool, visible, device=DEVICE)])
        if translated and case.ragged:
            tokens += step.starts[request]
        elif translated:
            tokens = step.table[request, tokens // 64] * 64 + tokens % 64
        rows.append(tokens)
    return padded(rows, case.k + case.pool - 1)


LENGTHS = [3000, 5, 512, 513, 1777, 4096]  # more requests than the stand-in has SMs
PREFILL = {"phase": "prefill", "lengths": [1500, 24, 530], "new": 24}
FUSED = {
    "decode": {"phase": "decode", "lengths": LENGTHS},
    "decode of one": {"phase": "decode", "lengths": [2000]},
    "decode with kept ends": {"phase": "decode", "lengths": LENGTHS[:4], "kept": (16, 100)},
    "speculative decode": {"phase": "verify", "lengths": LENGTHS, "new": 3},
    "prefill": PREFILL,
    "ragged prefill": {**PREFILL, "ragged": True},
    "prefill with kept ends": {**PREFILL, "kept": (4, 30)},
    "prefill in chunks": {**PREFILL, "chunk_bytes": 200_000},
    "ragged prefill in chunks": {**PREFILL, "ragged": True, "chunk_bytes": 200_000},
    "context-parallel prefill": {**PREFILL, "ranks": 4},
    "context-parallel prefill in chunks": {**PREFILL, "ranks": 2, "chunk_bytes": 100_000},
}


@pytest.mark.parametrize("v2", [True, False])
@pytest.mark.parametrize("name", FUSED)
def test_the_indexer_selects_exactly(name, v2, calls):
    step = step_of(**FUSED[name])
    with envs.SGLANG_OPT_USE_TOPK_V2.override(v2):
        assert torch.equal(step(), expected(step))
    assert names(calls) == {"index_topk" if SCORES else "topk"}
    assert (len(calls) > 1) == ("chunks" in name)
    assert not any(options["release_early"] for _, options in calls)


@pytest.mark.skipif(not SCORES, reason="needs the scoring")
def test_drafts_share_their_keys_and_kept_ends_are_options(calls):
    step = step_of("verify", LENGTHS, new=3, kept=(2, 7))
    assert torch.equal(step(), expected(step))
    ((_, options),) = calls
    assert options["q"].shape[:2] == (len(LENGTHS), 3)
    assert (options["keep_first"], options["keep_last"]) == (2, 7)


@pytest.mark.skipif(not SCORES, reason="needs the scoring")
@pytest.mark.parametrize("name", ["decode with kept ends", "prefill with kept ends"])
def test_other_gpus_keep_deepgemm(name, calls, monkeypatch):
    monkeypatch.setattr("topkgen.plugins._scoring._is_faster_on", lambda _: False)
    step = step_of(**FUSED[name])
    assert torch.equal(step(), expected(step))
    assert [(name, options["keep_first"]) for name, options in calls] == [
        ("topk", step.case.kept[0])
    ]


@pytest.mark.parametrize("name", ["decode with kept ends", "prefill with kept ends"])
@pytest.mark.parametrize("backend", ["sgl-kernel", "flashinfer", "torch"])
def test_every_back_end_gets_real_logits(backend, name, calls):
    step = step_of(**FUSED[name], backend=backend)
    with envs.SGLANG_DSA_FUSE_TOPK.override(False):
        chosen = step()
    if backend == "torch":  # its ties are its own
        assert names(calls) == ({"index_scores"} if SCORES else set())
        for row, wanted in enumerate(expected(step, translated=False)):
            scores = row_scores(step, row, step.visible[row])
            both = (scores[each[each >= 0]].sort().values for each in (chosen[row], wanted))
            assert torch.equal(*both)
    else:
        assert names(calls) & {"topk", "index_topk"}
        assert torch.equal(chosen.sort().values, expected(step, translated=False).sort().values)


@pytest.mark.parametrize("name", ["decode", "ragged prefill"])
def test_flashinfer_as_the_back_end(name, calls):
    step = step_of(**FUSED[name], backend="flashinfer")
    assert torch.equal(step(), expected(step))
    assert "topk" in names(calls)


@pytest.mark.parametrize("v2", [True, False])
def test_pools(v2, calls, pools):
    step = step_of("decode", [4095, 3, 513, 2050], pool=4)
    with envs.SGLANG_OPT_USE_TOPK_V2.override(v2):
        assert torch.equal(step(), expected(step))
    assert names(calls) == ({"index_scores", "topk"} if SCORES else {"topk"})


def test_pools_in_prefill(pools):
    scores, lengths, starts = torch.randn(3, 1024, device=DEVICE), [700, 3, 129], [0, 700, 703]
    chosen = kpool_fp8_index.topk_from_pooled_history_logits(
        scores, ints(lengths), 4, K, topk_offsets=ints([0, 10, 20]), row_starts=ints(starts)
    )
    best_pools = [
        best(row[s : s + n], K // 4) for row, s, n in zip(scores, starts, lengths, strict=True)
    ]
    tokens = [(4 * row[:, None] + ints([0, 1, 2, 3])).flatten() for row in best_pools]
    assert torch.equal(chosen, padded([row + 10 * at for at, row in enumerate(tokens)], K))


def test_deepseek_v4_prefill_leaves_short_rows_unscored(calls):
    step = step_of("prefill", [520], new=16, ragged=True)
    keys, scales = step.pool.get_index_k_scale_buffer()
    lengths = ints(step.visible)
    plan = SimpleNamespace(ks=lengths * 0, ke=lengths * (lengths > K), max_seqlen_k=576)
    logits = C4IndexerBackendMixin._nonpaged_mqa_logits(
        q_indexer=step.q,
        weights=step.weights[..., 0],
        kv=(keys.view(torch.float8_e4m3fn), scales.view(torch.float32)[:, 0]),
        plan=plan,
        rows=slice(0, 16),
    )
    out = torch.empty(16, K, dtype=torch.int32, device=DEVICE)
    kernels.topk_transform_paged_v2(logits, lengths, None, out, 64, kernels.plan_topk_v2(lengths))
    assert torch.equal(out, expected(step))
    assert names(calls) == {"index_topk" if SCORES else "topk"}


@pytest.mark.parametrize("backend", ["sgl-kernel", "flashinfer"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_deepseek_v41(backend, dtype, calls):
    selector = TopKSelector(DSATopKBackend(backend), DEVICE)
    scores, lengths = torch.randn(3, 2048, device=DEVICE).to(dtype), [2048, 100, 900]
    wanted = padded([best(row[:n], K) for row, n in zip(scores, lengths, strict=True)], K)
    out = torch.empty_like(wanted)
    selector.ragged(scores, ints(lengths), out=out, offsets=ints([5, 5, 5]))
    assert torch.equal(out, wanted + 5 * (wanted >= 0))

    blocks = torch.randperm(3 * 256, device=DEVICE).int().view(3, 256)
    slots = (blocks.gather(1, wanted.clamp(min=0) // 8) * 8 + wanted % 8).where(wanted >= 0, -1)
    selector.sparse(scores, ints(lengths), [(blocks, out.zero_())])
    assert torch.equal(out, slots)
    paged = SimpleNamespace(
        compressed_seq_lens=ints(lengths),
        page_table=blocks,
        compressed_page_size=8,
        use_topk_v2=False,
    )
    selector.paged_from_metadata(scores, paged, out.zero_())
    assert torch.equal(out, slots)

    assert torch.equal(selector.dense(scores, K)[1][0], best(scores[0], K))


def test_a_default_argument_is_replaced_too(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "topk", None)
    scores = torch.zeros(1, 64, device=DEVICE)
    chosen = candidate_blocks.candidate_topk(scores, ints([list(range(8))]), 4)
    assert chosen.tolist() == [[0, 1, 2, 3]]


def test_context_parallel_decode_gives_candidates(monkeypatch):
    parallel = SimpleNamespace(attn_dcp_size=4, attn_dcp_rank=3)
    monkeypatch.setattr(dsa_dcp_sharded, "get_parallel", lambda: parallel)
    scores = torch.randn(2, 1000, device=DEVICE)
    bits, positions = dsa_dcp_sharded._local_candidates(scores, ints([1000, 2]), K).unbind(2)
    assert torch.equal(positions, padded([best(scores[0], K) * 4 + 3, ints([3, 7])], K))
    assert torch.equal(bits[0].view(torch.float32), scores[0, best(scores[0], K)])
    assert not bits[1, 2:].any()


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
@pytest.mark.parametrize("name", ["decode with kept ends", "speculative decode"])
def test_a_graph_follows_its_lengths(name):
    step = step_of(**FUSED[name])
    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        chosen = step()
    attention = step.metadata.attn_metadata
    step.visible = [max(1, length - 700) for length in step.visible]
    attention.dsa_seqlens_expanded.copy_(ints(step.visible))
    attention.cache_seqlens_int32.copy_(ints(step.visible[step.case.new - 1 :: step.case.new]))
    per_row = step.metadata.paged_mqa_ctx_lens_2d.copy_(ints(step.visible)[:, None])
    schedule = deep_gemm.get_paged_mqa_logits_metadata(per_row, 64, step.sms)
    step.metadata.paged_mqa_schedule_metadata.copy_(schedule)
    graph.replay()  # with a stale plan
    assert torch.equal(chosen, expected(step))


@pytest.mark.parametrize(
    ("arguments", "variable", "is_shared"),
    [
        ({}, "", False),
        ({"enable_two_batch_overlap": True}, "", True),
        ({"enable_single_batch_overlap": True}, "", True),
        ({"pp_size": 2}, "", True),
        ({"tp_size": 2, "dcp_size": 2}, "", True),
        ({"enable_two_batch_overlap": True}, "0", False),
    ],
)
def test_overlap_takes_the_routes_for_a_shared_gpu(
    arguments, variable, is_shared, monkeypatch, capsys
):
    monkeypatch.setenv("TOPKGEN_SHARED_GPU", variable)
    try:
        runtime_context.publish(ServerArgs(model_path="dummy", **arguments), role="scheduler")
        assert (_native._options[3] == _native._SETTINGS[True]) == is_shared
        assert ("routes for a shared GPU" in capsys.readouterr().err) == is_shared
    finally:
        topkgen.configure()
        runtime_context.publish(ServerArgs(model_path="dummy"), role="scheduler")


def test_ray_is_refused_since_its_schedulers_would_stay_stock():
    try:
        with pytest.raises(SystemExit, match="drop --use-ray"):
            runtime_context.publish(ServerArgs(model_path="dummy", use_ray=True), role="tokenizer")
    finally:
        runtime_context.publish(ServerArgs(model_path="dummy"), role="scheduler")


def test_a_megakernel_never_gets_our_plan(monkeypatch):
    from sglang.srt.kernel_plugins.nvidia import binding

    theirs = SimpleNamespace(topk_plan=lambda lengths, plan, threshold: plan.fill_(77))
    monkeypatch.setattr(kernels, "_jit_topk_v2_module", lambda: theirs)
    monkeypatch.setattr("topkgen.plugins.sglang.process._has_foreign_kernels", False)
    lengths = ints([9, 4000])
    assert torch.equal(kernels.plan_topk_v2(lengths), topkgen.plan(lengths))
    binding._Dispatch(built=None, original=None, binding=None)
    step = step_of("decode", LENGTHS)
    assert (step.metadata.attn_metadata.topk_v2_plan == 77).all()
    assert torch.equal(step(), expected(step))
