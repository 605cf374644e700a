"""Writes the wheel, reproducibly: `python gen pack_wheel WHEEL PROGRAM FOLDER FILE...`."""

import base64
import hashlib
import platform
import stat
import zipfile
from pathlib import Path

from gen.config import version

NAME = f"topkgen-{version()}"
DIST_INFO = f"{NAME}.dist-info"
# The binding uses tvm-ffi's C ABI and none of Python's.
TAG = f"py3-none-linux_{platform.machine()}"

METADATA = f"""\
Metadata-Version: 2.2
Name: topkgen
Version: {version()}
Summary: Exact, repeatable top-k of score rows, for sparse attention
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.10
Requires-Dist: apache-tvm-ffi>=0.1.11,<0.2
"""

_WHEEL = f"""\
Wheel-Version: 1.0
Generator: topkgen
Root-Is-Purelib: false
Tag: {TAG}
"""


def file_name() -> str:
    return f"{NAME}-{TAG}.whl"


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def main(arguments: list[str]) -> None:
    wheel, program, folder, *files = map(Path, arguments)
    command = f"{NAME}.data/scripts/{program.name}"
    members = {str(file.relative_to(folder)): file.read_bytes() for file in sorted(files)}
    members[command] = program.read_bytes()
    members[f"{DIST_INFO}/METADATA"] = METADATA.encode()
    members[f"{DIST_INFO}/WHEEL"] = _WHEEL.encode()
    record = "".join(_record_line(*member) for member in members.items())
    members[f"{DIST_INFO}/RECORD"] = f"{record}{DIST_INFO}/RECORD,,\n".encode()

    draft = wheel.with_suffix(".draft")
    with zipfile.ZipFile(draft, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == command else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    draft.replace(wheel)
