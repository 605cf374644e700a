"""SGLang's scoring on Hopper: `index_topk` where its use of the logits is known, else scores."""

import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import torch

from topkgen.compat import deep_gemm
from topkgen.compat._selection import DeferredLogits
from topkgen.plugins import _scoring
from topkgen.plugins._engine import Hook

_Original = Callable[..., Any]
_drafts = ContextVar("drafts", default=1)  # rows of each request, which share a table


def _dense_scores(
    original: _Original,
    q: Any,
    kv: Any,
    weights: torch.Tensor,
    *window: Any,
    **options: Any,
) -> Any:
    # Compressed rows would take a second pass.
    is_plain = len(window) == 2 and not options.get("max_seqlen_k")
    is_known = options.keys() <= {"clean_logits", "max_seqlen_k"}
    if is_plain and is_known and _scoring.takes_dense(q, kv, weights):
        return deep_gemm.fp8_mqa_logits(q, kv, weights, *window, **options)
    return original(q, kv, weights, *window, **options)


def _paged_scores(
    original: _Original,
    q: Any,
    cache: torch.Tensor,
    weights: torch.Tensor,
    *more: Any,
    **options: Any,
) -> Any:
    is_plain = len(more) in (4, 5) and options.keys() <= {"clean_logits"}
    if is_plain and _scoring.takes_paged(q, cache, weights, more[3]):
        return deep_gemm.fp8_paged_mqa_logits(q, cache, weights, *more, **options)
    return original(q, cache, weights, *more, **options)


class _DeepGemmHook(Hook):
    """DeepGEMM makes its functions in many ways, and any call that we do not know stays its own."""

    def mismatches(self) -> Iterator[str]:
        return iter(())

    def apply(self, module: ModuleType) -> None:
        if hasattr(module, self.name):
            super().apply(module)


def _decode_step(
    original: _Original,
    self: Any,
    forward_batch: Any,
    layer_id: int,
    q_fp8: torch.Tensor,
    weights: torch.Tensor,
    metadata: Any,
) -> Any:
    """On Hopper, SGLang verifies each draft token as a request of its own."""
    args = (self, forward_batch, layer_id, q_fp8, weights, metadata)
    if torch.compiler.is_compiling() or not forward_batch.forward_mode.is_target_verify():
        return original(*args)
    requests = metadata.get_seqlens_int32().shape[0]
    drafts, uneven = divmod(sum(metadata.get_dsa_extend_len_cpu()), requests or 1)
    token = _drafts.set(1 if uneven else drafts)
    try:
        return original(*args)
    finally:
        _drafts.reset(token)


def _paged(original: _Original, fp8_paged_mqa_logits_fn: _Original, *args: Any, **more: Any) -> Any:
    """SGLang's own way scores a large batch in chunks, and then copies them together."""

    def score(
        q: torch.Tensor,
        cache: torch.Tensor,
        weights: torch.Tensor,
        lengths: torch.Tensor,
        table: torch.Tensor,
        schedule: torch.Tensor,
        width: int,
        clean_logits: bool,
    ) -> Any:
        if _scoring.takes_paged(q, cache, weights, width):
            if q.shape[1] == 1 and (drafts := _drafts.get()) > 1:  # so as to read their keys once
                q, table = q.view(-1, drafts, *q.shape[2:]), table[::drafts]
            return _scoring.deferred_paged(q, cache, weights, lengths, table, width)
        inputs = (q, cache, weights, lengths, table, schedule, width)
        return _scoring.already_scored(fp8_paged_mqa_logits_fn(*inputs, clean_logits=clean_logits))

    return original(score, *args, **more)


def _dense(
    original: _Original,
    self: Any,
    q_fp8: torch.Tensor,
    kv_fp8: Any,
    weights: torch.Tensor,
    ks: torch.Tensor,
    ke: torch.Tensor,
) -> Any:
    from sglang.srt.layers.attention.dsa.utils import use_bf16_indexer_logits

    if _scoring.takes_dense(q_fp8, kv_fp8, weights) and not use_bf16_indexer_logits():
        return _scoring.deferred_dense(q_fp8, kv_fp8, weights, ks, ke)
    return _scoring.already_scored(original(self, q_fp8, kv_fp8, weights, ks, ke))


def _compressed(
    original: _Original,
    *,
    q_indexer: torch.Tensor,
    weights: torch.Tensor,
    kv: Any,
    plan: Any,
    rows: slice,
) -> Any:
    """DeepSeek V4's prefill, whose rows each start at column 0."""
    stock = functools.partial(
        original, q_indexer=q_indexer, weights=weights, kv=kv, plan=plan, rows=rows
    )
    q, own_weights = q_indexer[rows], weights[rows]
    if not _scoring.takes_dense(q, kv, own_weights):
        return stock()
    inputs = {"q": q, "keys": kv[0], "key_scales": kv[1], "weights": own_weights}
    window = {"row_starts": plan.ks[rows], "row_ends": plan.ke[rows]}
    return DeferredLogits((q.shape[0], plan.max_seqlen_k), q.device, stock, inputs | window)


def _keep_ends(
    original: _Original,
    self: Any,
    logits: Any,
    lengths: torch.Tensor,
    row_starts: torch.Tensor | None = None,
) -> Any:
    """SGLang forces the first and last tokens by writing +inf, in about ten launches."""
    first, last = self.num_init_tokens, self.num_local_tokens
    if first + last == 0:
        return logits
    if type(logits) is not DeferredLogits:
        return original(self, logits, lengths, row_starts)
    logits.edits.append(lambda scores: original(self, scores, lengths, row_starts))
    if first + last > self.index_topk:
        return logits.tensor()
    logits.options = {"keep_first": first, "keep_last": last}
    return logits


_wrap = functools.partial(Hook, job="scoring", wraps=True)
_rely_on = functools.partial(Hook, function=None, job="scoring")
_PAGED = "sglang.kernels.ops.attention.dsa.paged_mqa_logits"
_DSA, _V4 = (
    "sglang.srt.layers.attention.dsa.dsa_indexer",
    "sglang.srt.layers.attention.dsv4.indexer",
)

HOOKS = (
    _DeepGemmHook("deep_gemm", "fp8_mqa_logits", _dense_scores, job="scoring", wraps=True),
    _DeepGemmHook("deep_gemm", "fp8_paged_mqa_logits", _paged_scores, job="scoring", wraps=True),
    _wrap(_PAGED, "deepgemm_paged_mqa_logits_native", _paged, digest="f1063545d25f"),
    _wrap(_PAGED, "deepgemm_paged_mqa_logits_split", _paged, digest="46bd4af7311b"),
    _wrap(_DSA, "Indexer._mqa_logits", _dense, digest="98fd2eb43020"),
    _wrap(_DSA, "Indexer._mask_init_and_local_tokens", _keep_ends, digest="91ea65538fc8"),
    _wrap(_V4, "C4IndexerBackendMixin._nonpaged_mqa_logits", _compressed, digest="5aaf6eed240c"),
    # These hold the deferred logits, and change no input of theirs before the selection.
    _wrap(_DSA, "Indexer._get_topk_paged", _decode_step, digest="df3b9df2d0f3"),
    _rely_on(_DSA, "Indexer._get_topk_ragged", digest="2b54ab3f280a"),
    _rely_on(_V4, "C4IndexerBackendMixin.forward_c4_indexer", digest="e881dcf3abf7"),
)
