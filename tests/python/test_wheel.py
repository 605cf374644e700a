"""Packaging, as a user meets it. Nothing here needs the network."""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest
import topkgen

ROOT = Path(__file__).resolve().parents[2]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("-q", "--no-index", "--no-deps", "--no-build-isolation")
# $CFLAGS would not reach the CPU's kernels, which take most of the time.
QUICK_CC = """sh -c 'exec cc "$@" -O0' cc"""
NAME = f"topkgen-{topkgen.__version__}"

MAIN_JOB = r"""
import sys
import numpy as np
import topkgen

scores = np.random.default_rng(0).standard_normal((3, 9000), np.float32)
lengths = np.array([9000, 4000, 5], np.int32)
table = np.arange(3 * 141, dtype=np.int32)[::-1].reshape(3, 141).copy()
out = topkgen.topk(scores, 512, lengths=lengths, page_table=table, page_size=64)
for row, length in enumerate(lengths):
    best = np.sort(np.argsort(-scores[row, :length], kind="stable")[:512])
    want = (table[row, best // 64] * 64 + best % 64).tolist()
    assert out[row].tolist() == want + [-1] * (512 - len(want))
assert "torch" not in sys.modules
print(topkgen.__version__, topkgen.__file__, sep="\n")
"""


def run(*command, cwd, succeeds=True, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout if succeeds else done.stderr


@pytest.fixture
def environment(tmp_path):
    """It holds links to this interpreter's NumPy and the package's needs, and nothing else."""
    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    for name in ("numpy", "apache-tvm-ffi", "typing_extensions", "wrapt"):
        package = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    return folder


@pytest.fixture(scope="module")
def wheel():
    """$TOPKGEN_WHEEL, such as one to publish, or else Ninja's."""
    if "TOPKGEN_WHEEL" in os.environ:
        return Path(os.environ["TOPKGEN_WHEEL"]).resolve()
    pytest.importorskip("hatchling")
    if "TOPKGEN_BUILD_DIR" not in os.environ:
        pytest.skip("run this with `ninja test-python`")
    name = f"{NAME}-py3-none-linux_{platform.machine()}.whl"
    return Path(os.environ["TOPKGEN_BUILD_DIR"], "dist", name)


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("sdist")
    build = f"from gen.pep517 import build_sdist; build_sdist({str(folder)!r})"
    run(sys.executable, "-B", "-c", build, cwd=ROOT)
    return folder / f"{NAME}.tar.gz"


@pytest.fixture
def tree(sdist, tmp_path):
    run("tar", "-xf", sdist, cwd=tmp_path)
    return (tmp_path / NAME).rename(tmp_path / "source tree")


def install_from_source(environment, *arguments, **how):
    """Lends this interpreter's build tools, which pip would download."""
    tools = os.pathsep.join(path for path in sys.path if path.endswith("-packages"))
    pip = (*PIP, "--python", environment / "bin/python", "install", *OFFLINE)
    return run(*pip, *arguments, cwd=environment, PYTHONPATH=tools, CC=QUICK_CC, **how)


def check_installed(environment, package_under):
    programs = environment / "bin"
    version, file = run(programs / "python", "-c", MAIN_JOB, cwd=environment).splitlines()
    assert version == topkgen.__version__
    assert Path(file).is_relative_to(package_under)
    assert version in run(programs / "topkgen", "--version", cwd=environment)
    # Without a GPU its status is 1. Only the environment's own Python has the package.
    doctor = f"'{programs}/topkgen' doctor --device 1000; test $? = 1"
    assert "vllm: not installed" in run("sh", "-c", doctor, cwd=environment)


def test_the_wheel_runs_in_a_fresh_environment(wheel, environment):
    run(*PIP, "--python", environment / "bin/python", "install", "--no-index", wheel, cwd=ROOT)
    check_installed(environment, environment)


def test_the_wheel_holds_the_package_and_the_command_alone(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
        held = {name for name in archive.namelist() if not re.search(r"\.dist-info/|/$", name)}
    sources = ROOT / "src/python"
    modules = {str(path.relative_to(sources)) for path in sources.glob("**/*.py")}
    binaries = {"topkgen/_binding.so", f"{NAME}.data/scripts/topkgen"}
    assert held == {*modules, "topkgen/py.typed", *binaries}
    assert "Root-Is-Purelib: false" in (tmp_path / f"{NAME}.dist-info/WHEEL").read_text()
    (package,) = importlib.metadata.distributions(path=[str(tmp_path)])
    needs = [re.match(r"[\w-]+", needed)[0] for needed in package.requires]
    assert needs == ["apache-tvm-ffi", "wrapt"]
    assert {(point.group, point.name, point.value) for point in package.entry_points} == {
        ("sglang.srt.plugins", "topkgen", "topkgen_plugin:sglang"),
        ("vllm.general_plugins", "topkgen", "topkgen_plugin:vllm"),
    }
    if "manylinux" in wheel.name:
        assert not re.search("R(UN)?PATH", run("objdump", "-p", *binaries, cwd=tmp_path))


def test_pip_installs_the_source_archive(sdist, environment):
    with tarfile.open(sdist) as archive:
        built = re.compile(rf"{NAME}/(build/|build\.ninja$|\.venv)|.*\.(so|pyc)$")
        assert list(filter(built.match, archive.getnames())) == []
    install_from_source(environment, "--config-settings=cuda=none", sdist, TOPKGEN_CUDA="/absent")
    check_installed(environment, environment)


def test_pip_installs_a_git_url(tree, environment):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in ("init", "add .", "commit --no-gpg-sign -m all"):
        run(*git, *command.split(), cwd=tree)
    install_from_source(environment, f"git+{tree.as_uri()}", TOPKGEN_CUDA="none", MAX_JOBS="2")
    check_installed(environment, environment)


def test_an_editable_install_follows_the_source(tree, environment):
    def python(code):
        return run(environment / "bin/python", "-c", code, cwd=environment).strip()

    def objects():
        return {path: path.stat().st_mtime_ns for path in tree.glob("build/**/*.o")}

    install = (environment, "--config-settings=cuda=none", "-e", tree)
    install_from_source(*install)
    check_installed(environment, tree)
    (tree / "src/python/topkgen/added.py").write_text("WORD = 'at once'")
    assert python("from topkgen.added import WORD; print(WORD)") == "at once"

    handle, before = tree / "src/core/handle.c", objects()
    handle.write_text(handle.read_text().replace("return VERSION_TEXT", 'return "x" VERSION_TEXT'))
    install_from_source(*install)
    assert python("import topkgen; print(topkgen.__version__)") == f"x{topkgen.__version__}"
    assert [path.name for path, _ in objects().items() - before.items()] == ["handle.c.o"]


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--config-settings=gpu=h100"], {}, "unknown config setting 'gpu'"),
        (["--config-settings=--k=512", "--config-settings=--k=7"], {}, "unknown --k '7'"),
        (["--config-settings=arch=sm_13", "-e"], {}, "unknown --arch 'sm_13'"),
        ([], {"TOPKGEN_ARCH": "sm_13"}, "unknown --arch 'sm_13'"),
    ],
)
def test_wrong_build_settings_are_named(tree, environment, arguments, variables, message):
    errors = install_from_source(environment, *arguments, tree, succeeds=False, **variables)
    assert message in errors
    assert "Traceback" not in errors


def test_the_binding_exports_nothing_of_the_library(tmp_path):
    binding = Path(topkgen.__file__).with_name("_binding.so")
    symbols = run("nm", "-D", "--defined-only", "-j", binding, cwd=tmp_path).split()
    assert "__tvm_ffi_select" in symbols
    assert [name for name in symbols if not name.startswith("__tvm_ffi_")] == []
