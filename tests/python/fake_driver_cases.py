"""The GPU path, through a stand-in for CuPy whose arrays claim a CUDA device.

The fake driver runs kernels on host memory, and holds a stream's work until it is waited for.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import topkgen
import tvm_ffi
from driver_calls import call, launch, made_by
from entry_points import ARRAY_ARGUMENTS, arguments_with, assert_same_arrays, converted
from index_oracle import assert_same_bits, check_index_call, exact_operands, expect_scores
from numpy.testing import assert_array_equal
from oracle import check_call, expect
from topkgen import _arrays

DL_CUDA, DL_ROCM = 2, 10
H100_TABLE = next(Path(__file__).resolve().parents[2].glob("autotune/tables/*h100*.txt"))
SCORES = np.random.default_rng(0).standard_normal((3, 3000), np.float32)

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Device(contextlib.nullcontext):
    id = 0


class Foreign:
    def __init__(self, host, device=(DL_CUDA, 0)):
        self.host, self.place, self.device = host, device, Device()
        self.shape, self.strides, self.dtype = host.shape, host.strides, host.dtype
        self.ndim = host.ndim

    def __dlpack__(self, stream=None):
        capsule = self.host.__dlpack__()
        after_data = capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        (ctypes.c_int32 * 2).from_address(after_data)[:] = self.place
        return capsule


class Array(Foreign):
    def __dlpack__(self, stream=None):
        assert stream == -1, "any other makes CuPy join streams, which spoils a capture"
        return super().__dlpack__()

    def astype(self, dtype, order):
        return Array(self.host.astype(dtype, order))

    def clip(self, least, most):
        return Array(self.host.clip(least, most))


def naming(stream):
    return tvm_ffi.use_raw_stream(tvm_ffi.device("cuda:0"), stream)


@pytest.fixture(autouse=True)
def cupy(monkeypatch):
    def empty(shape, dtype):
        module.allocated.append(Array(np.full(shape, -7, dtype)))
        return module.allocated[-1]

    current = SimpleNamespace(ptr=0, is_capturing=lambda: False)
    cuda = SimpleNamespace(get_current_stream=lambda device: current)
    module = SimpleNamespace(ndarray=Array, empty=empty, cuda=cuda, current=current, allocated=[])
    module.__name__, module.int32, module.int64 = "cupy", np.int32, np.int64
    module.full = lambda *arguments: Array(np.full(*arguments))
    monkeypatch.setitem(sys.modules, "cupy", module)
    topkgen.configure()
    return module


@pytest.fixture
def stream():
    call("cuInit", 0)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    return made_by("cuStreamCreate", 1)


def test_the_whole_contract():
    for seed in range(30):
        check_call(seed, Array, lambda array: array.host)


def test_launches_on_the_current_stream(cupy, stream):
    cupy.current.ptr = stream.value
    out = topkgen.topk(Array(SCORES), 512)
    assert (out.host == -7).all()
    call("cuStreamSynchronize", stream)
    assert_array_equal(out.host, expect(SCORES, 512).out)
    assert cupy.allocated == [out]


def test_another_librarys_arrays_run_on_the_stream_that_is_named(stream):
    out = np.zeros((3, 512), np.int32)
    with naming(stream.value):
        topkgen.topk(Foreign(SCORES), 512, out=Foreign(out))
    assert not out.any()
    call("cuStreamSynchronize", stream)
    assert_array_equal(out, expect(SCORES, 512).out)


@pytest.mark.parametrize(("function", "name"), ARRAY_ARGUMENTS)
def test_an_array_on_an_unknown_or_another_stream_is_named(function, name, stream):
    host = arguments_with(function, name)
    given = converted(host, Array) | {name: Foreign(host[name])}
    with pytest.raises(ValueError, match=f"^{name} is a Foreign on a GPU, and its stream is unk"):
        function(**given)
    if name not in ("scores", "q") and (function, name) != (topkgen.plan, "out"):  # which lead
        with naming(stream.value), pytest.raises(ValueError, match=f"^{name} is .*on stream 0x"):
            function(**given)
    assert_same_arrays(host, arguments_with(function, name))


def test_a_cupy_input_follows_the_stream_of_the_scores(stream):
    out, lengths = np.zeros((3, 8), np.int32), np.array([9, 900, 90], np.int32)
    with naming(stream.value):
        topkgen.topk(Foreign(SCORES), 8, lengths=Array(lengths), out=Foreign(out))
    call("cuStreamSynchronize", stream)
    assert_array_equal(out, expect(SCORES, 8, lengths=lengths).out)


def test_libraries_that_agree_on_the_stream_may_be_mixed(cupy, stream):
    want = expect(SCORES, 8).out
    for cupy.current.ptr, named in ((0, 1), (stream.value, stream.value)):
        out = np.zeros((3, 8), np.int32)
        with naming(named):
            topkgen.topk(Array(SCORES), 8, out=Foreign(out))
        call("cuStreamSynchronize", stream)
        assert_array_equal(out, want)


def copy_without_waiting(stream, source, target):
    """Launches `verify`'s PDL dependent, with a tkg_stress_params whose first copy is set."""
    library = made_by("cuLibraryLoadData", b"any image", None, None, 0, None, None, 0)
    kernel = made_by("cuLibraryGetKernel", library, b"tkg_stress_kany_sm_90a_pdl_t256_v0_o1")
    params = (ctypes.c_uint64 * 10)(0, target.ctypes.data, source.ctypes.data, source.size)
    launch(made_by("cuKernelGetFunction", kernel), stream, 1, 256, params, pdl=True)


