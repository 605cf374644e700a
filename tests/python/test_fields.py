"""The list of options in src/ops/topk/fields.h, against the C header and the Python signatures."""

import inspect
import re
import typing
from pathlib import Path

import numpy as np
import pytest
import topkgen
from entry_points import CALLS
from topkgen import _native

HEADER = (Path(__file__).parents[2] / "src/topkgen.h").read_text(encoding="utf-8")
SIGNATURE = inspect.signature(topkgen.topk).parameters
CHOICES = {
    name: typing.get_args(parameter.annotation)
    for name, parameter in SIGNATURE.items()
    if typing.get_origin(parameter.annotation) is typing.Literal
}

RELEASED_WINDOW = (
    "SymInt k, Tensor? lengths, Tensor? row_starts, Tensor? row_ends, Tensor? seq_lens, "
    "int next_n, int compress_ratio"
)
RELEASED_OPTIONS = (
    "Tensor? offsets, Tensor? page_table, "
    "int? page_size, Tensor? row_to_batch, Tensor? table_starts, int? pool_size, "
    "Tensor? token_lens, str tail, str ties, str zeros, Tensor? plan, Tensor(a!) out, "
    "Tensor(b!)? out_indices, Tensor(c!)? out_values"
)
RELEASED_INDEX_INPUTS = (
    "Tensor q, Tensor keys, Tensor weights, Tensor? key_scales, Tensor? key_table"
)
RELEASED_INDEX_WINDOW = (
    "Tensor? lengths, Tensor? row_starts, Tensor? row_ends, Tensor? seq_lens, int? next_n, "
    "int compress_ratio"
)
RELEASED_SCHEMAS = {
    "topk_out": f"Tensor scores, {RELEASED_WINDOW}, {RELEASED_OPTIONS}",
    "plan_out": f"Tensor(a!) out, {RELEASED_WINDOW}, SymInt width, str dtype",
    "index_scores_out": f"{RELEASED_INDEX_INPUTS}, Tensor? row_to_batch, Tensor(a!) out, "
    f"{RELEASED_INDEX_WINDOW}",
    "index_topk_out": f"{RELEASED_INDEX_INPUTS}, SymInt k, Tensor(w!)? workspace, "
    f"{RELEASED_INDEX_WINDOW}, {RELEASED_OPTIONS}",
}


def listed(call):
    """Each parameter's default as text, or "", by name and in order."""
    parts = (parameter.partition("=") for parameter in call.parameters)
    return {declaration.split()[-1]: default for declaration, _, default in parts}


def test_every_member_of_the_struct_is_listed_or_follows_from_an_array():
    body = re.search(r"struct topkgen_args \{(.*?)\}", HEADER, re.DOTALL)[1]
    members = re.findall(r"(\w+)\s*[;,]", re.sub(r"/\*.*?\*/", "", body, flags=re.DOTALL))
    derived = {"size", "rows", "width", "dtype", "table_rows", "table_width"}
    derived |= {"workspace", "workspace_bytes", "out_int64"}
    derived |= {name for name in members if name.endswith("_pitch")}
    opposites = {"smallest": "largest", "release_late": "release_early"}
    names = {opposites.get(name, name) for name in set(members) - derived}
    assert names == set(listed(_native.SELECT))


@pytest.mark.parametrize(("function", "call"), CALLS.items())
def test_a_function_takes_the_listed_options(function, call):
    assert set(inspect.signature(function).parameters) == set(listed(call))


def test_index_topk_takes_every_option_of_topk():
    assert set(SIGNATURE) - set(inspect.signature(topkgen.index_topk).parameters) == {"scores"}


@pytest.mark.parametrize("function", [topkgen.topk, topkgen.index_scores, topkgen.index_topk])
def test_a_function_passes_each_keyword_in_its_listed_place(function, monkeypatch):
    passed, names = [], list(listed(CALLS[function]))
    monkeypatch.setattr(CALLS[function], "run", passed.extend)
    function(**{name: name for name in names})
    assert passed == names


@pytest.mark.parametrize(("function", "call"), CALLS.items())
def test_defaults_are_the_listed_ones(function, call):
    parameters = inspect.signature(function).parameters
    defaults = {name: default for name, default in listed(call).items() if default}
    assert {name: repr(parameters[name].default) for name in defaults} == defaults


@pytest.mark.parametrize("name", CHOICES)
def test_a_choice_has_the_words_of_its_constants_in_their_order(name):
    constants = re.findall(rf"TOPKGEN_{name.upper()}_(\w+) = (\d+)", HEADER)
    assert [(word.lower(), int(value)) for word, value in constants] == [
        (word, position) for position, word in enumerate(CHOICES[name])
    ]
    words = " or ".join(map(repr, CHOICES[name]))
    with pytest.raises(ValueError, match=f"must be {words}$"):
        topkgen.topk(np.ones(1, np.float32), 1, **{name: "?"})


@pytest.mark.parametrize("name", RELEASED_SCHEMAS)
def test_an_op_grows_only_by_last_parameters_with_defaults(name):
    torch = pytest.importorskip("torch")
    released = re.escape(f"topkgen::{name}({RELEASED_SCHEMAS[name]}")
    schema = str(getattr(torch.ops.topkgen, name).default._schema)
    assert re.fullmatch(released + r"(, [^,]+=[^,]+)*\) -> \(\)", schema)
