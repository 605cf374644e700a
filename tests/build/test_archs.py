"""--arch: families, old names, PTX, and the local GPUs and driver."""

import re

import pytest
from trees import stub_toolkit

from gen import BuildError, check_cubins, configure
from gen.ops import WITH_TOOLS
from gen.targets import nvcc

RELEASED = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_103a", "sm_120a"]
CUDA_12 = "sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_101 sm_120"
CUDA_13 = "sm_75 sm_80 sm_86 sm_87 sm_88 sm_89 sm_90 sm_100 sm_103 sm_110 sm_120 sm_121"


class Build:
    def __init__(self, text, notices):
        self.notices = notices
        self.gencodes = dict(
            re.findall(r"^build images/(\w+)\.fatbin: .*\n  gencode = '?([^'\n]*)", text, re.M)
        )
        self.archs = set(re.findall(r"code=\[?(\w+)", " ".join(self.gencodes.values())))
        self.archives = set(re.findall(r"^build dist/\S*-(\w+)\.tar\.gz", text, re.M))
        self.with_ptx = {unit for unit, gencode in self.gencodes.items() if "[" in gencode}
        self.checked = re.search(r"^build check-archs: .*", text, re.M)[0]
        self.arch_option = re.search(r"--arch=\S*", text)[0]


@pytest.fixture
def build(tmp_path_factory, monkeypatch, capsys):
    def configured(*options, gpus=(), driver=None, version="13.0.88"):
        folder = tmp_path_factory.mktemp("build")
        monkeypatch.setattr(nvcc, "local_gpus", lambda: list(gpus))
        monkeypatch.setattr(nvcc, "driver_version", lambda: driver)
        codes = CUDA_13 if version.startswith("13") else CUDA_12
        toolkit = stub_toolkit(folder / "cuda", version, codes=codes)
        configure.main([f"--build-dir={folder}", f"--cuda={toolkit}", *options])
        return Build((folder / "build.ninja").read_text(), capsys.readouterr().err)

    return configured


def test_released_names_keep_their_archives_and_a_family_is_built_once(build):
    released = build(f"--arch={','.join(RELEASED)}")
    assert released.archs == {"sm_80", "sm_86", "sm_89", "sm_90a", "sm_100", "sm_120"}
    assert released.archives == {*RELEASED, "all"}


def test_a_gpu_of_a_family_chooses_it_even_if_the_toolkit_lacks_that_name(build):
    family = build("--arch=sm_88,sm_90,sm_107,sm_121a", version="12.8.93")
    assert family.archs == {"sm_86", "sm_90a", "sm_100", "sm_120"}


@pytest.mark.parametrize(("version", "thor"), [("12.8.93", "sm_101"), ("13.0.88", "sm_110")])
def test_all_is_what_the_toolkit_has_and_is_remembered(build, version, thor):
    every = build("--arch=all", version=version)
    assert every.archs == {"sm_80", "sm_86", "sm_87", "sm_89", "sm_90a", "sm_100", thor, "sm_120"}
    assert every.archives == {*RELEASED, "sm_87", thor, "all"}
    assert build(every.arch_option, version=version).archives == every.archives


@pytest.mark.parametrize(
    ("gpus", "archs", "notice"),
    [
        ([], {"sm_90a"}, ""),
        ([(10, 3), (10, 7), (8, 0), (8, 0)], {"sm_80", "sm_100"}, ""),
        ([(8, 7), (11, 0), (12, 1)], {"sm_87", "sm_110", "sm_120"}, ""),
        ([(15, 0)], {"sm_120"}, "15.0 has no --arch with nvcc 13.0.88, so it will run PTX"),
        ([(7, 5), (8, 9)], {"sm_89"}, "7.5 is older than Ampere"),
        ([(7, 5)], {"sm_90a"}, "7.5 is older than Ampere"),
    ],
)
def test_no_local_gpu_stops_the_default_build(build, gpus, archs, notice):
    default = build(gpus=gpus, driver=(13, 0))
    assert default.archs == archs
    assert notice in default.notices
    assert bool(notice) == bool(default.notices)


def test_only_the_most_general_portable_units_carry_ptx(build):
    default = build()
    assert {unit.replace("_sm_90a", "") for unit in default.with_ptx} >= {"sieve_full", "mma_kany"}
    assert not [unit for unit in default.with_ptx if re.search(r"_k\d|wgmma|sieve_kany", unit)]
    assert default.gencodes["sieve_full_sm_90a"] == "arch=compute_90,code=[sm_90a,compute_90]"
    assert default.gencodes["wgmma_kany_sm_90a"] == "arch=compute_90a,code=sm_90a"
    assert "sieve_k512_sm_90a" in build("--k=512").with_ptx


@pytest.mark.parametrize(
    ("version", "gpu", "too_old", "enough"),
    [
        ("12.9.86", (9, 0), (12, 3), (12, 4)),
        ("13.2.51", (9, 0), (12, 9), (13, 0)),
        ("13.2.51", (15, 0), (13, 1), (13, 2)),
    ],
)
def test_the_local_driver_must_load_what_is_built_for_it(build, version, gpu, too_old, enough):
    needs = f"needs one for {enough[0]}.{enough[1]} or later"
    here = {"version": version, "gpus": [gpu]}
    with pytest.raises(BuildError, match=needs):
        build(driver=too_old, **here)
    assert needs in build("--arch=sm_90a", driver=too_old, **here).notices
    assert "driver" not in build(driver=enough, **here).notices


def test_check_archs_compiles_each_level_for_each_architecture_of_the_toolkit(build):
    checked = set(re.findall(r"archs/(\w+)_(?:full|k\w+?)_(sm_\d+a?)", build("--k=512").checked))
    levels = {level.name for operator in WITH_TOOLS for level in operator.levels if level.shapes}
    assert {level for level, arch in checked if arch == "sm_90a"} == levels
    for name in ("sm_100", "sm_110", "sm_120"):
        assert {level for level, arch in checked if arch == name} == levels - {"wgmma"}
    for name in ("sm_80", "sm_86", "sm_87", "sm_89"):
        assert {level for level, arch in checked if arch == name} == levels - {"wgmma", "cluster"}


def test_a_cubin_that_calls_the_driver_is_named(tmp_path):
    clean, calling = tmp_path / "clean.cubin", tmp_path / "calling.cubin"
    clean.write_bytes(b"\x7fELF\0tkg_kernel\0")
    calling.write_bytes(b"\x7fELF\0__cuda_syscall_cp_async_bulk_unicast\0")
    check_cubins.main([str(clean)])
    with pytest.raises(BuildError, match=r"calling\.cubin imports __cuda_syscall_cp_async_bulk"):
        check_cubins.main([str(clean), str(calling)])
