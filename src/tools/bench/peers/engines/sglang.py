"""Drives SGLang's own indexer over a made-up batch, with no model or server around it."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from . import DECODE_LAYERS, PAGE, PREFILL_LAYERS


@dataclass(frozen=True)
class Case:
    """A batch whose requests have `lengths` tokens, the last `new` of each being its queries.

    Attributes:
        phase: "decode", "verify" or "prefill".
        width: The longest request that a decode graph could hold.
        pool: Tokens for each key, in decode.
        ragged: Prefill gives positions in the gathered keys, and not slots.
        ranks: Prefill is context-parallel, and this rank has one query in so many.
        kept: The first and last tokens that always win.
        chunk_bytes: What a prefill's logits may take at once.
    """

    phase: str
    lengths: Sequence[int]
    new: int = 1
    width: int = 163840
    heads: int = 64
    k: int = 2048
    pool: int = 1
    ragged: bool = False
    ranks: int = 1
    kept: tuple[int, int] = (0, 0)
    chunk_bytes: int = 8 << 30
    backend: str = "sgl-kernel"


K = 1024
CASES = {
    "decode 1 x 128K": Case("decode", [128 * K]),
    "decode 8 x 32K": Case("decode", [32 * K] * 8),
    "decode 32 x 4K to 128K": Case("decode", [4 * K * (row + 1) for row in range(32)]),
    "decode 64 x 2000": Case("decode", [2000] * 64),
    "decode 64 x 64K": Case("decode", [64 * K] * 64),
    "decode 256 x 8K": Case("decode", [8 * K] * 256),
    "decode 8 x 32K with kept ends": Case("decode", [32 * K] * 8, kept=(16, 128)),
    "decode 8 x 128K in pools": Case("decode", [128 * K] * 8, heads=32, pool=4),
    "verify 4 of 16 x 32K": Case("verify", [32 * K] * 16, new=4),
    "prefill 4096 x 8K": Case("prefill", [8 * K], new=4 * K, ragged=True),
    "prefill 4096 x 64K": Case("prefill", [64 * K], new=4 * K, ragged=True),
    "prefill 4 x 1024 x 16K": Case("prefill", [16 * K] * 4, new=K),
    "prefill 4096 x 64K on 1 of 4 ranks": Case("prefill", [64 * K], new=4 * K, ranks=4),
}


@functools.cache
def start() -> None:
    """What SGLang's scheduler does first."""
    from sglang.srt import runtime_context
    from sglang.srt.plugins import load_plugins
    from sglang.srt.server_args import ServerArgs

    load_plugins()
    runtime_context.publish(ServerArgs(model_path="dummy"), role="scheduler")
    if torch.cuda.is_available():
        import deep_gemm

        deep_gemm.set_pdl(True)


def _normal(*shape: int, device: str) -> torch.Tensor:
    return torch.randn(shape, device=device)


