"""Stand-ins for what SGLang needs but a CPU or a small install cannot have.

`write` makes the compiled companions, as files, since the plugin reads their source.
"""

import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from unittest.mock import MagicMock

# SGLang's indexer imports them on the way, and never calls them.
UNUSED = (
    *("sglang.srt.hf_transformers", "sglang.srt.parser"),
    *("compressed_tensors", "dill", "gguf", "torchvision"),
)

SGL_KERNEL = """
def fast_topk_v2(score, lengths, topk, row_starts=None):
    raise AssertionError("the stock kernel ran")

def fast_topk_transform_fused(
    score, lengths, page_table_size_1, cu_seqlens_q, topk, row_starts=None
):
    raise AssertionError("the stock kernel ran")

def fast_topk_transform_ragged_fused(score, lengths, topk_indices_offset, topk, row_starts=None):
    raise AssertionError("the stock kernel ran")
"""

# What lies outside a window would win, if it were read.
DEEP_GEMM = """
import torch

def _scores(q, keys, scales, weights):
    products = torch.einsum("rhd,jd->rhj", q.float(), keys.view(torch.float8_e4m3fn).float())
    return (products.relu() * weights[:, :, None]).sum(1) * scales

def _within(scores, starts, ends):
    columns = torch.arange(scores.shape[1])
    outside = (columns < starts[:, None]) | (columns >= ends[:, None])
    padded = torch.full((len(scores), -(-scores.shape[1] // 256) * 256), 1e30)
    return padded[:, : scores.shape[1]].copy_(scores.masked_fill(outside, 1e30))

def fp8_mqa_logits(q, kv, weights, ks, ke, clean_logits=False, max_seqlen_k=0):
    scores = _scores(q, *kv, weights)
    if max_seqlen_k:
        columns = (ks[:, None] + torch.arange(max_seqlen_k)).clamp(max=scores.shape[1] - 1)
        return _within(scores.gather(1, columns), ks * 0, ke - ks)
    return _within(scores, ks, ke)

def fp8_paged_mqa_logits(q, cache, weights, lengths, table, schedule, width, clean_logits=False):
    rows = []
    for own_q, own_weights, blocks in zip(q, weights.view(*q.shape[:3]), table):
        pages = cache.flatten(1)[blocks]
        scales = pages[:, 8192:].contiguous().view(torch.float32).flatten()
        rows.append(_scores(own_q, pages[:, :8192].reshape(-1, 128), scales, own_weights))
    return _within(torch.cat(rows)[:, :width], lengths.flatten() * 0, lengths.flatten())

def get_paged_mqa_logits_metadata(lengths, block, sms):
    return torch.zeros(sms + 1, 2, dtype=torch.int32)
"""


def write(folder):
    files = {
        "sgl_kernel/__init__.py": "from sgl_kernel.top_k import *",
        "sgl_kernel/top_k.py": SGL_KERNEL,
        "deep_gemm/__init__.py": DEEP_GEMM,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


class _Anything(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return MagicMock(name=name)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        if f"{name}.".startswith(tuple(f"{unused}." for unused in UNUSED)):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return _Anything(spec.name)

    def exec_module(self, module):
        pass


def install():
    sys.modules["vllm"] = None  # without a GPU, SGLang would borrow its kernels
    sys.meta_path.insert(0, _Finder())