@pytest.mark.parametrize("function", [topkgen.topk, topkgen.index_scores, topkgen.index_topk])
@pytest.mark.parametrize("options", [{}, {"release_early": True}, {"release_early": False}])
def test_a_hasty_dependent_sees_the_result_only_if_released_late(function, options, cupy, stream):
    topkgen.configure(pdl=True)
    cupy.current.ptr = stream.value
    host = arguments_with(function, "out")
    seen = np.zeros_like(host["out"])
    function(**converted(host, Array), **options)
    copy_without_waiting(stream, host["out"], seen)
    call("cuStreamSynchronize", stream)
    assert np.array_equal(seen, host["out"]) == (options.get("release_early") is False)


def test_shared_gpu_changes_routes_and_outranks_its_variable(monkeypatch, capfd):
    def launches(shared_gpu, variable):
        monkeypatch.setenv("TOPKGEN_SHARED_GPU", variable)
        topkgen.configure(shared_gpu=shared_gpu)
        for rows, width in ((1, 160 << 10), (4, 256 << 10), (1, 1 << 20)):
            scores, lengths = np.zeros((rows, width), np.float32), np.zeros(rows, np.int32)
            topkgen.topk(Array(scores), 2048, lengths=Array(lengths))
        return capfd.readouterr().err

    monkeypatch.setenv("TKG_FAKE_TRACE", "1")
    assert launches(None, "") == launches(False, "1") != launches(True, "0") == launches(None, "1")


def test_the_first_call_may_be_captured_with_its_plan(cupy, stream):
    cupy.current.ptr = stream.value
    lengths, graph = np.zeros(3, np.int32), ctypes.c_void_p()
    call("cuStreamBeginCapture_v2", stream, 0)
    plan = topkgen.plan(Array(lengths), k=512, width=3000)
    out = topkgen.topk(Array(SCORES), 512, lengths=Array(lengths), plan=plan)
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    assert (plan.host == -7).all()
    replay = made_by("cuGraphInstantiateWithFlags", graph, ctypes.c_ulonglong(0))
    topkgen.configure(pdl=False)  # the graph's kernels must outlive this
    for lengths[:] in ([3000, 7, 900], [0, 2999, 513]):
        call("cuGraphLaunch", replay, stream)
        call("cuStreamSynchronize", stream)
        assert_array_equal(out.host, expect(SCORES, 512, lengths=lengths).out)
    assert (plan.host != -7).any()


def test_a_long_row_gets_a_workspace_from_the_arrays_library(cupy, stream):
    scores = np.zeros((1, 1 << 23), np.float16)
    scores[0, :9000] = SCORES.ravel()
    lengths = np.array([9000], np.int32)
    want = expect(scores, 100, lengths=lengths).out
    out = topkgen.topk(Array(scores), 100, lengths=Array(lengths))
    assert_array_equal(out.host, want)
    _, workspace = cupy.allocated
    assert (workspace.host != -7).any()

    out.host[:] = 0  # an unknown library has no allocator, and does without
    with naming(stream.value):
        topkgen.topk(Foreign(scores), 100, lengths=Foreign(lengths), out=Foreign(out.host))
    call("cuStreamSynchronize", stream)
    assert_array_equal(out.host, want)


@pytest.mark.parametrize("capturing", [False, True])
def test_only_a_captured_workspace_is_kept(cupy, stream, capturing):
    cupy.current.ptr, cupy.current.is_capturing = stream.value, lambda: capturing
    graph = ctypes.c_void_p()
    call("cuStreamBeginCapture_v2", stream, 0)
    topkgen.topk(Array(np.zeros((1, 1 << 23), np.float16)), 100)
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    workspace = weakref.ref(cupy.allocated.pop(1).host)
    assert (workspace() is not None) == capturing


