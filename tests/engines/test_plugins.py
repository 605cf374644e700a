"""What the plugins share: the variable, the check at start-up, and the replacing itself."""

import importlib
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest
import topkgen_plugin

KERNELS = """
def fast_topk(scores, k=4, *, out=None):
    return "stock"

def pick(scores, method=fast_topk):
    return method(scores)

class Indexer:
    @staticmethod
    def score(q):
        # Anything may stand here.
        return q
"""
LAYER = "from toy.kernels import fast_topk\n\ndef forward(scores):\n    return fast_topk(scores)\n"


@pytest.mark.parametrize(
    ("text", "mode"),
    [("", None), ("0", None), ("Off", None), ("1", "all"), ("true", "all"), (" TopK\r", "topk")],
)
def test_the_variable(text, mode, monkeypatch):
    monkeypatch.setenv("TOPKGEN_PLUGIN", text)
    assert topkgen_plugin.setting() == mode


def test_a_wrong_variable_stops_the_engine(monkeypatch):
    monkeypatch.setenv("TOPKGEN_PLUGIN", "top-k")
    with pytest.raises(SystemExit, match="TOPKGEN_PLUGIN is 'top-k', but must be 0, 1 or topk"):
        topkgen_plugin.sglang()


def test_without_the_variable_nothing_is_imported(installed):
    code = """
import sys, importlib.metadata
for group in ("sglang.srt.plugins", "vllm.general_plugins"):
    importlib.metadata.entry_points(group=group)["topkgen"].load()()
assert not {"topkgen", "torch", "wrapt"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], env=installed(), check=True)


def test_a_broken_install_stops_the_engine(monkeypatch):
    monkeypatch.setenv("TOPKGEN_PLUGIN", "1")
    monkeypatch.setitem(sys.modules, "topkgen", None)
    with pytest.raises(SystemExit, match=r"the plugin could not start: .*topkgen"):
        topkgen_plugin.vllm()


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """An engine of two modules. `write` may change them before `install`."""
    pytest.importorskip("torch")
    from topkgen import plugins
    from topkgen.plugins._engine import Engine, Hook

    def write(name, text):
        (tmp_path / "toy" / name).write_text(textwrap.dedent(text))
        importlib.invalidate_caches()

    def ours(scores, k=4, *, out=None):
        return "ours"

    def doubled(original, q):
        return 2 * original(q)

    engine = Engine(
        package="toy",
        title="Toy",
        tested="Toy 1.0",
        hooks=(
            Hook("toy.kernels", "fast_topk", ours),
            Hook(
                "toy.kernels",
                "Indexer.score",
                doubled,
                job="scoring",
                wraps=True,
                digest="f5694ff504d9",
            ),
            Hook("toy_extras.kernels", "top_k", ours),
        ),
        companions=("toy_extras",),
        sparse_code=("*.py",),
        left_alone={"for another vendor": ("*_hip.py",)},
        unrelated=("pad_topk",),
        confined={"our_plan": ("layer.py",)},
        allow_list="TOY_PLUGINS",
    )
    (tmp_path / "toy").mkdir()
    for name, text in {"__init__.py": "", "kernels.py": KERNELS, "layer.py": LAYER}.items():
        write(name, text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(plugins, "_installed", set())
    monkeypatch.setattr("wrapt.importer._post_import_hooks", {})
    yield SimpleNamespace(
        write=write,
        install=lambda scoring=True: plugins.install(engine, scoring=scoring),
        module=lambda name: importlib.import_module(f"toy.{name}"),
    )
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


@pytest.mark.parametrize("is_imported_first", [False, True])
@pytest.mark.parametrize("scoring", [False, True])
def test_every_way_to_a_function_is_replaced_once(toy, is_imported_first, scoring, capsys):
    if is_imported_first:
        toy.module("layer")
    toy.install(scoring)
    toy.install(scoring)
    assert ("toy.kernels" in sys.modules) == is_imported_first
    kernels = toy.module("kernels")
    assert toy.module("layer").forward(0) == kernels.fast_topk(0) == kernels.pick(0) == "ours"
    assert kernels.Indexer().score(3) == (6 if scoring else 3)
    (line,) = capsys.readouterr().err.splitlines()
    assert "replaced 1 top-k function" in line


@pytest.mark.parametrize(
    ("old", "new", "mismatch"),
    [
        ("def fast_topk", "def quick", "toy.kernels.fast_topk is missing"),
        ("out=None", "out=None, stable=False", "has a new parameter `stable`"),
        ("k=4", "k=8", "has a new default, `k=8`"),
        ("scores, k=4", "k=4", "has lost its parameter `scores`"),
        ("scores, k=4", "k, scores", "has `k` as parameter 1"),
        ("k=4, *, out", "k=4, out", "has `out` as parameter 3"),
        ("return q", "return -q", "Indexer.score has changed"),
        ("method(scores)", "scores.topk(4)", r"kernels.py:6: \.topk is a top-k or logits call"),
        ("return method(scores)", "from fast import mqa_logits as f", "fast.mqa_logits is a"),
        ("return method(scores)", "import fast; return [fast.top_k]", "fast.top_k is a"),
        ("return method(scores)", "topk_kernel[(1,)](scores)", "topk_kernel is a"),
        (
            "method(scores)",
            "scores.our_plan",
            "kernels.py is new among the files that use `our_plan`",
        ),
    ],
)
def test_a_mismatch_stops_start_up_with_nothing_replaced(toy, old, new, mismatch):
    toy.write("kernels.py", KERNELS.replace(old, new).replace("=fast_topk", "=None"))
    with pytest.raises(
        SystemExit, match=rf"(?s)cannot switch Toy:.*{mismatch}.*tested with Toy 1.0"
    ):
        toy.install()
    functions = filter(callable, vars(toy.module("kernels")).values())
    assert {function.__module__ for function in functions} == {"toy.kernels"}


def test_harmless_changes_pass(toy):
    toy.write("kernels.py", KERNELS.replace("Anything", "More").replace("\n", "\r\n"))
    toy.write("ops_hip.py", "import torch\n\ndef f(scores):\n    return torch.topk(scores, 1)")
    toy.write(
        "more.py", "import fast\n\ndef my_topk():\n    fast.pad_topk()\n\nmy_topk_0 = my_topk"
    )
    toy.install()
    assert toy.module("layer").forward(0) == "ours"


def test_the_selection_alone_does_not_rely_on_the_scoring(toy):
    toy.write("kernels.py", KERNELS.replace("return q", "return -q"))
    toy.install(scoring=False)
    assert toy.module("layer").forward(0) == "ours"


def test_a_failure_at_import_is_not_swallowed(toy):
    toy.write("kernels.py", KERNELS + "\ndel fast_topk\n")
    toy.install()
    with pytest.raises(SystemExit, match=r"cannot switch Toy:\n  toy\.kernels: AttributeError"):
        toy.module("kernels")
