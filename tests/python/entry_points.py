"""A small sound call for each array argument of each public function, read off the binding."""

import numpy as np
import pytest
import topkgen
from index_oracle import exact_operands, pages_of
from topkgen import _native

ROWS, WIDTH, K = 4, 64, 4
CALLS = {
    topkgen.topk: _native.SELECT,
    topkgen.plan: _native.PLAN,
    topkgen.index_scores: _native.INDEX_SCORES,
    topkgen.index_topk: _native.INDEX_TOPK,
}


def _arrays_of(written):
    declarations = [
        (function, parameter.partition("=")[0].split())
        for function, call in CALLS.items()
        for parameter in call.parameters
    ]
    return [
        pytest.param(function, name, id=f"{function.__name__}-{name}")
        for function, (kind, name) in declarations
        if kind.startswith("Tensor") and ("!" in kind) == written
    ]


INPUTS, OUTPUTS = _arrays_of(written=False), _arrays_of(written=True)
ARRAY_ARGUMENTS = INPUTS + OUTPUTS


def arguments_with(function, name):
    """NumPy arguments with `out` and the array called `name`. Each call gives equal new ones."""
    rng = np.random.default_rng(0)
    q, keys, weights, scales = exact_operands(rng, ROWS, 8, WIDTH)

    def ints(*shape, least=1, most=20):
        return rng.integers(least, most, shape, np.int32, endpoint=True)

    arguments = {"out": ints(ROWS, 2 * K + 1), "k": K}
    if function is topkgen.topk:
        arguments["scores"] = rng.standard_normal((ROWS, WIDTH), np.float32)
    elif function is topkgen.plan:
        arguments["out"] = ints(ROWS + 1, 2)
    else:
        arguments |= {"q": q, "keys": keys, "weights": weights, "key_scales": scales}
        if name in ("key_table", "row_to_batch"):
            table = ints(ROWS, 1, least=0, most=0)
            arguments |= {"keys": pages_of(keys, scales), "key_scales": None, "key_table": table}
    if function is topkgen.index_scores:
        arguments["out"] = np.ones((ROWS, WIDTH), np.float32)
        del arguments["k"]
    elif name in ("page_table", "row_to_batch", "table_starts"):
        arguments |= {"page_table": ints(ROWS, WIDTH), "page_size": 2}
    elif name == "token_lens":
        arguments["pool_size"] = 2
    elif function is topkgen.plan and name == "out":
        arguments["lengths"] = ints(ROWS)
    unlike_a_per_row_array = {
        "row_to_batch": ints(ROWS, most=ROWS - 1),
        "plan": ints(ROWS + 1, 2),
        "out_indices": ints(ROWS, K),
        "out_values": np.ones((ROWS, K), np.float32),
        "workspace": np.ones(ROWS * WIDTH, np.float32),
    }
    return {name: unlike_a_per_row_array.get(name, ints(ROWS))} | arguments


def converted(arguments, put):
    return {name: put(x) if isinstance(x, np.ndarray) else x for name, x in arguments.items()}


def assert_same_arrays(got, want):
    for name, value in want.items():
        np.testing.assert_array_equal(got[name], value, name)
