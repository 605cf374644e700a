import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

BUILD = Path(os.environ.get("TOPKGEN_BUILD_DIR", Path(__file__).parents[3] / "build")).resolve()


class Cli:
    """Runs a build of the command in the current folder, saving array arguments as files."""

    def __init__(self, program):
        self.program = program

    def __call__(self, *arguments, stdin=b"", status=0, env=None, **options):
        words = []
        for argument in arguments:
            word = str(argument)
            if isinstance(argument, np.ndarray):
                word = (words[-1][2:] if words[-1].startswith("--") else "scores") + ".npy"
                np.save(word, argument)
            words.append(word)
        done = subprocess.run(
            [self.program, *words],
            input=stdin,
            capture_output=True,
            timeout=120,
            env={**os.environ, **(env or {})},
            **options,
        )
        done.stderr = done.stderr.decode()
        assert done.returncode == status, done.stderr
        assert "Sanitizer" not in done.stderr
        return done

    def select(self, scores, k, *arguments, backend="cpu", **options):
        self(
            "select", scores, "-k", k, "--backend", backend, "-o", "out.npy", *arguments, **options
        )
        out = np.load("out.npy")
        assert out.dtype == (np.int64 if "--int64" in map(str, arguments) else np.int32)
        return out

    def refuses(self, *arguments, status=1, **options):
        """Returns the one-line message, once it is clear that nothing else came of the run."""
        Path("kept.npy").write_text("precious")
        done = self(
            "select", "--backend", "cpu", "-o", "kept.npy", *arguments, status=status, **options
        )
        assert done.stdout == b""
        assert Path("kept.npy").read_text() == "precious"
        assert not list(Path().glob(".*"))
        assert done.stderr.count("\n") == 1
        return done.stderr


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    return Cli(BUILD / "bin/topkgen")


@pytest.fixture
def emulated_cli():
    """The same command under sanitizers, with the emulator for its GPU."""
    return Cli(BUILD / "tests/fake-sanitized/topkgen")
