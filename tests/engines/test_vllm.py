"""The plugin under vLLM's own loader. What it replaces lasts, so each setting has a process."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("vllm")

HERE = Path(__file__).resolve().parent
VLLM = Path(importlib.util.find_spec("vllm").origin).parent
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "vllm_model", "--noconftest"]

LOAD = """
import sys, torch, vllm_stand_ins
from vllm.plugins import load_general_plugins
vllm_stand_ins.install()
try:
    load_general_plugins()
finally:
    print("imported:", *{"topkgen", "topkgen_plugin"} & set(sys.modules))
    try:
        torch.ops._C.persistent_topk(*[torch.zeros(1, 1)] * 4, 1, 1)
    except NotImplementedError as error:
        print(error)
"""


def start(installed, arguments, *paths, **variables):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=installed(*paths, HERE, HERE.parents[1], **variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_cases(installed, **variables):
    arguments = [*PYTEST, "-s", *map(str, sorted(HERE.glob("vllm_*_cases.py")))]
    children = {
        mode: start(installed, arguments, TOPKGEN_PLUGIN=mode, **variables)
        for mode in ("1", "topk")
    }
    outputs = {mode: child.communicate()[0] for mode, child in children.items()}
    for mode, output in outputs.items():
        print(output)
        assert children[mode].returncode == 0, f"TOPKGEN_PLUGIN={mode}"
        assert output.count("top-k functions") == 1
        assert ("the fp8 logits" in output) == (mode == "1")


def test_the_cases(installed):
    run_cases(installed, CUDA_VISIBLE_DEVICES="")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_cases_on_cuda(installed):
    run_cases(installed)


def test_nothing_changes_without_the_variable(installed):
    child = start(installed, ["-c", LOAD], CUDA_VISIBLE_DEVICES="")
    assert child.communicate()[0].endswith("imported: topkgen_plugin\nvLLM's own kernel\n")
    assert child.returncode == 0


def overlay(root, edits):
    """vLLM under `root`, as links but for the edited files."""

    def link(folder):
        (root / "vllm" / folder).mkdir()
        for source in (VLLM / folder).iterdir():
            name = folder / source.name
            if str(name) in edits:
                old, new = edits[str(name)]
                text = source.read_bytes()
                assert old in text
                (root / "vllm" / name).write_bytes(text.replace(old, new))
            elif any(name in Path(edited).parents for edited in edits):
                link(name)
            elif source.name != "__pycache__":
                (root / "vllm" / name).symlink_to(source)

    link(Path())


def test_a_changed_vllm_stops_with_nothing_replaced(installed, tmp_path):
    layers = "model_executor/layers"
    overlay(
        tmp_path,
        {
            "_C_stable_libtorch.abi3.so": (b"int max_seq_len) ->", b"int min_seq_len) ->"),
            f"{layers}/indexer_topk.py": (b"row_starts: torch", b"row_begins: torch"),
            f"{layers}/sparse_attn_indexer.py": (b"] = -1\n", b"] = -2\n"),
            f"{layers}/sparse_mqa_indexer.py": (b"import torch\n", b"import torch; torch.topk\n"),
        },
    )
    child = start(installed, ["-c", LOAD], tmp_path, TOPKGEN_PLUGIN="topk", CUDA_VISIBLE_DEVICES="")
    output = child.communicate()[0]
    assert child.returncode == 1
    for words in (
        "torch.ops._C.persistent_topk has a new schema",
        "SparseIndexerTopk.forward_prefill has a new parameter `row_begins`",
        "sparse_attn_indexer.sparse_attn_indexer has changed",
        "torch.topk is a top-k or logits call that topkgen does not know",
        "It was tested with vLLM 0.35.0",
        "vLLM's own kernel",
    ):
        assert words in output
