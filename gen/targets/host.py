"""The machine that the libraries are for, which need not be the one that builds them."""

import platform
from collections.abc import Iterable

from gen.tools import output_of

# These follow the user's flags. Results depend on NaNs, infinities, signed zeros, subnormals and
# the order of sums, and every machine must round alike, so only the code may fuse operations.
EXACT_MATH = ("-ffp-contract=off", "-fno-fast-math")
# A link with either option adds crtfastmath.o, which makes its whole process flush subnormals.
EXACT_MATH_LINK = ("-fno-fast-math", "-fno-unsafe-math-optimizations")
# Those would not wholly undo these, or Clang would warn that they do.
_REPLACED = {"-Ofast": "-O3", "-ffast-math": "-fno-fast-math", "-mdaz-ftz": "-mno-daz-ftz"}

_UNAME_SPELLINGS = {"arm64": "aarch64", "powerpc64le": "ppc64le"}


def with_exact_math(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(_REPLACED.get(word, word) for word in words)


def machine_of(compiler: Iterable[str]) -> str:
    """As `uname -m` would say it where the compiler's programs run."""
    triple = _answer(compiler, "-dumpmachine") or platform.machine()
    name = triple.split("-")[0]
    return _UNAME_SPELLINGS.get(name, name)


def binary_tool(compiler: Iterable[str], name: str) -> str:
    """The ar or objcopy that reads this compiler's objects."""
    return _answer(compiler, f"-print-prog-name={name}") or name


def _answer(compiler: Iterable[str], question: str) -> str:
    return (output_of(*compiler, question) or "").partition("\n")[0]
