"""topkgen.compat.transformers against the installed transformers."""

import importlib
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers", minversion="5.27")

import topkgen  # noqa: E402
from topkgen.compat.transformers import TESTED_VERSION, disable, enable, models  # noqa: E402

EXAMPLE = Path(__file__).parents[2] / "docs/examples/transformers_generate.py"
MODELS = models()


def module_of(model):
    return importlib.import_module(f"transformers.models.{model}.modeling_{model}")


def functions():
    return [module_of(model).select_topk_indices for model in MODELS]


@pytest.fixture(autouse=True)
def _switch_back():
    yield
    disable()


@pytest.fixture
def calls(monkeypatch):
    """The width and k of each selection that topkgen makes."""
    seen, real = [], topkgen.topk

    def spy(scores, k, **options):
        seen.append((scores.shape[-1], k))
        return real(scores, k, **options)

    monkeypatch.setattr(topkgen, "topk", spy)
    return seen


def original_and_ours(model="deepseek_v32"):
    original = module_of(model).select_topk_indices
    enable()
    return original, module_of(model).select_topk_indices


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def distinct_scores(device, width=700):
    """Rows from empty to full, with a NaN and an infinity where they reach so far."""
    scores = torch.rand(2, 8, width, device=device).argsort().float() - width // 2
    scores[..., 150], scores[..., 250] = torch.nan, torch.inf
    lengths = torch.linspace(0, width, 8, device=device)[:, None]
    return scores.masked_fill(torch.arange(width, device=device) >= lengths, -torch.inf)


def test_enable_is_idempotent_and_disable_undoes_it():
    originals = functions()
    assert enable() == MODELS
    assert {"deepseek_v32", "glm_moe_dsa"} <= set(MODELS)
    assert len(MODELS) == 14 or transformers.__version__ != TESTED_VERSION
    ours = functions()
    assert {function.__module__ for function in ours} == {"topkgen.compat.transformers"}
    assert enable() == MODELS
    assert functions() == ours
    for _ in range(2):
        disable()
        assert functions() == originals


def test_disable_leaves_a_later_replacement():
    module = module_of("deepseek_v32")
    enable()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "select_topk_indices", max)
        disable()
        assert module.select_topk_indices is max


