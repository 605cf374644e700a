"""Flags that would change float arithmetic change no result."""

import pytest
from trees import run

from gen import ROOT

# Where sums round, or NaNs, infinities and signed zeros matter.
FLOAT_CODE = [
    f"obj/release/{name}.c.o"
    for name in ("gen/cpu_scorer_portable", "src/ops/indexer/check/reference")
]
SMALL_LIBRARY = "bench/peer_inputs.so"


def build(folder, *targets, cflags, ldflags=""):
    options = ["--cuda=none", "--werror", f"--cflags={cflags}", f"--ldflags={ldflags}"]
    run(ROOT / "configure", *options, cwd=folder)
    run("ninja", *targets, cwd=folder)
    return folder


def fingerprint(build_dir, program):
    source, library = ROOT / "tests/hosts/fingerprint.c", build_dir / "lib/libtopkgen.so"
    run("cc", "-O1", f"-I{ROOT}", source, library, "-o", program)
    return run(program, LD_LIBRARY_PATH=str(library.parent))


def test_a_fast_math_build_gives_the_same_bytes(built, tmp_path):
    # At -O1, because it compiles sooner. The CPU's kernels are always at -O3.
    flags = "-O1 -ffast-math -march=native"
    fast = build(tmp_path, "all", cflags=flags, ldflags=flags)
    assert fingerprint(fast, tmp_path / "fast") == fingerprint(built, tmp_path / "usual")
    for cases in ("random:59", "nan,zeros,padding,invariance"):
        only = ["--only", cases, "--max-scores=100000"]
        run(fast / "bin/topkgen", "verify", "--backend=cpu", *only)


@pytest.fixture(scope="module")
def exact_code(tmp_path_factory):
    folder = build(tmp_path_factory.mktemp("exact"), *FLOAT_CODE, cflags="-O3 -march=native")
    return [(folder / name).read_bytes() for name in FLOAT_CODE]


@pytest.mark.parametrize(
    "flags",
    [
        "-Ofast",
        "-O3 -ffast-math",
        "-O3 -funsafe-math-optimizations -ffinite-math-only -ffp-contract=fast",
    ],
)
def test_other_spellings_change_no_code_and_no_float_mode(exact_code, tmp_path, flags):
    build(tmp_path, *FLOAT_CODE, SMALL_LIBRARY, cflags=f"{flags} -march=native", ldflags=flags)
    assert [(tmp_path / name).read_bytes() for name in FLOAT_CODE] == exact_code
    assert "set_fast_math" not in run("nm", tmp_path / SMALL_LIBRARY)  # of crtfastmath.o
