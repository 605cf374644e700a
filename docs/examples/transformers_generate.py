"""Generates from a small DeepSeek-V3.2 with random weights, with and without topkgen.

    python docs/examples/transformers_generate.py [--context 32768 --topk 2048 ...]

The indexer's scores are sums of ReLUs, so they can tie, above all at zero. By default transformers
calls torch.topk, which may keep any of the tied keys: that run has topkgen's tokens for certain
only if no tie falls on the edge of a selection. Its `deterministic=True` keeps the low index, as
topkgen does. So that run must have the same tokens and logits, or the exit status is 1.
"""

import argparse
import functools
import sys
import time
from typing import Any, NamedTuple
from unittest import mock

import torch
from topkgen.compat.transformers import disable, enable
from transformers import DeepseekV32Config, DeepseekV32ForCausalLM
from transformers.models.deepseek_v32 import modeling_deepseek_v32 as modeling

VOCABULARY = 1024


class Run(NamedTuple):
    tokens: torch.Tensor
    logits: torch.Tensor
    seconds: float


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    sizes = {
        "context": (1024, "tokens in each prompt"),
        "topk": (128, "keys that a token attends to"),
        "new-tokens": (16, "tokens to generate"),
        "batch": (1, "prompts"),
        "layers": (2, "layers"),
        "index-heads": (16, "heads of the indexer; with few, many scores are zero"),
        "chunk": (2048, "tokens of the prompt in one forward pass, which bounds the memory"),
    }
    for name, (default, meaning) in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} ({default})")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    for name in sizes:
        if getattr(options, name.replace("-", "_")) < 1:
            parser.error(f"--{name} must be at least 1")
    if options.context <= options.topk:
        parser.error("--context must exceed --topk, or no key of the prompt is discarded")
    return options


def build_model(options: argparse.Namespace) -> Any:
    config = DeepseekV32Config(
        vocab_size=VOCABULARY,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=options.layers,
        first_k_dense_replace=options.layers,
        num_attention_heads=2,
        num_key_value_heads=2,
        q_lora_rank=64,
        kv_lora_rank=64,
        qk_nope_head_dim=32,
        qk_rope_head_dim=32,
        v_head_dim=64,
        index_n_heads=options.index_heads,
        index_head_dim=64,
        index_topk=options.topk,
        max_position_embeddings=options.context + options.new_tokens,
        initializer_range=0.2,  # large enough that the tokens depend on which keys are kept
        eos_token_id=None,
    )
    dtype = torch.float32 if options.device == "cpu" else torch.bfloat16
    return DeepseekV32ForCausalLM(config).to(options.device, dtype).eval()


def generate(model: Any, prompts: torch.Tensor, options: argparse.Namespace) -> Run:
    """Runs twice, and times the second."""
    for _ in range(2):
        start = time.perf_counter()
        output = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=options.new_tokens,
            prefill_chunk_size=options.chunk,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[:, options.context :].cpu()  # waits for the GPU
        seconds = time.perf_counter() - start
    return Run(tokens, torch.stack(output.logits), seconds)


def main() -> int:
    options = parse_options()
    torch.manual_seed(0)
    model = build_model(options)
    prompts = torch.randint(VOCABULARY, (options.batch, options.context)).to(options.device)
    print(f"Keeping {options.topk} of {options.context} keys, on {options.device}")

    default = generate(model, prompts, options)
    stable = functools.partial(modeling.select_topk_indices, deterministic=True)
    with mock.patch.object(modeling, "select_topk_indices", stable):
        deterministic = generate(model, prompts, options)
    enable()  # all that a program needs
    ours = generate(model, prompts, options)
    disable()

    print(f"{'topkgen':28}{ours.seconds:8.3f} s")
    for name, run in (("transformers", default), ("transformers, deterministic", deterministic)):
        tokens = "equal" if run.tokens.equal(ours.tokens) else "differ"
        logits = "equal" if run.logits.equal(ours.logits) else "differ"
        print(f"{name:28}{run.seconds:8.3f} s   tokens {tokens}, logits {logits}")
    if not (ours.tokens.equal(deterministic.tokens) and ours.logits.equal(deterministic.logits)):
        print("error: topkgen differs from the deterministic run", file=sys.stderr)
        return 1
    if not default.logits.equal(deterministic.logits):
        print("torch.topk broke a tie another way, so the two runs of transformers differ too")
    return 0


if __name__ == "__main__":
    sys.exit(main())
