"""Uses the archives of the build under test as someone without the source would."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from trees import attempt, run

from gen import ROOT
from gen.config import version
from gen.targets.cuda import BY_ANY_NAME
from gen.targets.nvcc import local_gpus

CPU_EXAMPLE_OUTPUT = "41 43 81\n120 121 -1\n"
API = {
    f"topkgen_{name}"
    for name in (
        *("columns", "create", "destroy", "last_error", "plan", "select", "status_name"),
        *("version", "warning", "workspace_bytes"),
        *("index_scores", "index_topk", "index_workspace_bytes"),
    )
}
C_LIBRARY = re.compile(r"(lib(c|m|dl|pthread)|ld-linux.*)\.so\.\d+")


@pytest.fixture(scope="module")
def editions(built, tmp_path_factory):
    """Each archive, unpacked elsewhere, by the last part of its name."""
    folder = tmp_path_factory.mktemp("unpacked")
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=built / "dist", LC_ALL="C")
    names = re.findall(r"(.*)\.tar\.gz: OK", checked)
    for name in names:
        run("tar", "-xf", built / f"dist/{name}.tar.gz", cwd=folder)
    return {name.split("-")[-1]: folder / name for name in names}


@pytest.fixture(scope="module")
def prefix(editions):
    return editions.get("all") or editions["cpu"]


@pytest.fixture(scope="module")
def nvcc(built):
    ninja_dir = ROOT if built == ROOT / "build" else built
    [path] = shlex.split(
        re.search("^nvcc = (.*)", (ninja_dir / "build.ninja").read_text(), re.M)[1]
    )
    if path == "false":
        pytest.skip("needs the CUDA Toolkit: run ./configure --install-missing --arch=sm_90a")
    return Path(path)


def pkg_config(prefix, *options):
    path = str(prefix / "lib/pkgconfig")
    return shlex.split(run("pkg-config", *options, "topkgen", PKG_CONFIG_PATH=path))


def example(prefix, name):
    return prefix / "share/doc/topkgen/examples" / name


def dynamic_entries(path, tag):
    return re.findall(rf"^\s*{tag}\s+(\S+)", run("objdump", "-p", path), re.M)


@pytest.mark.parametrize("compiler", ["cc -std=c11", "g++ -std=c++11 -x c++"])
def test_the_example_runs_through_pkg_config(prefix, tmp_path, compiler):
    assert pkg_config(prefix, "--modversion") == [version()]
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", *pkg_config(prefix, "--cflags", "--libs")]
    run(*compiler.split(), example(prefix, "cpu.c"), *flags, cwd=tmp_path)
    assert run(tmp_path / "a.out", LD_LIBRARY_PATH=str(prefix / "lib")) == CPU_EXAMPLE_OUTPUT


def test_the_example_links_statically_through_pkg_config(prefix, tmp_path):
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    flags[flags.index("-ltopkgen")] = "-l:libtopkgen.a"
    run("cc", example(prefix, "cpu.c"), *flags, cwd=tmp_path)
    assert run(tmp_path / "a.out") == CPU_EXAMPLE_OUTPUT


def test_the_example_runs_through_cmake(prefix, tmp_path):
    if not shutil.which("cmake"):
        pytest.fail("cmake not found: run ./configure --install-missing")
    shutil.copy(example(prefix, "cpu.c"), tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(example C)
        find_package(topkgen 99 QUIET)
        if(topkgen_FOUND)
          message(FATAL_ERROR "accepted a later version")
        endif()
        find_package(topkgen REQUIRED)
        find_package(topkgen 0.1 REQUIRED)
        foreach(kind topkgen topkgen_static)
          add_executable(with_${kind} cpu.c)
          target_link_libraries(with_${kind} topkgen::${kind})
        endforeach()
    """)
    run("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    assert run(tmp_path / "with_topkgen") == CPU_EXAMPLE_OUTPUT
    assert run(tmp_path / "with_topkgen_static") == CPU_EXAMPLE_OUTPUT


def test_the_cuda_example_runs_or_says_that_there_is_no_gpu(prefix, nvcc, tmp_path):
    # The compiler wheels keep their libraries in lib/, where nvcc does not look.
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-L{nvcc.parent.parent / 'lib'}"]
    run(nvcc, example(prefix, "cuda.c"), *flags, cwd=tmp_path)
    path = os.pathsep.join([str(prefix / "lib"), *filter(None, [os.getenv("LD_LIBRARY_PATH")])])
    done = attempt(tmp_path / "a.out", LD_LIBRARY_PATH=path)
    if done.returncode == 0:
        assert done.stdout == "31 63 ... 65535\n"
    else:
        assert re.search("--arch|--k" if local_gpus() else "driver|GPU", done.stdout)


def test_an_image_is_the_same_wherever_it_is_built(built, nvcc, editions, tmp_path):
    arch = next(BY_ANY_NAME[name].name for name in editions if name != "all")
    image = f"images/plan_kany_{arch}.fatbin"
    run(ROOT / "configure", f"--cuda={nvcc.parent.parent}", f"--arch={arch}", cwd=tmp_path)
    run("ninja", image, cwd=tmp_path)
    assert (tmp_path / image).read_bytes() == (built / image).read_bytes()


def test_each_archive_holds_the_architectures_in_its_name(editions):
    archs = {name: {BY_ANY_NAME[name].name} for name in set(editions) - {"all", "cpu"}}
    archs |= {"all": set().union(*archs.values()), "cpu": set()}
    for name, prefix in editions.items():
        for file in ("lib/libtopkgen.so", "lib/libtopkgen.a", "bin/topkgen"):
            held = set(re.findall(r"tkg_plan_kany_(sm_\d+a?)_data", run("nm", prefix / file)))
            assert held == archs[name]


@pytest.mark.parametrize(("file", "table"), [("libtopkgen.so", "-D"), ("libtopkgen.a", "-g")])
def test_only_the_api_is_exported(prefix, file, table):
    symbols = run("nm", table, "--defined-only", prefix / "lib" / file)
    assert set(re.findall(r"^\w+ \w (\S+)$", symbols, re.M)) == API


def test_the_soname_is_fixed(prefix):
    assert dynamic_entries(prefix / "lib/libtopkgen.so", "SONAME") == ["libtopkgen.so.0"]


@pytest.mark.parametrize("library", ["libtopkgen.a", "libtopkgen.so"])
def test_dlclose_ends_the_workers_of_an_open_handle(prefix, tmp_path, library):
    source = Path(__file__).with_name("unload.c")
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    flags[flags.index("-ltopkgen")] = f"-l:{library}"
    run("cc", "-DMODULE", "-shared", "-fPIC", source, *flags, "-o", "module.so", cwd=tmp_path)
    run("cc", source, "-ldl", cwd=tmp_path)
    run(tmp_path / "a.out", tmp_path / "module.so", LD_LIBRARY_PATH=str(prefix / "lib"))


@pytest.mark.parametrize("file", ["lib/libtopkgen.so", "bin/topkgen"])
def test_only_the_c_library_is_needed(prefix, file):
    needed = dynamic_entries(prefix / file, "NEEDED")
    assert needed
    assert [name for name in needed if not C_LIBRARY.fullmatch(name)] == []
    assert dynamic_entries(prefix / file, "R(?:UN)?PATH") == []
