"""The build back end behind `pip install`: configure, then `ninja wheel`, in a scratch folder."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gen import ROOT, pack_wheel

Settings = Mapping[str, str | list[str]] | None

# Options of configure: `pip install -C arch=sm_90a`, or TOPKGEN_ARCH=sm_90a.
SETTINGS = ("arch", "k", "cuda")
_SDIST = (
    *("autotune", "docs", "gen", "src", "templates", "tests"),
    *("build.ninja.in", "configure", "pyproject.toml", "README.md"),
)


def configure_options(config_settings: Settings) -> list[str]:
    given = {name.lstrip("-"): value for name, value in (config_settings or {}).items()}
    for name in sorted(given.keys() - SETTINGS):
        sys.exit(f"topkgen: unknown config setting '{name}': choose from {', '.join(SETTINGS)}")
    values = {name: given.get(name, os.environ.get(f"TOPKGEN_{name.upper()}")) for name in SETTINGS}
    return [
        f"--{name}={value if isinstance(value, str) else ','.join(value)}"
        for name, value in values.items()
        if value
    ]


def _run(*command: str) -> None:
    if subprocess.run(command).returncode != 0:
        sys.exit("topkgen: the build failed, for the reason above")


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    options = configure_options(config_settings)
    with tempfile.TemporaryDirectory(prefix="topkgen-") as folder:
        _run(
            sys.executable, "-B", str(ROOT / "gen"), "configure", f"--build-dir={folder}", *options
        )
        jobs = os.environ.get("MAX_JOBS")
        _run("ninja", "-C", folder, *(["-j", jobs] if jobs else []), "wheel")
        shutil.copy(Path(folder, "dist", pack_wheel.file_name()), wheel_directory)
    return pack_wheel.file_name()


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    folder = Path(metadata_directory, pack_wheel.DIST_INFO)
    folder.mkdir()
    (folder / "METADATA").write_text(pack_wheel.METADATA, encoding="utf-8")
    return folder.name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    def without_caches(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if entry.name.endswith("__pycache__") else entry

    name = f"{pack_wheel.NAME}.tar.gz"
    with (
        tarfile.open(Path(sdist_directory, name), "w:gz") as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        metadata = Path(folder, prepare_metadata_for_build_wheel(folder), "METADATA")
        archive.add(metadata, f"{pack_wheel.NAME}/PKG-INFO")
        for path in (ROOT / part for part in _SDIST if (ROOT / part).exists()):
            archive.add(path, f"{pack_wheel.NAME}/{path.name}", filter=without_caches)
    return name
