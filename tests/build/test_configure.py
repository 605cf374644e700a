import re
import shutil

import pytest
from trees import attempt, stub_toolkit

from gen import ROOT, BuildError, configure
from gen.targets import nvcc


@pytest.fixture
def configured(tmp_path, monkeypatch, capsys):
    """Configures out of tree, as if with no GPU; returns what that printed, and the units."""
    monkeypatch.setattr(nvcc, "local_gpus", list)
    toolkit = stub_toolkit(tmp_path / "cuda")
    monkeypatch.setattr(nvcc, "default_toolkit_dir", lambda: toolkit)

    def with_options(*options):
        configure.main([f"--build-dir={tmp_path / 'out'}", *options])
        text = (tmp_path / "out/build.ninja").read_text()
        return capsys.readouterr().out, set(re.findall(r"^build images/(\w+).fatbin", text, re.M))

    return with_options


@pytest.mark.parametrize(
    ("option", "remedy"),
    [
        ("--arch=sm_75", "choose from sm_80, .*sm_90a"),
        ("--arch=", "choose from"),
        ("--arch=sm_120a", "cannot compile sm_120a: give --cuda another toolkit"),
        ("--k=512,100", "'100': choose from 512, 1024, 2048, any"),
        ("--cuda=/nowhere", "/nowhere/bin/nvcc is missing"),
        ("--cc=no-such-compiler", "no-such-compiler.*correct --cc"),
        ("--cflags=-fno-such-flag", "-fno-such-flag.*--cflags"),
        ("--cflags='", "--cflags is not valid"),
        ("--ar=no-such-ar", "no-such-ar.*correct --ar"),
        ("--objcopy=no-such-objcopy", "no-such-objcopy.*correct --objcopy"),
        ("--build-cc=no-such-compiler", "no-such-compiler.*give --build-cc"),
        ("--bogus", "--bogus: see ./configure --help"),
    ],
)
def test_a_wrong_option_gets_a_remedy_and_keeps_the_old_build(configured, tmp_path, option, remedy):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/build.ninja").write_text("old")
    with pytest.raises(BuildError, match=remedy):
        configured(option)
    assert (tmp_path / "out/build.ninja").read_text() == "old"


def test_a_failure_is_one_line(tmp_path):
    done = attempt(ROOT / "configure", "--k=7", cwd=tmp_path)
    assert done.returncode == 1
    assert re.fullmatch(r"configure: unknown --k '7'.*\n", done.stdout)


def test_a_missing_tool_is_named_with_its_package(configured, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name != "ninja")
    with pytest.raises(BuildError, match="ninja not found: install ninja-build"):
        configured()


def test_options_choose_a_subset(configured):
    _, units = configured("--arch=SM_100a, sm_80", "--k=1024")
    assert {unit for unit in units if unit.startswith(("cluster", "sieve"))} == {
        *("sieve_k1024_sm_80", "sieve_k1024_sm_100", "sieve_k1024_sm_100_pdl"),
        *("cluster_k1024_sm_100", "cluster_k1024_sm_100_pdl"),
    }


def test_without_nvcc_the_build_is_cpu_only_and_says_so(configured, monkeypatch):
    monkeypatch.setattr(nvcc, "default_toolkit_dir", lambda: None)
    message, units = configured()
    assert "CPU-only build: no nvcc found" in message
    assert not units


def test_toolkit_layouts_and_versions(tmp_path):
    conda = stub_toolkit(tmp_path / "conda", "12.9.86", "targets/x86_64-linux/include")
    assert nvcc.toolkit_in(conda).include_dir == conda / "targets/x86_64-linux/include"
    with pytest.raises(BuildError, match=r"is 12\.4\.1: .*12\.8 or later"):
        nvcc.toolkit_in(stub_toolkit(tmp_path / "old", "12.4.1"))
