"""Times a layer's indexer step through vLLM's own Python, without the plugin and with it.

A step is `sparse_attn_indexer`, and then sparse MLA's translation of the indices, as Hopper's
default back end asks for it. Projections and the attention itself are left out, and a decode's plan
is shared by 16 layers. vLLM and topkgen must both be installed.
"""

import argparse
import csv
import importlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

PAGE, HEAD_SIZE, LATENT = 64, 128, 576
MODES = {"stock": "0", "topk": "topk", "plugin": "1"}
DECODE_LAYERS, PREFILL_LAYERS, REPEATS = 16, 2, 15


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
    "decode 16 x 32K next_n 2": Case([32768] * 16, 2, 1),
    "decode 16 x 32K next_n 4": Case([32768] * 16, 4, 3),
    "prefill 4096 of 8K": Case([8192], 4096),
    "prefill 2048 of 64K": Case([65536], 2048),
    "prefill 4 x 1024 of 8K": Case([8192] * 4, 1024),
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


def _median_us(run: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def measure(case: Case) -> tuple[float, float, torch.Tensor]:
    """A layer's time in a graph and eagerly, and the sorted slots."""
    torch.manual_seed(0)
    layers = DECODE_LAYERS if case.queries == case.drafts + 1 else PREFILL_LAYERS
    pages = sum(-(-length // PAGE) for length in case.lengths)
    model = Model("cuda", layers, pages, drafts=case.drafts)
    model.schedule(case.lengths, [case.queries] * len(case.lengths))
    model.step()
    eager_us = _median_us(model.step)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        slots, _ = model.step()
    slots.fill_(-2)
    # Back to back, so that the launch of a graph and the wait do not count.
    graph_us = _median_us(lambda: [graph.replay() for _ in range(8)]) / 8
    return graph_us / layers, eager_us / layers, slots.sort().values.cpu()


def _measure_all(names: Sequence[str], path: Path) -> None:
    from vllm.plugins import load_general_plugins

    load_general_plugins()
    if os.environ["TOPKGEN_PLUGIN"] != "0" and "topkgen.plugins.vllm" not in sys.modules:
        raise SystemExit("vLLM did not load the plugin: install topkgen, and check VLLM_PLUGINS")
    importlib.import_module("vllm.model_executor.layers.sparse_attn_indexer")
    from vllm.v1.worker.workspace import init_workspace_manager

    init_workspace_manager(torch.device("cuda", 0))
    with torch.inference_mode():
        torch.save({name: measure(CASES[name]) for name in names}, path)


def _most_swapped(ours: torch.Tensor, theirs: torch.Tensor) -> int:
    at = torch.searchsorted(theirs, ours).clamp_(max=theirs.shape[1] - 1)
    return int((theirs.gather(1, at) != ours).sum(1).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", type=argparse.FileType("w"), default=sys.stdout)
    parser.add_argument("--case", default="", help="only those with this in their name")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (names := [name for name in CASES if options.case in name]):
        parser.error(f"no case has {options.case!r} in its name")
    if options.child:
        _measure_all(names, options.child)
        return
    if not torch.cuda.is_available():
        parser.error("this needs a GPU")

    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for mode, setting in MODES.items():  # a plugin lasts as long as its process
            path = Path(folder, mode)
            command = [
                sys.executable,
                "-m",
                __spec__.name,
                "--case",
                options.case,
                f"--child={path}",
            ]
            subprocess.run(command, env=os.environ | {"TOPKGEN_PLUGIN": setting}, check=True)
            runs.append(torch.load(path))
    print(torch.cuda.get_device_name(), file=sys.stderr)
    table = csv.writer(options.csv, lineterminator="\n")
    table.writerow(["engine", "case", *(f"{m}{how}_us" for how in ("", "_eager") for m in MODES)])
    for name in names:
        graph_us, eager_us, slots = zip(*(run[name] for run in runs), strict=True)
        # vLLM leaves a tie at the cut open.
        if not torch.equal(slots[1], slots[2]) or _most_swapped(slots[1], slots[0]) > 1:
            raise SystemExit(f"{name}: the selections differ")
        table.writerow(["vllm", name, *(f"{us:.1f}" for us in (*graph_us, *eager_us))])


if __name__ == "__main__":
    main()
