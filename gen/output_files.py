"""Outputs that appear whole or not at all, for the project's Python commands.

The rules are those of src/tools/cli/output_file.h. These outputs are small, so they wait in memory.
"""

import errno
import io
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TextIO

_STANDARD_OUTPUT = 1


def is_standard_output(path: Path) -> bool:
    with suppress(OSError):
        return str(path) == "-" or os.path.samestat(path.stat(), os.fstat(_STANDARD_OUTPUT))
    return False


def _is_stream(path: Path) -> bool:
    return is_standard_output(path) or (path.exists() and not path.is_file())


@contextmanager
def _signals_held() -> Iterator[None]:
    """A signal mask would not do, as another thread can take the signal."""
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda got, _: held.append(got))
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for got in held:
            signal.raise_signal(got)


@contextmanager
def _named_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error


def _draft(path: Path, content: bytes, cleanup: ExitStack) -> tuple[Path, Path]:
    """A complete file on the target's file system, and the target."""
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    folder = tempfile.TemporaryDirectory(prefix=".topkgen-", dir=target.parent)
    draft = Path(cleanup.enter_context(folder), target.name)
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    with suppress(OSError):  # there is no old file, or the file system has no modes
        shutil.copymode(target, draft)
    return draft, target


def check_output(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Raises OSError now, before any work, if the path cannot be written or is an input."""
    written = Path(f"/dev/fd/{_STANDARD_OUTPUT}") if str(path) == "-" else path
    for each in inputs:
        if written.is_file() and os.path.exists(each) and written.samefile(each):
            raise OSError(f"the output would overwrite {each}, which is also an input")
    with _named_in_errors(path), _signals_held(), ExitStack() as cleanup:
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not _is_stream(path):
            _draft(path, b"", cleanup)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Replaces these regular files, once all of them are complete."""
    with _signals_held(), ExitStack() as cleanup:
        drafts = {}
        for path, content in contents.items():
            with _named_in_errors(path):
                drafts[path] = _draft(path, content, cleanup)
        for path, (draft, target) in drafts.items():
            with _named_in_errors(path):
                draft.replace(target)


def write_output(path: Path, content: bytes) -> None:
    """To a file, a pipe or a device; "-" is standard output."""
    if not _is_stream(path):
        write_files({path: content})
        return
    is_own = is_standard_output(path)
    with (
        _named_in_errors(path),
        open(_STANDARD_OUTPUT if is_own else path, "wb", closefd=not is_own) as stream,
    ):
        stream.write(content)


def reports_beside(path: Path | None) -> redirect_stdout[TextIO]:
    """Sends what is printed to standard error, if `path` takes standard output."""
    return redirect_stdout(sys.stderr if path and is_standard_output(path) else sys.stdout)


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    """A benchmark's file, which is written if the block ends without an exception."""
    if path:
        table = os.environ.get("TOPKGEN_TABLE")
        check_output(path, [table] if table else [])
    text = io.StringIO(newline="")
    yield text
    if path:
        write_output(path, text.getvalue().encode())