class Step:
    """One layer's call. `draw` makes the queries, keys, scales and weights."""

    def __init__(self, case: Case, device: str, draw: Callable[..., torch.Tensor] = _normal):
        self.case, self.device = case, device
        self.ints = functools.partial(torch.tensor, dtype=torch.int32, device=device)
        requests = range(len(case.lengths))
        rows = [(b, case.lengths[b] - n) for b in requests for n in range(case.new - 1, -1, -1)]
        self.requests, self.visible = map(list, zip(*rows[:: case.ranks], strict=True))
        self.starts = [0, *itertools.accumulate(case.lengths)]

        pages = [-(-length // PAGE) for length in case.lengths]
        width = max(case.lengths) if case.phase == "prefill" else case.width
        self.table = torch.zeros(len(pages), -(-width // PAGE), dtype=torch.int32, device=device)
        for b, own in enumerate(torch.randperm(sum(pages), device=device).split(pages)):
            self.table[b, : len(own)] = own
        self.keys = draw(sum(pages), PAGE, 128, device=device).to(torch.float8_e4m3fn)
        self.scales = draw(sum(pages), PAGE, device=device).abs() + 1
        self.q = draw(len(self.visible), case.heads, 128, device=device).to(torch.float8_e4m3fn)
        self.weights = draw(len(self.visible), case.heads, 1, device=device)
        self._make_pool()
        self._make_indexer()
        self._make_metadata()

    def _slots(self) -> torch.Tensor:
        within = torch.arange(PAGE, dtype=torch.int32, device=self.device)
        return (self.table[:, :, None] * PAGE + within).flatten(1)

    def _make_pool(self) -> None:
        """Prefill's gather is the same with and without the plugin, so it is done here, once."""
        keys, scales = self.keys.view(torch.uint8), self.scales.view(torch.uint8)
        cache = torch.cat((keys.flatten(1), scales), dim=1)
        slots = self._slots()
        live = torch.cat([slots[b, :length] for b, length in enumerate(self.case.lengths)])
        is_prefill = self.case.phase == "prefill"
        gathered = (keys.view(-1, 128)[live], scales.view(-1, 4)[live]) if is_prefill else None
        self.pool = SimpleNamespace(
            index_page_size=PAGE,
            get_index_k_with_scale_buffer=lambda layer_id: cache,
            get_index_k_scale_buffer=lambda *_: gathered,
        )

    def _make_indexer(self) -> None:
        from sglang.srt.layers.attention.dsa import dsa_indexer, dsa_indexer_kpool
        from sglang.srt.layers.attention.dsa.paged_mqa_logits_backend import (
            DSAPagedMQALogitsBackend,
        )

        case = self.case
        self.module = dsa_indexer if case.pool == 1 else dsa_indexer_kpool
        kind = dsa_indexer.Indexer if case.pool == 1 else dsa_indexer_kpool.IndexerKPool
        self.sms = 4
        if self.device != "cpu":
            self.sms = torch.cuda.get_device_properties(self.device).multi_processor_count
        self.indexer = object.__new__(kind)  # its own constructor needs a model's weights
        vars(self.indexer).update(
            index_topk=case.k,
            index_kpool=case.pool,
            n_heads=case.heads,
            sm_count=self.sms,
            num_init_tokens=case.kept[0],
            num_local_tokens=case.kept[1],
            paged_mqa_logits_backend=DSAPagedMQALogitsBackend.DEEPGEMM,
            dsa_enable_prefill_cp=case.ranks > 1,
            _get_mqa_logits_budget_bytes=lambda _: case.chunk_bytes,
            **dict.fromkeys(("fp4_index_k", "logits_with_pp_recv"), False),
            **dict.fromkeys(("_hist_topk", "linear_gate", "sampled_prefill_topk"), None),
            tp_split_min_rows=None,
        )

    def _make_metadata(self) -> None:
        """With the plan and DeepGEMM's schedule, which SGLang makes once for all layers."""
        from deep_gemm import get_paged_mqa_logits_metadata
        from sglang.kernels.ops.attention.dsv4.topk import plan_topk_v2
        from sglang.srt.layers.attention.dsa.dsa_indexer_metadata import DSAIndexerMetadata
        from sglang.srt.layers.attention.dsa.dsa_topk_backend import (
            DSATopKBackend,
            TopkTransformMethod,
        )
        from sglang.srt.layers.attention.dsa_backend import DSAMetadata
        from sglang.srt.model_executor.forward_batch_info import ForwardMode

        case, ints = self.case, self.ints
        counts = [self.requests.count(b) for b in range(len(case.lengths))]
        visible, requests = ints(self.visible), ints(self.requests)
        starts = ints(self.starts)[requests]
        table, slots = self.table, self._slots()
        schedule = per_row = None
        more: dict[str, Any] = {}
        queries = counts if case.phase == "prefill" else [1] * len(self.requests)
        if case.phase == "prefill":
            more = {
                "indexer_k_start_end": (starts, starts + visible),
                "indexer_seq_lens_cpu": torch.tensor(case.lengths),
                "indexer_seq_lens": ints(case.lengths),
                "token_to_batch_idx": requests,
                "topk_indices_offset": starts if case.ragged else None,
                "prefill_cp_sharded": case.ranks > 1,
            }
        else:
            table, slots = table[requests], slots[requests]
            per_row = (visible // case.pool).view(-1, 1)
            schedule = get_paged_mqa_logits_metadata(per_row, PAGE, self.sms)
            more = {"topk_v2_plan": plan_topk_v2(visible)}
        if case.pool > 1:
            more |= {
                "pooled_index_kpool": case.pool,
                "pooled_cache_seqlens_int32": visible // case.pool,
                "pooled_real_page_table": table,
                "pooled_paged_mqa_schedule_metadata": schedule,
                "pooled_topk_v2_plan": plan_topk_v2(visible // case.pool),
            }
        unread = ("dsa_cache_seqlens_int32", "dsa_cu_seqlens_q", "dsa_cu_seqlens_k")
        attention = DSAMetadata(
            page_size=PAGE,
            cache_seqlens_int32=ints(case.lengths),
            max_seq_len_q=case.new,
            max_seq_len_k=max(case.lengths),
            cu_seqlens_q=ints([0, *itertools.accumulate(queries)]),
            cu_seqlens_k=ints(self.starts),
            page_table_1=slots,
            real_page_table=table,
            dsa_extend_seq_lens_list=queries,
            dsa_seqlens_expanded=visible,
            **dict.fromkeys(unread),
            **more,
        )
        method = TopkTransformMethod.RAGGED if case.ragged else TopkTransformMethod.PAGED
        self.metadata = DSAIndexerMetadata(
            attention, method, DSATopKBackend(case.backend), schedule, per_row
        )
        modes = {"decode": "DECODE", "verify": "TARGET_VERIFY", "prefill": "EXTEND"}
        self.batch = SimpleNamespace(
            forward_mode=ForwardMode[modes[case.phase]],
            seq_lens_cpu=case.lengths,
            extend_seq_lens_cpu=counts,
            attn_cp_metadata=None,
        )

    def __call__(self) -> torch.Tensor:
        self.module.get_token_to_kv_pool = lambda: self.pool
        name = "_get_topk_ragged" if self.case.phase == "prefill" else "_get_topk_paged"
        return getattr(self.indexer, name)(self.batch, 0, self.q, self.weights, self.metadata)


def layers_for(name: str) -> tuple[Callable[[], torch.Tensor], int]:
    case = CASES[name]
    count = PREFILL_LAYERS if case.phase == "prefill" else DECODE_LAYERS
    steps = [Step(case, "cuda") for _ in range(count)]
    return lambda: [step() for step in steps][-1], count
