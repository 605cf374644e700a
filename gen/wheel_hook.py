"""Hatchling's build hook: compiles the binding and the command, and adds them to the wheel."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

from gen import ROOT, BuildError, tools
from gen.edges import python
from gen.edges.library import PROGRAM

# An option of configure, and of `pip install -C`: its variable.
SETTINGS = {"arch": "TOPKGEN_ARCH", "k": "TOPKGEN_K", "cuda": "TOPKGEN_CUDA"}
# Kept, so that installing again compiles only what changed.
EDITABLE_BUILD = ROOT / "build/editable"


def _compile(folder: Path) -> Path:
    values = {name: os.environ.get(variable) for name, variable in SETTINGS.items()}
    options = [f"--{name}={value}" for name, value in values.items() if value]
    try:
        tools.configure(sys.executable, folder, options)
        tools.ninja(folder, python.WHEEL_PARTS)
    except BuildError:
        sys.exit("topkgen: the build failed, for the reason above")
    return folder


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            built = _compile(EDITABLE_BUILD)
            in_place = ROOT / python.SOURCES / python.BINDING
            in_place.unlink(missing_ok=True)  # a running program may have it mapped
            shutil.copy(built / python.STAGE / python.BINDING, in_place)
        else:
            built = Path(os.environ.get(python.BUILT_VARIABLE) or _compile(self._scratch_folder()))
            build_data["force_include"][str(built / python.STAGE / python.BINDING)] = python.BINDING
        build_data["shared_scripts"][str(built / PROGRAM)] = Path(PROGRAM).name
        build_data["pure_python"] = False
        build_data["tag"] = (built / python.TAG_FILE).read_text(encoding="utf-8").strip()

    def _scratch_folder(self) -> Path:
        self._scratch = tempfile.TemporaryDirectory(prefix="topkgen-")  # goes when the hook does
        return Path(self._scratch.name)
