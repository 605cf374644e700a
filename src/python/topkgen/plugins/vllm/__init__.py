"""What the plugin replaces in vLLM, relies on and leaves alone."""

from topkgen.compat import vllm as drop_ins
from topkgen.plugins._engine import Engine, Hook
from topkgen.plugins.vllm import _fold, _hooks, _score, _select, _sharing

_LAYERS = "vllm.model_executor.layers"
_TOPK = f"{_LAYERS}.indexer_topk"
_SPARSE_UTILS = "vllm.v1.attention.backends.mla.sparse_utils"


def _op(name: str, digest: str, is_optional: bool = False) -> Hook:
    return _hooks.CompiledOp(
        "vllm._C_stable_libtorch",
        name,
        getattr(drop_ins, name),
        is_optional,
        digest=digest,
        covers=(f"torch.ops._C.{name}",),
    )


def _relies_on(module: str, name: str, digest: str | None = None) -> Hook:
    return Hook(module, name, None, job="support", digest=digest)


_SELECTION = (
    _op("top_k_per_row_prefill", "9fb0b034bec6"),
    _op("top_k_per_row_decode", "3afe343ceb30"),
    _op("persistent_topk", "86bcdd6c6972"),
    _op("cooperative_topk", "4d5749c55b01", is_optional=True),
    Hook(_TOPK, "SparseIndexerTopk.forward", _select.decode),
    Hook(_TOPK, "SparseIndexerTopk.forward_prefill", _select.prefill),
    Hook(_TOPK, "deep_select_topk", drop_ins.deep_select_topk),
    Hook("vllm.models.qwen4_exp.nvidia.ops.qsa_indexer", "_topk", _select.qsa),
    Hook("vllm.models.nemotron_shortcut.nvidia.sdsa.prefill", "_top_k", _select.sdsa),
    Hook(
        "vllm.model_executor.kernels.attention.dsa.candidate_blocks",
        "select_candidate_blocks",
        _hooks.with_our_topk,
        wraps=True,
    ),
)

# Folding needs the translation's rule, and that nothing edits the indices on their way to it.
_FOLDING = (
    _hooks.IndexerFunction(
        f"{_LAYERS}.sparse_attn_indexer",
        "sparse_attn_indexer",
        None,
        folds=True,
        is_op=True,
        job="support",
        digest="ac893ab1af47",
    ),
    Hook(
        _SPARSE_UTILS,
        "triton_convert_req_index_to_global_index",
        _fold.translate,
        job="support",
        wraps=True,
        digest="deeaba226635",
    ),
    _relies_on(
        _SPARSE_UTILS,
        "ConvertReqIndexToGlobalIndexKernel.sparse_mla_index_remap_kernel",
        "f4913d1773e3",
    ),
    _relies_on(f"{_LAYERS}.mla", "MultiHeadLatentAttentionWrapper.forward", "1435a6c9c6e0"),
    _relies_on("vllm.model_executor.models.deepseek_v2", "Indexer.forward", "6e64db85ceb1"),
    _relies_on(
        "vllm.models.deepseek_v32.attention",
        "DeepseekV32Attention._sparse_indexer_and_attn",
        "cf19f863d987",
    ),
    _relies_on("vllm.models.dots3_note.nvidia.model", "_forward_note_mla", "2d2d62f91af7"),
    _relies_on(
        "vllm.v1.attention.backends.mla.index_group",
        "SparseMLAIndexGroup._convert_once",
        "e7846b682024",
    ),
)

_SUPPORT = (
    Hook(
        "vllm.v1.worker.worker_base",
        "WorkerBase.__init__",
        _sharing.start_worker,
        job="support",
        wraps=True,
    ),
    _relies_on("vllm.config.parallel", "ParallelConfig.use_ubatching"),
    _relies_on("vllm.forward_context", "get_forward_context"),
    _relies_on("vllm.forward_context", "is_forward_context_available"),
    _relies_on("vllm.compilation.breakable_cudagraph", "eager_break_during_capture"),
    _relies_on("vllm.utils.torch_utils", "_resolve_layer_name"),
)

