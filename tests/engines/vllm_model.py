"""Starts vLLM with the plugin, and gives its cases a model, a reference and a count of launches."""

import collections
import os

import pytest
import torch
import vllm_stand_ins as stand_ins
from vllm.plugins import load_general_plugins

from src.tools.bench.peers.engines.vllm import Model as BenchedModel

# In a worker, some of vLLM's modules are imported before the plugins are loaded, and some after.
stand_ins.install()
if os.environ["TOPKGEN_PLUGIN"] == "topk":
    stand_ins.import_indexer()
    load_general_plugins()
else:
    load_general_plugins()
    stand_ins.import_indexer()

import topkgen  # noqa: E402
from vllm.utils import deep_gemm  # noqa: E402
from vllm.v1.attention.backends.mla import sparse_utils  # noqa: E402

DEVICE = "cuda" if stand_ins.HAS_GPU else "cpu"
IS_HOPPER = DEVICE == "cuda" and torch.cuda.get_device_capability() == (9, 0)
SCORES = os.environ["TOPKGEN_PLUGIN"] == "1" and (DEVICE == "cpu" or IS_HOPPER)
K, WIDTH = 128, 1024
FUSED = {"index_topk": 1} if SCORES else {"deep_gemm": 1, "topk": 1}
APART = {"index_scores" if SCORES else "deep_gemm": 1, "topk": 1}
TRANSLATED = {"translation": 1}
needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")


@pytest.fixture(autouse=True)
def ran(monkeypatch):
    """Gives the launches since it was last called."""
    counts = collections.Counter()

    def watch(owner, name, label):
        def counted(*args, **kwargs):
            counts[label] += 1
            return original(*args, **kwargs)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, counted)

    def since():
        seen = dict(+counts)
        counts.clear()
        return seen

    deep_gemm._lazy_init()
    for name in ("topk", "index_topk", "index_scores", "plan"):
        watch(topkgen, name, name)
    watch(deep_gemm, "_fp8_fp4_mqa_logits_impl", "deep_gemm")
    watch(deep_gemm, "_fp8_fp4_paged_mqa_logits_impl", "deep_gemm")
    watch(sparse_utils, "_CONVERT_REQ_INDEX_TO_GLOBAL_INDEX_KERNEL", "translation")
    torch.manual_seed(0)
    with torch.inference_mode():
        yield since


def times(count, launches):
    return {name: count * each for name, each in launches.items()}


def whole_numbers(like, low, high):
    return torch.randint(low, high, like.shape, device=like.device).float().to(like.dtype)


class Model(BenchedModel):
    """With small whole numbers, whose scores are the same in any order of adding."""

    def __init__(self, layers=1, **options):
        super().__init__(DEVICE, layers, 128, **{"width": WIDTH, "k": K, "heads": 32, **options})
        for name, _ in self.names:
            keys, scales = self.layers[name].kv_cache.flatten(1).split(64 * 128, 1)
            for part, dtype, low in ((keys, torch.float8_e4m3fn, -2), (scales, torch.float32, 1)):
                part.view(dtype).copy_(whole_numbers(part.view(dtype), low, 3))

    def schedule(self, lengths, queries, **more):
        super().schedule(lengths, queries, **more)
        self.q, self.weights = whole_numbers(self.q, -2, 3), whole_numbers(self.weights, -2, 3)
        self.rows = [
            (request, length - count + at + 1)
            for request, (length, count) in enumerate(zip(lengths, queries, strict=True))
            for at in range(count)
        ]

    def scores(self):
        """Each token's, in the last layer."""
        cache = self.layers[self.names[-1][0]].kv_cache.cpu()
        table = self.batch.block_table_tensor.cpu()[:, : WIDTH // 64]
        keys = [stand_ins.keys_of(cache, pages) for pages in table]
        for q, weights, (request, length) in zip(self.q, self.weights, self.rows, strict=False):
            scores = stand_ins.scores_of(q[None].cpu(), weights[None].cpu(), *keys[request])
            yield scores[0, : length * 64 // self.page_tokens]

    def check(self, translated=None, stride=64):
        want = [best(scores, self.k) for scores in self.scores()]
        assert self.indices[: len(want)].tolist() == padded(want, self.k)
        if translated is not None:
            table = self.batch.block_table_tensor.tolist()
            slots = [
                [table[request][at // 64] * stride + at % 64 for at in row]
                for (request, _), row in zip(self.rows, want, strict=True)
            ]
            assert translated[0].tolist() == padded(slots, self.k)
            assert translated[1].tolist() == list(map(len, want))


def best(scores, k):
    return sorted(scores.sort(descending=True, stable=True).indices[:k].tolist())


def padded(rows, k):
    return [row + [-1] * (k - len(row)) for row in rows]


def decoding(ran, lengths=(900, 100, 513), queries=(1, 1, 1), **options):
    """A model that has made its first step, and has another batch."""
    model = Model(**options)
    model.schedule(lengths, queries)
    model.step()
    model.schedule(lengths, queries)
    ran()
    return model
