"""Folds sparse MLA's translation of indices to cache slots into a decode step's selection.

The selection writes the slots ahead of time, and the raw indices as ever. When vLLM then asks for
exactly that translation, it gets them; any other request runs its own kernel. Back ends differ in
their block stride and in wanting counts, so a layer's first step only notes what it asks for.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from topkgen.plugins.vllm import _step

# Between these and their attention, nothing edits the indices.
_INDEXERS = (
    "vllm.model_executor.models.deepseek_v2.Indexer",
    "vllm.models.deepseek_v32.attention.DeepseekV32Indexer",
)


class _Form(NamedTuple):
    page_size: int
    page_stride: int
    has_counts: bool


@dataclass(slots=True)
class _Consumer:
    layer_name: str
    form: _Form | None = None


@dataclass(slots=True)
class _Selected:
    """`form` is None unless `slots` and `counts` were written."""

    consumer: _Consumer
    form: _Form | None
    indices: torch.Tensor
    requests: torch.Tensor
    table: torch.Tensor
    slots: torch.Tensor
    counts: torch.Tensor
    is_captured: bool


_consumers = weakref.WeakKeyDictionary[Any, _Consumer | None]()  # by the indexer's cache


def _find_consumer(cache: Any, layers: dict[str, Any]) -> _Consumer | None:
    for name, layer in layers.items():
        impl = getattr(layer, "impl", None)
        indexer = getattr(impl, "_indexer", None)
        if getattr(indexer, "k_cache", None) is cache:
            is_known = f"{type(indexer).__module__}.{type(indexer).__name__}" in _INDEXERS
            return _Consumer(name) if is_known and getattr(impl, "index_group", None) else None
    return None


def outputs(step: _step.Step, indices: torch.Tensor, next_n: int) -> dict[str, Any]:
    """The options with which a decode selection fills `indices`, and the slots where it can."""
    unfolded = {"out": indices}
    if (name := step.folding_for) is None or (cache := step.layers.get(name)) is None:
        return unfolded
    if cache not in _consumers:
        _consumers[cache] = _find_consumer(cache, step.layers)
    if (consumer := _consumers[cache]) is None:
        return unfolded

    indexer, attention = step.metadata[name], step.metadata.get(consumer.layer_name)
    group = step.layers[consumer.layer_name].impl.index_group
    rows, k = indices.shape
    # Padded rows are moved after the selection, and a mixed batch is translated as a whole.
    if (
        attention is None
        or indexer.num_prefills
        or indexer.decode.requires_padding
        or rows != indexer.num_decode_tokens
        or rows > min(attention.req_id_per_token.shape[0], group.physical_topk_indices.shape[0])
        or k != group.physical_topk_indices.shape[1]
    ):
        return unfolded
    selected = step.selected = _Selected(
        consumer,
        consumer.form,
        indices,
        attention.req_id_per_token[:rows],
        attention.block_table,
        group.physical_topk_indices[:rows],
        group.valid_topk_counts[:rows],
        _step.is_captured(indices),
    )
    if (form := selected.form) is None:
        return unfolded
    # Without `row_to_batch`, the scoring can fuse too. A flattened batch has a table of its own.
    rows_are_requests = next_n == 1 and _same(indexer.decode.block_table, indexer.block_table)
    return {
        "out": selected.slots,
        "out_indices": indices,
        "out_counts": selected.counts if form.has_counts else None,
        "page_table": selected.table,
        "page_size": form.page_size,
        "page_stride": form.page_stride,
        "row_to_batch": None if rows_are_requests else selected.requests,
    }


def _same(one: torch.Tensor, other: torch.Tensor | None) -> bool:
    return one is other or (
        other is not None
        and (one.data_ptr(), one.shape, one.stride())
        == (other.data_ptr(), other.shape, other.stride())
    )


def _form_asked(
    selected: _Selected,
    req_id: torch.Tensor,
    block_table: torch.Tensor,
    token_indices: torch.Tensor,
    *in_order: Any,
    BLOCK_SIZE: int = 64,
    BLOCK_STRIDE_ROWS: int | None = None,
    NUM_TOPK_TOKENS: int = 2048,
    return_valid_counts: bool = False,
    out: torch.Tensor | None = None,
    valid_counts_out: torch.Tensor | None = None,
    **others: Any,
) -> _Form | None:
    """None unless this is the plain translation of what was selected."""
    stride = BLOCK_SIZE if BLOCK_STRIDE_ROWS is None else BLOCK_STRIDE_ROWS
    is_plain = (
        not in_order
        and all(value is None for value in others.values())
        and BLOCK_SIZE.bit_count() == 1
        and stride >= BLOCK_SIZE
        and token_indices.shape[1] == NUM_TOPK_TOKENS
        and _same(selected.indices, token_indices)
        and _same(selected.requests, req_id)
        and _same(selected.table, block_table)
        and (out is None or _same(selected.slots, out))
        and (valid_counts_out is None or _same(selected.counts, valid_counts_out))
        # A graph that held only one of the two would be replayed without the other.
        and selected.is_captured == _step.is_captured(token_indices)
    )
    return _Form(BLOCK_SIZE, stride, return_valid_counts) if is_plain else None


def translate(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    step = _step.current()
    if step is not None and (selected := step.selected) is not None:
        step.selected = None
        if (form := _form_asked(selected, *args, **kwargs)) is not None:
            if form == selected.form:
                return (selected.slots, selected.counts) if form.has_counts else selected.slots
            selected.consumer.form = form
    return original(*args, **kwargs)
