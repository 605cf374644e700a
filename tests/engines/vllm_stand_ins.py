"""What vLLM's Python needs to run without a GPU. Where there is one, its own kernels run."""

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from unittest import mock

import torch

HAS_GPU = torch.cuda.is_available()
OPS = ("top_k_per_row_prefill", "top_k_per_row_decode", "persistent_topk", "cooperative_topk")
_kept = []


class _Absent(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Packages that vLLM imports, and that an indexer never calls."""

    NAMES = ("llguidance", "xgrammar", "openai", "openai_harmony", "prometheus_client")

    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] in self.NAMES:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module):
        def attribute(name):
            if name.startswith("__"):
                raise AttributeError(name)
            return mock.MagicMock

        module.__getattr__ = attribute


def _skip_init(package):
    """A model's package would import the whole model, with its image processors."""
    sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))


def scores_of(q, weights, keys, scales):
    dots = torch.einsum("rhd,nd->rhn", q.float(), keys.float()).relu()
    return (dots * weights[..., None]).sum(1) * scales


def keys_of(cache, pages):
    blocks = cache.flatten(1)[pages.long()]
    keys, scales = (part.contiguous() for part in blocks.split(64 * 128, 1))
    return keys.view(torch.float8_e4m3fn).view(-1, 128), scales.view(torch.float32).flatten()


def _dense_logits(q, kv, weights, starts, ends, width, logits_dtype):
    columns = (starts[:, None] + torch.arange(width)).clamp(max=len(kv[0]) - 1)
    logits = scores_of(q[0], weights, *kv).gather(1, columns)
    return logits.masked_fill(torch.arange(width) >= (ends - starts)[:, None], torch.inf)


def _paged_logits(q, cache, weights, lengths, table, schedule, width, logits_dtype):
    requests = zip(q[0], weights.view(q[0].shape[:3]), table, strict=False)
    logits = torch.cat([scores_of(q, w, *keys_of(cache, pages)) for q, w, pages in requests])
    return logits[:, :width].masked_fill(torch.arange(width) >= lengths.view(-1, 1), torch.inf)


def _gather(cache, keys, scales, table, starts):
    for pages, start, end in zip(table, starts, starts[1:], strict=False):
        own_keys, own_scales = keys_of(cache, pages)
        keys[start:end] = own_keys[: end - start]
        scales.view(torch.float32)[start:end, 0] = own_scales[: end - start]


def _define_ops():
    """With the schemas in vLLM's extension, and kernels that say that they ran."""
    path = next(iter(importlib.util.find_spec("vllm").submodule_search_locations))
    with open(f"{path}/_C_stable_libtorch.abi3.so", "rb") as file:
        data = file.read()
    _kept.append(library := torch.library.Library("_C", "FRAGMENT"))

    def stock(*args):
        raise NotImplementedError("vLLM's own kernel")

    for name in OPS:
        start = data.index(f"\0{name}(Tensor".encode()) + 1
        library.define(data[start : data.index(b"\0", start)].decode())
        library.impl(name, stock, "CPU")
    sys.modules["vllm._C_stable_libtorch"] = type(sys)("vllm._C_stable_libtorch")


def install():
    sys.meta_path.append(_Absent())
    if HAS_GPU:
        return
    # With the second, vLLM keeps Triton although it has no driver.
    os.environ.update(TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="")
    _define_ops()
    torch.accelerator.empty_cache = lambda: None
    from vllm import platforms

    platform = platforms.interface.UnspecifiedPlatform
    platforms._current_platform = platform()  # although NVML may see a GPU
    platform.dispatch_key = "CPU"
    platform.num_compute_units = classmethod(lambda cls, device=0: 132)
    platform.is_pin_memory_available = classmethod(lambda cls: False)


def import_indexer():
    import vllm.model_executor.layers.sparse_attn_indexer  # noqa: F401
    from vllm import _custom_ops
    from vllm.utils import deep_gemm
    from vllm.v1.attention.backends.mla import index_group
    from vllm.v1.worker.workspace import init_workspace_manager

    for model in ("glm5next", "qwen4_exp", "nemotron_shortcut"):
        _skip_init(f"vllm.models.{model}")
    init_workspace_manager(torch.device("cuda:0" if HAS_GPU else "cpu"))
    if not HAS_GPU:
        deep_gemm._fp8_fp4_mqa_logits_impl = _dense_logits
        deep_gemm._fp8_fp4_paged_mqa_logits_impl = _paged_logits
        _custom_ops.cp_gather_indexer_k_quant_cache = _gather
        streams = {"Stream": lambda device: mock.MagicMock(), "Event": mock.MagicMock}
        index_group.torch = mock.Mock(wraps=torch, int32=torch.int32, **streams)
        index_group.current_stream = mock.MagicMock
