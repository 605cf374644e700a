"""Hatchling's back end, which ignores `pip install -C NAME=VALUE`, given those as variables."""

import os
import sys
from collections.abc import Mapping

from hatchling import build
from hatchling.build import *  # noqa: F403

from gen.wheel_hook import SETTINGS

Settings = Mapping[str, str | list[str]] | None


def _export(config_settings: Settings) -> None:
    for key, value in (config_settings or {}).items():
        name = key.lstrip("-")
        if name not in SETTINGS:
            sys.exit(f"topkgen: unknown config setting '{name}': choose from {', '.join(SETTINGS)}")
        os.environ[SETTINGS[name]] = value if isinstance(value, str) else ",".join(value)


def build_wheel(  # type: ignore[no-redef]
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _export(config_settings)
    return build.build_wheel(wheel_directory)


def build_editable(  # type: ignore[no-redef]
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _export(config_settings)
    return build.build_editable(wheel_directory)
