"""Builds a scratch copy of the tree, with a stand-in nvcc and no optimisation."""

import re

import pytest
from trees import attempt, copy_tree, ninja, run, stub_toolkit

OPTIONS = ("--arch=sm_80", "--k=512", "--cflags=-O0", "--prefix=/opt/a place")
TABLE = """topkgen-table 1
gpu = Imaginary
arch = sm_80
sms = 7
kernels = 0
[k=any bits=32 planned=no]
rows<=max width<=max resident threads=256 vectors=4 blocks=1
end
"""


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    return stub_toolkit(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="module")
def copied(tmp_path_factory, toolkit):
    tree = copy_tree(tmp_path_factory.mktemp("tree") / "top k")
    run("./configure", f"--cuda={toolkit}", *OPTIONS, cwd=tree)
    return tree


@pytest.fixture
def tree(copied):
    ninja(copied)
    return copied


def append(path, text):
    path.write_text(path.read_text() + text)


def digests(tree):
    lines = re.findall(r"^([0-9a-f]{16})  (.*)$", run("ninja", "digests", cwd=tree), re.M)
    return {name: digest for digest, name in lines}


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


def test_a_second_ninja_does_nothing(tree):
    assert ninja(tree) == {}


def test_a_template_edit_rebuilds_its_own_units(tree):
    before = digests(tree)
    append(tree / "templates/ops/topk/resident.cu.j2", "enum { EDITED };\n")
    steps = ninja(tree)
    assert steps["NVCC"] == {"resident_k512_sm_80.fatbin"}
    assert steps["CC"] == {"registry.c.o", "registry_with_tools.c.o"}
    assert changed(before, digests(tree)) == {"resident_k512_sm_80", "everything"}
    assert ninja(tree) == {}


def test_a_device_header_edit_rebuilds_the_units_that_include_it(tree):
    before = digests(tree)
    append(tree / "templates/simt/cuda.h", "/* edited */\n")
    assert "sieve_k512_sm_80.fatbin" in ninja(tree)["NVCC"]
    assert digests(tree) == before


def test_a_shape_edit_rebuilds_its_level(tree):
    before = digests(tree)
    variants = tree / "gen/ops/topk.py"
    edited = re.sub(r'("trivial", shapes\()', r"\1(128, 0, 1), ", variants.read_text())
    variants.write_text(edited)
    assert ninja(tree)["NVCC"] == {"trivial_k512_sm_80.fatbin"}
    assert "trivial_k512_sm_80" in changed(before, digests(tree))


def test_a_host_edit_that_moves_a_launch_shows_in_the_digests(tree):
    before = digests(tree)
    geometry = tree / "src/ops/topk/levels/held.c"
    geometry.write_text(geometry.read_text().replace("SMALL_PAGE = 16", "SMALL_PAGE = 32"))
    moved = changed(before, digests(tree))
    assert "sm_80 resident launches" in moved
    assert not {"sm_80 sieve launches", "resident_k512_sm_80"} & moved


def test_sources_are_found_when_they_come_and_go(tree):
    source = tree / "src/core/added.c"
    source.write_text("const int tkg_added = 1;\n")
    assert ninja(tree)["CC"] == {"added.c.o"}
    assert "tkg_added" in run("nm", tree / "build/lib/libtopkgen.a")
    source.unlink()
    assert "CC" not in ninja(tree)
    assert "tkg_added" not in run("nm", tree / "build/lib/libtopkgen.a")


def test_install_honours_prefix_and_destdir(tree, tmp_path):
    for _ in ("first", "over the first"):
        run("ninja", "install", cwd=tree, DESTDIR=str(tmp_path))
    prefix = tmp_path / "opt/a place"
    installed = {str(path.relative_to(prefix)) for path in prefix.rglob("*")}
    assert installed >= {"include/topkgen.h", "lib/libtopkgen.a", "lib/pkgconfig/topkgen.pc"}
    assert (prefix / "lib/libtopkgen.so").resolve().parent == prefix / "lib"
    assert "topkgen" in run(prefix / "bin/topkgen", "--version")


def test_dist_is_the_same_from_another_folder_at_another_time(tree, toolkit, tmp_path):
    run(tree / "configure", f"--cuda={toolkit}", *OPTIONS, cwd=tmp_path)
    ninja(tree, "dist")
    ninja(tmp_path, "dist")
    sums = (tmp_path / "dist/SHA256SUMS").read_text()
    assert re.findall(r"-(\w+)\.tar\.gz", sums) == ["all", "sm_80"]
    assert sums == (tree / "build/dist/SHA256SUMS").read_text()
    assert ninja(tmp_path, "dist") == {}


def test_a_table_is_built_in_and_a_damaged_one_stops_the_build(tree):
    table = tree / "autotune/tables/added.txt"
    table.parent.mkdir(exist_ok=True)
    table.write_text(TABLE)
    steps = ninja(tree)
    assert "NVCC" not in steps
    assert steps["CC"] == {"tuning.c.o"}
    library = tree / "build/lib/libtopkgen.so"
    good = library.read_bytes()
    assert TABLE.encode() in good

    table.write_text(TABLE.replace("resident", "nonsense"))
    done = attempt("ninja", "-k0", cwd=tree)
    table.unlink()
    assert done.returncode != 0
    assert re.search(rf"autotune/tables/added\.txt\D+{len(TABLE.splitlines()) - 1}\b", done.stdout)
    assert library.read_bytes() == good
    ninja(tree)
    assert TABLE.encode() not in library.read_bytes()
