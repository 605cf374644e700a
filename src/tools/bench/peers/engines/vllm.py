"""Drives vLLM's own indexer over a made-up batch, with no model or server around it.

A layer's step is `sparse_attn_indexer`, and then sparse MLA's translation of the indices, as
Hopper's default back end asks for it.
"""

import importlib
import itertools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from . import DECODE_LAYERS, PAGE, PREFILL_LAYERS

HEAD_SIZE, LATENT = 128, 576


class Case(NamedTuple):
    """Each request has `queries` new tokens, the last of its length."""

    lengths: Sequence[int]
    queries: int = 1
    drafts: int = 0


def _unequal(requests: int) -> list[int]:
    return [int(131072 / 64 ** (at * 7 % requests / (requests - 1))) for at in range(requests)]


CASES = {
    "decode 1 x 128K": Case([131072]),
    "decode 8 x 64K": Case([65536] * 8),
    "decode 64 x 32K": Case([32768] * 64),
    "decode 32 x 2K to 128K": Case(_unequal(32)),
    "decode 128 x 2K to 128K": Case(_unequal(128)),
    "decode 64 x 2000": Case([2000] * 64),
    "verify 2 of 16 x 32K": Case([32768] * 16, 2, 1),
    "verify 4 of 16 x 32K": Case([32768] * 16, 4, 3),
    "prefill 4096 x 8K": Case([8192], 4096),
    "prefill 2048 x 64K": Case([65536], 2048),
    "prefill 4 x 1024 x 8K": Case([8192] * 4, 1024),
}


def bare(kind: Any, **attributes: Any) -> Any:
    """An object of vLLM's without its constructor, which needs a whole model."""
    made = object.__new__(kind)
    vars(made).update(attributes)
    return made


