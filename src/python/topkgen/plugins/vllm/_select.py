"""Takes the place of the functions in which vLLM chooses among its top-k kernels."""

from typing import Any

import torch

from topkgen.compat._selection import select
from topkgen.plugins.vllm import _fold, _step


def decode(
    self: object,
    logits: Any,
    seq_lens: torch.Tensor,
    next_n: int,
    topk_indices: torch.Tensor,
    topk_tokens: int,
    max_seq_len: int,
) -> None:
    """`max_seq_len` is not used: under a graph it is that of the capture."""
    options: dict[str, Any]
    if seq_lens.numel() != logits.shape[0]:
        options = {"seq_lens": seq_lens, "next_n": next_n, "out": topk_indices}
    elif (step := _step.current()) is None:
        options = {"lengths": seq_lens, "out": topk_indices}
    else:
        options = _fold.outputs(step, topk_indices, next_n)
        options["lengths"] = seq_lens
    select(logits, topk_tokens, nan="high", **options)


def prefill(
    self: object,
    logits: Any,
    row_starts: torch.Tensor | None,
    row_ends: torch.Tensor,
    topk_indices: torch.Tensor,
    topk_tokens: int,
) -> None:
    select(
        logits, topk_tokens, row_starts=row_starts, row_ends=row_ends, nan="high", out=topk_indices
    )


def qsa(
    logits: torch.Tensor,
    visible_blocks: torch.Tensor,
    token_topk: int,
    compress_ratio: int,
    block_indices: torch.Tensor,
    topk_workspace: torch.Tensor,
    topk_backend: str,
    prefill: bool,
) -> None:
    k = token_topk // compress_ratio
    select(logits, k, lengths=visible_blocks, nan="high", out=block_indices)


def sdsa(
    scores: torch.Tensor,
    lengths: torch.Tensor,
    top: torch.Tensor,
    workspace: torch.Tensor,
    rows_per_length: int = 1,
) -> None:
    select(scores, top.shape[1], seq_lens=lengths, next_n=rows_per_length, nan="high", out=top)