_SCORING = (
    Hook("vllm.utils.deep_gemm", "fp8_fp4_mqa_logits", _score.dense, job="scoring", wraps=True),
    Hook(
        "vllm.utils.deep_gemm", "fp8_fp4_paged_mqa_logits", _score.paged, job="scoring", wraps=True
    ),
    _hooks.IndexerFunction(
        "vllm.models.glm5next.nvidia.sparse_indexer",
        "sparse_attn_indexer_kpool",
        None,
        job="scoring",
        digest="3b09a2c14953",
    ),
)

ENGINE = Engine(
    package="vllm",
    title="vLLM",
    tested="vLLM 0.35.0",
    hooks=(*_SELECTION, *_FOLDING, *_SUPPORT, *_SCORING),
    sparse_code=(
        "model_executor/kernels/attention/**/*.py",
        "model_executor/layers/*index*.py",
        "model_executor/layers/attention/*.py",
        "model_executor/layers/mla.py",
        "models/*/*.py",
        "models/*/[!a]*/**/*.py",  # all but amd/, which takes a second to read and cannot run here
        "v1/attention/**/*.py",
        "v1/hisparse/*.py",
    ),
    left_alone={
        "for other vendors' hardware, or for vLLM's CPU build": ("*rocm*", "xpu_*", "*_cpu"),
        "DCP's merge of the ranks' candidates, which is packed for their exchange": (
            "_merge_dcp_topk_global",
            "dcp_topk_pack",
            "dcp_topk_select",
            "dcp_topk_merge_rows",
        ),
        "selection that is fused with scoring, pooling or a map of candidates": (
            "fused_mqa_topk_prefill",
            "top_k_from_candidates",
            "decode_topk",
            "IndexerLocalTopk",
            "IndexerSelect",
        ),
        "MiniMax-M3's own kernels, which also derive each row's length": ("minimax_m3",),
        "logits of candidate blocks, or from a model's own kernel or FlashInfer's": (
            *("*_sparse_mqa_logits", "candidate_mqa_logits", "mqa_logits", "paged_mqa_logits"),
            *("paged_mqa_logits_sm90", "flashinfer_sparse.py"),
        ),
        "DeepGEMM's schedule, which other kernels read too": ("get_*mqa_logits_metadata",),
    },
    unrelated=(
        # They route tokens to experts, or sample.
        *("fused_topk*", "fused_grouped_topk", "moe", "moe.py", "vision.py", "get_top_k_tokens"),
        # They read, fill or rearrange indices, and choose none.
        *("_scatter_topk_*", "_sparse_topk_remap_kernel", "_pack_topk_indices", "pp_topk_buffers"),
        *("_compute_global_topk_*", "fill_short_context_topk_indices", "_merge_topk_attn_out_*"),
        *("_stable_topk_regions", "PackDCPTopk*", "ComputeGlobalTopk*", "CombineTopkSwa*"),
        "BuildC128ATopkMetadataKernel",
        # They are settings.
        *(
            "has_flashinfer_*",
            "is_indexer_top_k_enabled",
            "compute_skip_topk_layers",
            "*.config.top_k",
        ),
        *("mqa_logits_use_mx_scales", "mqa_logits_mx_inputs"),
        "select_candidate_blocks",  # its own `.topk` becomes ours
    ),
    # FlashInfer's general top-k, under a name that does not say so.
    confined={
        "run_varlen": (
            "model_executor/layers/indexer_topk.py",
            "models/nemotron_shortcut/nvidia/sdsa/flashinfer_ops.py",
            "models/nemotron_shortcut/nvidia/sdsa/prefill.py",
            "models/qwen4_exp/nvidia/ops/qsa_indexer.py",
            "utils/flashinfer.py",
        )
    },
    allow_list="VLLM_PLUGINS",
)