class Model:
    """The sparse layers of a model like DeepSeek-V3.2, with random keys."""

    def __init__(
        self,
        device: str,
        layers: int,
        pages: int,
        *,
        width: int = 163840,
        k: int = 2048,
        heads: int = 64,
        drafts: int = 0,
        pool: int = 1,
        **parallel: int,
    ) -> None:
        from vllm import config
        from vllm.v1.attention.backends.mla.indexer import DeepseekV32IndexerMetadataBuilder
        from vllm.v1.kv_cache_interface import MLAAttentionSpec

        self.device, self.width, self.k, self.heads = torch.device(device), width, k, heads
        self.pages, self.page_tokens, most_tokens = pages, PAGE * pool, 8192
        self.indices = torch.zeros(most_tokens, k, dtype=torch.int32, device=device)
        self.request_ids = torch.zeros(most_tokens, dtype=torch.int32, device=device)
        self.layers: dict[str, Any] = {}
        self.names = [(f"{at}.indexer", f"{at}.attention") for at in range(layers)]
        for names in self.names:
            self.layers.update(zip(names, self._layer(), strict=True))

        speculation = SimpleNamespace(
            num_speculative_tokens=drafts, enable_adaptive_verification=False
        )
        settings = SimpleNamespace(
            attention_config=config.AttentionConfig(sparse_mla_prefill_workspace_factor=5),
            compilation_config=SimpleNamespace(static_forward_context=self.layers),
            model_config=SimpleNamespace(max_model_len=width, hf_text_config=None),
            num_speculative_tokens=drafts,
            parallel_config=bare(config.ParallelConfig, **parallel),
            scheduler_config=SimpleNamespace(max_num_seqs=256, max_num_batched_tokens=most_tokens),
            speculative_config=speculation if drafts else None,
        )
        spec = MLAAttentionSpec(
            block_size=self.page_tokens,
            num_kv_heads=1,
            head_size=HEAD_SIZE + 4,
            dtype=torch.uint8,
            tokens_per_state=pool,
        )
        self.table_width = -(-width // self.page_tokens)
        self.builder = DeepseekV32IndexerMetadataBuilder(
            spec, [], settings, self.indices.device, block_table_width=self.table_width
        )

    def _layer(self) -> tuple[Any, Any]:
        from vllm.model_executor.layers.attention.sparse_mla_attention import SparseMLACommonImpl
        from vllm.model_executor.models.deepseek_v2 import Indexer
        from vllm.v1.attention.backends.mla.index_group import SparseMLAIndexGroupBuilder

        class Attention(SparseMLACommonImpl):  # type: ignore[misc]
            group_conversion_decode_only = True

            def _forward_mqa_kernel(self, _q: Any, _cache: Any, *slots: Any, **_: Any) -> Any:
                return slots

        keys = torch.randn(self.pages, PAGE * HEAD_SIZE, device=self.device).to(torch.float8_e4m3fn)
        scales = torch.rand(self.pages, PAGE, device=self.device) + 0.5
        cache = torch.nn.Module()
        cache.kv_cache = torch.cat((keys.view(torch.uint8), scales.view(torch.uint8)), 1).view(
            self.pages, PAGE, -1
        )
        group, _ = SparseMLAIndexGroupBuilder(self.indices, 1024).register_layer(True)
        impl = bare(Attention, index_group=group, index_group_index=0, dcp_world_size=1)
        indexer = bare(Indexer, k_cache=cache, topk_indices_buffer=self.indices)
        impl.init_topk_indices_buffer(indexer, None)
        # Only its strides are read.
        latents = torch.empty(self.pages, PAGE, LATENT, device="meta")
        return cache, SimpleNamespace(impl=impl, kv_cache=latents)

    def schedule(self, lengths: Sequence[int], queries: Sequence[int], **more: Any) -> None:
        """Makes a batch, with scattered pages."""
        from vllm.v1.attention.backend import CommonAttentionMetadata

        counts = [-(-length // self.page_tokens) for length in lengths]
        table = torch.zeros(len(lengths), self.table_width, dtype=torch.int32)
        pages = torch.randperm(self.pages)[: sum(counts)]
        for row, own in zip(table, pages.split(counts), strict=True):
            row[: len(own)] = own
        starts = torch.tensor([0, *itertools.accumulate(queries)], dtype=torch.int32)
        on_host, tokens = torch.tensor(lengths, dtype=torch.int32), sum(queries)
        self.batch = CommonAttentionMetadata(
            query_start_loc=starts.to(self.device),
            query_start_loc_cpu=starts,
            seq_lens=on_host.to(self.device),
            seq_lens_cpu_upper_bound=on_host,
            num_reqs=len(lengths),
            num_actual_tokens=tokens,
            max_query_len=max(queries),
            max_seq_len=max(lengths),
            block_table_tensor=table.to(self.device),
            slot_mapping=torch.zeros(tokens, dtype=torch.int64, device=self.device),
            **more,
        )
        room = len(queries) * max(queries)  # vLLM reads the weights of padded rows
        q = torch.randn(tokens, self.heads, HEAD_SIZE, device=self.device)
        self.q = q.to(torch.float8_e4m3fn)
        self.weights = torch.randn(room, self.heads, device=self.device)
        self.build()

    def build(self) -> None:
        indexer = self.builder.build(0, self.batch)
        attention = SimpleNamespace(
            req_id_per_token=self.batch.token_to_req_indices(self.request_ids),
            block_table=self.batch.block_table_tensor,
            block_size=PAGE,
            num_decode_tokens=indexer.num_decode_tokens,
            topk_start=0,
            kv_gathered=False,
        )
        self.metadata: dict[str, Any] = {}
        for names in self.names:
            self.metadata.update(zip(names, (indexer, attention), strict=True))

    def forward_pass(self) -> Any:
        from vllm.forward_context import ForwardContext, override_forward_context

        return override_forward_context(ForwardContext(self.layers, self.metadata, {}))

    def select(self, name: str, use_pcp: bool = False, **options: Any) -> None:
        torch.ops.vllm.sparse_attn_indexer(
            *(self.q, name, self.layers[name].kv_cache, self.q, None, None, self.weights),
            *(HEAD_SIZE, "ue8m0", self.k, HEAD_SIZE, self.width, 0, self.indices),
            *(True, use_pcp, False, ""),
            skip_topk_buffer_clear=True,
            **options,
        )

    def translate(self, name: str) -> Any:
        layer = self.layers[name]
        layer.impl.record_logical_topk_ready()
        return layer.impl.forward_mqa(self.q, layer.kv_cache, self.metadata[name], layer)

    def step(self, **options: Any) -> Any:
        """Returns the last layer's slots and counts."""
        with self.forward_pass():
            for indexer, attention in self.names:
                self.select(indexer, **options)
                translated = self.translate(attention)
        return translated


def start() -> None:
    """What vLLM's worker does first."""
    from vllm.plugins import load_general_plugins

    load_general_plugins()
    importlib.import_module("vllm.model_executor.layers.sparse_attn_indexer")
    from vllm.v1.worker.workspace import init_workspace_manager

    init_workspace_manager(torch.device("cuda", 0))


def layers_for(name: str) -> tuple[Callable[[], torch.Tensor], int]:
    case = CASES[name]
    layers = DECODE_LAYERS if case.queries == case.drafts + 1 else PREFILL_LAYERS
    pages = sum(-(-length // PAGE) for length in case.lengths)
    model = Model("cuda", layers, pages, drafts=case.drafts)
    model.schedule(case.lengths, [case.queries] * len(case.lengths))
    return lambda: model.step()[0], layers
