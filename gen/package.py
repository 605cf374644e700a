"""Installs or archives a set of files, each given as PLACE=FILE.

install PREFIX FILES...     copies them under $DESTDIR/PREFIX
archive OUT.tar.gz FILES... the same bytes for the same files, whenever and whoever runs it
checksums OUT ARCHIVES...   as sha256sum writes them
"""

import gzip
import hashlib
import io
import os
import shutil
import tarfile
from pathlib import Path

from gen import BuildError


def _places(files: list[str]) -> list[tuple[str, Path]]:
    return sorted((place, Path(file)) for place, file in (pair.split("=", 1) for pair in files))


def _mode(place: str) -> int:
    return 0o755 if place.startswith("bin/") or ".so" in place else 0o644


def install(prefix: str, files: list[str]) -> None:
    root = Path(os.environ.get("DESTDIR", "") + prefix)
    os.umask(0o022)
    for place, file in _places(files):
        target = root / place
        # Renaming over the old file leaves programs that have it mapped running.
        draft = target.with_name(f".{target.name}.draft")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            shutil.copyfile(file, draft, follow_symlinks=False)
        except PermissionError as error:
            raise BuildError(
                f"cannot write {target}: run as root, set DESTDIR, or configure another --prefix"
            ) from error
        if not file.is_symlink():
            draft.chmod(_mode(place))
        draft.replace(target)
    print(f"Installed {len(files)} files under {root}")


def archive(output: str, files: list[str]) -> None:
    top = Path(output).name.removesuffix(".tar.gz")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for place, file in _places(files):
            member = tarfile.TarInfo(f"{top}/{place}")
            member.mtime = int(os.environ.get("SOURCE_DATE_EPOCH") or 0)
            member.mode = _mode(place)
            data = b"" if file.is_symlink() else file.read_bytes()
            if file.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(file)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    Path(output).write_bytes(gzip.compress(packed.getvalue(), compresslevel=6, mtime=0))


def checksums(output: str, archives: list[str]) -> None:
    lines = (
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
        for path in sorted(map(Path, archives))
    )
    Path(output).write_text("".join(lines), encoding="utf-8")


def main(arguments: list[str]) -> None:
    action, target, *files = arguments
    {"install": install, "archive": archive, "checksums": checksums}[action](target, files)