def test_copies_are_kept_for_a_graph_and_a_shared_row_needs_none(cupy, stream):
    cupy.current.ptr, cupy.current.is_capturing = stream.value, lambda: True
    lengths = np.array([2**32 + 5, 7, 900])
    table = np.lib.stride_tricks.as_strided(np.arange(47, 0, -1, np.int32), (3, 47), (0, 4))
    options = {"page_size": 64, "order": "score"}
    arrays = {"lengths": Array(lengths), "page_table": Array(table)}
    graph, kept = ctypes.c_void_p(), len(_arrays._captured_scratch)
    call("cuStreamBeginCapture_v2", stream, 0)
    out = topkgen.topk(Array(np.asfortranarray(SCORES)), 20, **arrays, **options)
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    shapes = {array.shape for array in _arrays._captured_scratch[kept:]}
    assert shapes == {SCORES.shape, lengths.shape}
    call(
        "cuGraphLaunch",
        made_by("cuGraphInstantiateWithFlags", graph, ctypes.c_ulonglong(0)),
        stream,
    )
    call("cuStreamSynchronize", stream)
    assert_array_equal(
        out.host, expect(SCORES, 20, lengths=lengths, page_table=table, **options).out
    )


def test_the_indexers_whole_contract():
    for seed in range(8):
        check_index_call(seed, Array, lambda array: array.host)


def test_the_indexer_is_captured_on_the_current_stream_and_its_scratch_is_kept(cupy, stream):
    cupy.current.ptr, cupy.current.is_capturing = stream.value, lambda: True
    q, keys, weights, scales = exact_operands(np.random.default_rng(0), 3, 8, 301)
    keys, scales, lengths, graph = keys[1:], scales[1:], np.zeros(3, np.int32), ctypes.c_void_p()
    inputs = [*map(Array, (q, keys, weights))]
    options = {"key_scales": Array(scales), "lengths": Array(lengths)}
    call("cuStreamBeginCapture_v2", stream, 0)
    scores = topkgen.index_scores(*inputs, **options)
    best = topkgen.index_topk(*inputs, 16, **options)
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    assert (best.host == -7).all()
    workspace = weakref.ref(cupy.allocated.pop().host)
    assert workspace() is not None
    replay = made_by("cuGraphInstantiateWithFlags", graph, ctypes.c_ulonglong(0))
    for lengths[:] in ([0, 7, 100], [300, 65, 299]):
        call("cuGraphLaunch", replay, stream)
        call("cuStreamSynchronize", stream)
        want = expect_scores(q, keys, weights, key_scales=scales, lengths=lengths)
        assert_same_bits(scores.host, want)
        assert_array_equal(best.host, expect(want, 16, lengths=lengths).out)


@pytest.mark.parametrize("name", ["keys", "weights", "key_scales", "workspace"])
def test_the_indexer_names_an_array_on_the_wrong_device(name):
    operands = exact_operands(np.random.default_rng(0), 1, 1, 9)
    names = ("q", "keys", "weights", "key_scales", "workspace")
    host = dict(zip(names, (*operands, np.ones(99)), strict=True))
    arrays = {key: array if key == name else Array(array) for key, array in host.items()}
    with pytest.raises(ValueError, match=f"{name} is on the CPU, but q is on cuda:0"):
        topkgen.index_topk(k=2, **arrays)


def test_wrong_devices_are_named():
    lengths = np.ones(3, np.int32)
    with pytest.raises(ValueError, match="lengths is on the CPU, but scores is on cuda:0"):
        topkgen.topk(Array(SCORES), 8, lengths=lengths)
    with pytest.raises(ValueError, match="lengths is on cuda:1, but scores is on cuda:0"):
        topkgen.topk(Array(SCORES), 8, lengths=Array(lengths, (DL_CUDA, 1)))
    with pytest.raises(ValueError, match="scores is on a device"):
        topkgen.topk(Array(SCORES, (DL_ROCM, 0)), 8)
    for ordinal in (5, 500):
        scores, out = (Array(x, (DL_CUDA, ordinal)) for x in (SCORES, lengths[:, None]))
        with pytest.raises(RuntimeError, match=str(ordinal)):
            topkgen.topk(scores, 1, out=out)


def test_a_damaged_table_is_refused_until_it_is_withdrawn(tmp_path):
    table = tmp_path / "damaged.txt"
    table.write_text("not a table\n")
    topkgen.configure(table=table)
    with pytest.raises(ValueError, match="damaged"):
        topkgen.topk(Array(SCORES), 8)
    topkgen.configure()
    assert_array_equal(topkgen.topk(Array(SCORES), 8).host, expect(SCORES, 8).out)


@pytest.mark.parametrize(
    ("variables", "status", "lines"),
    [
        ({"TOPKGEN_TABLE": str(H100_TABLE)}, 0, ["it runs sm_90a", f"tuned: yes, by {H100_TABLE}"]),
        ({"TKG_FAKE_GPU": "l40"}, 0, ["built: yes, it runs sm_8", "tuned: no"]),
        ({"TKG_FAKE_GPU": "none"}, 1, ["GPU 0: cannot be used: "]),
    ],
)
def test_the_doctor_says_whether_the_gpu_is_built_for_and_tuned(variables, status, lines):
    main = (
        "import sys; sys.modules['torch'] = None; from topkgen.__main__ import main; exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", main, "doctor"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert all(line in done.stdout for line in lines), done.stdout
