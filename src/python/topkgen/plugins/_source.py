"""Reads an installed package's Python without running it."""

import ast
import functools
import hashlib
import importlib.util
import textwrap
from collections.abc import Iterator
from pathlib import Path

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def folder_of(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def file_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    if (folder := folder_of(package)) is None:
        return None
    stem = folder.joinpath(*parts)
    return next(
        (path for path in (stem / "__init__.py", Path(f"{stem}.py")) if path.is_file()), None
    )


def text_of(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


@functools.lru_cache(maxsize=4)
def _tree_of(path: Path) -> ast.Module:
    return ast.parse(text_of(path), str(path))


def definitions_in(node: ast.AST) -> Iterator[Definition]:
    """Those of one scope, inside its `if` and `try` too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield child
        elif not isinstance(child, ast.expr):
            yield from definitions_in(child)


def definition_of(path: Path, name: str) -> Definition | None:
    """`name` is "function" or "Class.method". The last counts, as it would after overloads."""
    scope: ast.AST = _tree_of(path)
    found = None
    for part in name.split("."):
        found = {each.name: each for each in definitions_in(scope)}.get(part)
        if found is None:
            return None
        scope = found
    return found


def digest_of(path: Path, definition: Definition) -> str:
    """Of its text without comment lines. Its tree would differ from Python to Python."""
    lines = text_of(path).split("\n")[definition.lineno - 1 : definition.end_lineno]
    code = [line.rstrip() for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return hashlib.sha256(textwrap.dedent("\n".join(code)).encode()).hexdigest()[:12]
