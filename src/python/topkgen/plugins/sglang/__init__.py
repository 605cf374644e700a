"""SGLang's plugin: what it replaces, and what it leaves."""

from collections.abc import Callable
from typing import Any

import torch

from topkgen.compat import deep_select, flashinfer, sglang
from topkgen.compat.torch import topk as exact_topk
from topkgen.plugins._engine import Engine, Hook
from topkgen.plugins.sglang import logits, process

_OPS = "sglang.kernels.ops.attention"
_SELECTOR = "sglang.srt.layers.attention.dsv4.v41_indexer.selector"


def _torch_topk(scores: torch.Tensor, k: int, *, sorted: bool) -> Any:
    return exact_topk(scores, k, sorted=sorted)


def _dense(
    original: Callable[..., Any], self: Any, scores: torch.Tensor, k: int, *, sorted: bool = False
) -> Any:
    if self.backend.is_sgl_kernel():
        return _torch_topk(scores, k, sorted=sorted)
    return original(self, scores, k, sorted=sorted)


_DROP_INS: dict[str, tuple[Callable[..., Any], ...]] = {
    f"{_OPS}.dsv4.topk": (
        sglang.topk_transform_bf16_small,
        sglang.topk_transform_candidates_v2,
        sglang.topk_transform_kpool_ragged_v2,
        sglang.topk_transform_kpool_v2,
        sglang.topk_transform_packed_v2,
        sglang.topk_transform_paged,
        sglang.topk_transform_paged_candidates_v2,
        sglang.topk_transform_paged_v2,
        sglang.topk_transform_ragged_v2,
    ),
    f"{_OPS}.dsa.kpool_topk_transform": (sglang.fast_kpool_topk_transform_fused,),
    f"{_OPS}.deep_select": (deep_select.topk, deep_select.topk_page_transform),
    f"{_OPS}.minimax_decode_topk": (sglang.minimax_decode_topk,),
    "sgl_kernel.top_k": (
        sglang.fast_topk_transform_fused,
        sglang.fast_topk_transform_ragged_fused,
        sglang.fast_topk_v2,
    ),
    "flashinfer.topk": (
        flashinfer.top_k,
        flashinfer.top_k_page_table_transform,
        flashinfer.top_k_ragged_transform,
    ),
}

ENGINE = Engine(
    package="sglang",
    title="SGLang",
    tested="SGLang 1.0.1",
    hooks=(
        *(Hook(module, each.__name__, each) for module in _DROP_INS for each in _DROP_INS[module]),
        Hook(f"{_OPS}.fast_topk", "fast_topk", sglang.fast_topk),
        Hook(f"{_OPS}.dsv4.candidate_blocks", "torch_topk", _torch_topk),
        Hook(_SELECTOR, "TopKSelector.dense", _dense, wraps=True),
        *process.HOOKS,
        *logits.HOOKS,
    ),
    companions=("sgl_kernel", "flashinfer", "deep_gemm"),
    sparse_code=(
        "srt/layers/attention/**/*.py",
        "kernels/ops/attention/**/*.py",
        "srt/mem_cache/sparsity/**/*.py",
        "srt/models/hunyuan_v4_flash.py",
    ),
    left_alone={
        "for other vendors' hardware": (
            *("*_hip.py", "*gfx950*", "aiter"),
            *("npu", "npu_*", "sgl_kernel_npu", "sgl_kernel.fp8_*"),
        ),
        "the reference that --dsa-topk-backend=torch, or a CPU, asks for": (
            *("topk_func", "_topk_unfused", "_topk_transform_vectorized"),
            *("topk_transform_pytorch_vectorized", "qsa_fast_topk"),
        ),
        "selection that is fused with an exchange between GPUs": (
            "dcp_fused_topk.py",
            "dcp_topk_merge.py",
        ),
        "selection that is fused with scoring or pooling": (
            "litetopk_prefill",
            "select_candidate_block_ids_triton",
            "minicpm",
        ),
        "MiniMax's prefill, and its decode with a page table or over 16,384 blocks": (
            "flash_with_topk_idx.py",
            "minimax_decode_topk_page_table",
        ),
        "the choice of pages in the sparse KV cache": ("sparsity",),
        "logits in fp4 or bf16, or from TileLang or CuTe DSL": (
            "fp8_fp4_*",
            "tilelang_kernel.py",
            "cutedsl_paged_mqa_logits",
        ),
        "DeepGEMM's schedule, which other kernels read too": ("get_*mqa_logits_metadata*",),
    },
    unrelated=(
        # They read or rearrange indices that are already chosen.
        *("_append_*_to_topk_kernel", "_finish_*_topk_kernel", "_combine_topk_swa_indices_kernel"),
        *("_merge_topk_attn_out_kernel", "_topk_valid_counts", "q8kv8_topk_length_*"),
        *("topk_page_table.py", "gather_dequant_*", "maybe_capture_indexer_topk"),
        *("get_dsa_index_topk", "topk_v2_plan_is_written"),
        "HYV4FlashMoE",  # routes tokens to experts
        # They lead to, or lie within, a function that is replaced.
        *("flashinfer_topk_transform", "_launch_topk_impl", "plan_topk_v2", "dense"),
    ),
    confined=process.PLAN_USERS,
    allow_list="SGLANG_PLUGINS",
)