def test_enable_before_any_import():
    program = """
import sys
from topkgen.compat.transformers import enable, models
assert models() and "transformers" not in sys.modules
enable()
from transformers.models.glm_moe_dsa.modeling_glm_moe_dsa import select_topk_indices
assert select_topk_indices.__module__ == "topkgen.compat.transformers"
loaded = [name for name in sys.modules if ".models." in name and ".modeling_" in name]
assert len(loaded) < 2 * len(models()), loaded
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("model", MODELS)
def test_each_function_equals_its_original(device, calls, model):
    original, ours = original_and_ours(model)
    distinct = distinct_scores(device)
    tied = distinct.div(50).round().relu()
    for budget in (1, 64, 512, 700, 2048):
        calls.clear()
        assert_same(ours(distinct, budget), original(distinct, budget))
        for scores in (tied, tied.bfloat16(), tied.half()):
            want = original(scores, budget, deterministic=True)
            assert_same(ours(scores, budget, deterministic=True), want)
            assert_same(ours(scores, budget), want)
        assert calls == [(700, min(budget, 700))] * 7


def test_other_layouts_and_a_large_budget(device):
    original, ours = original_and_ours()
    scores = distinct_scores(device)
    for each in (scores[0, 5], scores[None], scores.transpose(0, 1), scores[..., ::2]):
        assert_same(ours(each, 64), original(each, 64))
    scores = distinct_scores(device, 20000)
    assert_same(ours(scores, 17000), original(scores, 17000))


def test_the_rest_goes_to_the_original(device, calls):
    original, ours = original_and_ours()
    calls.clear()
    scores = distinct_scores(device)
    for each, budget in ((scores.double(), 9), (scores, 0), (scores[..., :0], 9), (scores[:0], 9)):
        assert_same(ours(each, budget), original(each, budget))
    assert ours(scores.to("meta"), 9).shape == (2, 8, 9)
    assert_same(torch.vmap(lambda each: ours(each, 9))(scores), original(scores, 9))
    with pytest.raises(RuntimeError, match="k"):
        ours(scores, -1)
    assert not calls


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_code_follows_the_switch(device, dynamic):
    from torch._dynamo.backends.common import aot_autograd

    module, uses_topkgen = module_of("deepseek_v32"), []

    def compiler(graph, _):
        uses_topkgen.append("topkgen" in graph.code)
        return graph

    def step(scores):
        return module.select_topk_indices(scores, 512)

    torch.compiler.reset()
    backend = aot_autograd(fw_compiler=compiler)
    compiled = torch.compile(step, fullgraph=True, dynamic=dynamic, backend=backend)
    inputs = [distinct_scores(device, width).requires_grad_() for width in (700, 300)]
    want = [step(scores) for scores in inputs]
    assert_same(compiled(inputs[0]), want[0])
    enable()
    assert_same([compiled(scores) for scores in inputs], want)
    assert uses_topkgen[:2] == [False, True]
    assert all(uses_topkgen[1:])


SMALL = {
    "vocab_size": 128, "hidden_size": 64, "intermediate_size": 64, "moe_intermediate_size": 32,
    "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2,
    "pad_token_id": None, "bos_token_id": None, "eos_token_id": None,
}  # fmt: skip
# With 32 heads a score is hardly ever zero, so torch.topk meets no tie.
INDEXER = {"index_topk": 16, "index_n_heads": 32, "index_head_dim": 32}
LATENT = {
    **INDEXER, "num_key_value_heads": 2, "q_lora_rank": 32, "kv_lora_rank": 32,
    "qk_rope_head_dim": 16, "qk_nope_head_dim": 16, "v_head_dim": 16,
    "mlp_layer_types": ["dense"] * 2,
}  # fmt: skip
CONFIGS = {
    "deepseek_v32": LATENT,
    "glm_moe_dsa": LATENT,
    "axk2": LATENT,
    "hy_v4": LATENT,
    "deepseek_v4": {
        **INDEXER, "head_dim": 64, "q_lora_rank": 32, "o_groups": 2, "o_lora_rank": 16,
        "n_routed_experts": 2, "num_experts_per_tok": 1, "sliding_window": 8,
        "layer_types": ["compressed_sparse_attention"] * 2, "mlp_layer_types": ["moe"] * 2,
    },
}  # fmt: skip


@pytest.mark.parametrize("name", CONFIGS)
def test_a_built_model_keeps_its_logits_and_gradients(device, calls, name):
    config = transformers.AutoConfig.for_model(name, **SMALL, **CONFIGS[name])
    model = transformers.AutoModelForCausalLM.from_config(config).to(device)
    tokens = torch.randint(128, (2, 96), device=device)
    mask = torch.ones_like(tokens)
    mask[1, :7] = 0

    def run():
        logits = model(tokens, attention_mask=mask).logits
        (gradient,) = torch.autograd.grad(logits.sum(), model.get_input_embeddings().weight)
        options = {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True}
        return (logits, *model.generate(tokens, attention_mask=mask, **options).logits), gradient

    want_logits, want_gradient = run()
    enable()
    calls.clear()
    logits, gradient = run()
    assert_same(logits, want_logits)
    # A GPU's backward pass adds in any order.
    torch.testing.assert_close(gradient, want_gradient, rtol=1e-3, atol=1e-2)
    assert len(calls) >= 4
    assert all(width > k for width, k in calls)


def changed(change):
    return lambda original: (
        lambda scores, budget, deterministic=False: change(original, scores, budget, deterministic)
    )


MISMATCHES = {
    r"takes \(scores, k\) instead": lambda original: lambda scores, k: original(scores, k),
    "not a function": lambda original: None,
    "int32.* for distinct scores": changed(lambda f, *args: f(*args).int()),
    "for distinct scores": changed(lambda f, *args: f(*args).sort().values),
    "raises .* above the width": changed(lambda f, scores, k, _: scores.topk(k).indices),
    "for masked scores": changed(lambda f, *args: f(*args).clamp_min(0)),
    "for NaN": changed(lambda f, x, *args: f(x.masked_fill(x.isnan(), -torch.inf), *args)),
}


@pytest.mark.parametrize("message", MISMATCHES)
def test_a_mismatch_switches_nothing(monkeypatch, message):
    last = module_of(MODELS[-1])
    monkeypatch.setattr(last, "select_topk_indices", MISMATCHES[message](last.select_topk_indices))
    before = functions()
    with pytest.raises(RuntimeError, match=f"{MODELS[-1]}.*{message}.*with .* {TESTED_VERSION}"):
        enable()
    assert functions() == before


def test_a_model_that_cannot_be_imported(monkeypatch):
    before = functions()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module_of(MODELS[-1]).__name__, None)
        with pytest.raises(RuntimeError, match=f"{MODELS[-1]} cannot be imported"):
            enable()
    assert functions() == before


def test_an_old_or_missing_transformers(monkeypatch, tmp_path):
    (tmp_path / "models/llama").mkdir(parents=True)
    (tmp_path / "models/llama/modeling_llama.py").write_text("def forward(x): ...\n")
    spec = SimpleNamespace(submodule_search_locations=[str(tmp_path)])
    monkeypatch.setitem(
        sys.modules, "transformers", SimpleNamespace(__spec__=spec, __version__="4.0")
    )
    assert models() == []
    with pytest.raises(RuntimeError, match=rf"4\.0, no model has select_topk.*{TESTED_VERSION}"):
        enable()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModuleNotFoundError, match="transformers is not installed"):
        enable()


def run_example(monkeypatch, device, *options):
    sizes = ["--context=192", "--topk=32", "--new-tokens=4", "--chunk=128", f"--device={device}"]
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *sizes, *options])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    return stop.value.code


@pytest.mark.parametrize("heads", [2, 32])
def test_the_example(device, monkeypatch, capsys, calls, heads):
    assert run_example(monkeypatch, device, f"--index-heads={heads}") == 0
    # With 2 heads, a quarter of the scores tie at zero.
    assert capsys.readouterr().out.count("tokens equal, logits equal") >= (1 if heads == 2 else 2)
    assert (195, 32) in calls


def test_the_example_notices_a_wrong_selection(monkeypatch, capsys):
    real = topkgen.topk

    def wrong(scores, k, **options):
        return real(scores, k, ties="high" if k == 32 else "low", **options)

    monkeypatch.setattr(topkgen, "topk", wrong)
    assert run_example(monkeypatch, "cpu", "--index-heads=2") == 1
    assert "differs from the deterministic run" in capsys.readouterr().err
