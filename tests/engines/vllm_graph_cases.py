"""Steps in full and in piecewise graphs."""

from types import SimpleNamespace

import pytest
import torch
from vllm_model import (
    APART,
    FUSED,
    TRANSLATED,
    Model,
    decoding,
    needs_gpu,
    times,
)

# isort: split
from vllm.compilation import breakable_cudagraph


def test_a_breakable_graph_replays_the_plugins_indexer(ran, monkeypatch):
    model, breaks = decoding(ran), []
    capture = SimpleNamespace(_capturing=True, add_eager=breaks.append)
    with monkeypatch.context() as patch, model.forward_pass():
        patch.setattr(breakable_cudagraph.BreakableCUDAGraphCapture, "current", lambda: capture)
        patch.setattr(breakable_cudagraph, "_weak_ref_capture_arg", lambda argument: argument)
        model.select("0.indexer")
    with model.forward_pass():
        breaks.pop()()
        model.check(model.translate("0.attention"))
    assert ran() == FUSED


@needs_gpu
@pytest.mark.parametrize("drafts", [0, 1, 2])
@pytest.mark.parametrize("group_layers", [1, 2])
def test_cuda_graph_replays_with_other_lengths(ran, drafts, group_layers):
    model, queries = Model(4, width=131072, drafts=drafts), [drafts + 1] * 64
    for _, name in model.names:
        model.layers[name].impl.index_group.num_layers = group_layers
    model.schedule([70] * 64, queries)
    model.step()
    ran()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        translated = model.step()
    assert ran() == times(4, APART if drafts else FUSED)
    captured = model.batch, model.q, model.weights
    for lengths in ([1024, 3, 500, 129] + [64] * 60, [4, 60, 9, 300] * 16):
        model.schedule(lengths, queries)
        for name in ("seq_lens", "block_table_tensor"):
            getattr(captured[0], name).copy_(getattr(model.batch, name))
        model.batch, model.q, model.weights = captured
        model.build()
        graph.replay()
        model.check(translated)


@needs_gpu
def test_cuda_graph_of_the_attention_alone_keeps_its_translation(ran):
    model = decoding(ran)
    with model.forward_pass():
        model.select("0.indexer")
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            translated = model.translate("0.attention")
    assert ran() == FUSED | TRANSLATED
    graph.replay()
    model.check(translated)
