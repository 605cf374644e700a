"""Finds the top-k and logits calls in an engine's source, by their names."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from topkgen.plugins import _source

_OF_INTEREST = re.compile(r"top_?k|mqa_logits|deep_select|select_candidate|Top[Kk]|IndexerSelect")


@dataclass(frozen=True)
class Call:
    """`name` is dotted as far as imports tell; a method's starts with the dot."""

    path: PurePath
    line: int
    callers: tuple[str, ...]
    name: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.name}"

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    def matches(self, pattern: str) -> bool:
        words = (*self.path.parts[1:], *self.callers, self.name, *self.name.split("."))
        return any(fnmatchcase(word, pattern) for word in words)


def _is_compiled(definition: _source.Definition) -> bool:
    marks = (ast.unparse(mark).partition("(")[0] for mark in definition.decorator_list)
    return any(mark.endswith(("jit", "kernel")) for mark in marks)


def _is_kernel(definition: _source.Definition) -> bool:
    """Or a function that builds one, or a class that holds one."""
    if isinstance(definition, ast.ClassDef):
        return any(map(_is_compiled, _source.definitions_in(definition)))
    name = definition.name
    return name.startswith("_jit_") or name.endswith("_kernel") or _is_compiled(definition)


class _File(ast.NodeVisitor):
    def __init__(self, path: PurePath, text: str) -> None:
        lines = enumerate(text.split("\n"), start=1)
        self.lines_of_interest = {number for number, line in lines if _OF_INTEREST.search(line)}
        self.path, self.callers = path, list[str]()
        self.calls: list[Call] = []
        self.functions: set[str] = set()  # plain Python, whose own calls are found in turn
        self.variables: set[str] = set()
        self.imports: dict[str, str] = {}
        self.visit(ast.parse(text, str(path)))

    def visit(self, node: ast.AST) -> None:
        """Engines wait for this at start-up, so it skips the expressions that name nothing."""
        if isinstance(node, ast.expr):
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            if self.lines_of_interest.isdisjoint(lines):
                return
        super().visit(node)

    def _note(self, node: ast.expr | ast.stmt, name: str) -> None:
        if _OF_INTEREST.search(name.rpartition(".")[2]):
            self.calls.append(Call(self.path, node.lineno, tuple(self.callers), name))

    def _dotted(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Name):
            return self.imports.get(node.id)
        if isinstance(node, ast.Attribute) and (owner := self._dotted(node.value)):
            return f"{owner}.{node.attr}"
        return None

    def _enter(self, node: _source.Definition) -> None:
        if _is_kernel(node):
            return  # what it calls is part of it
        self.functions.add(node.name)
        if isinstance(node, ast.ClassDef):
            methods = _source.definitions_in(node)
            self.functions.update(f".{each.name}" for each in methods if not _is_kernel(each))
        self.callers.append(node.name)
        self.generic_visit(node)
        self.callers.pop()

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _enter

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            package = alias.name.partition(".")[0]
            self.imports[alias.asname or package] = alias.name if alias.asname else package

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        above = self.path.parts[: -node.level] if node.level else ()
        for alias in node.names:
            name = ".".join(filter(None, (*above, node.module, alias.name)))
            self.imports[alias.asname or alias.name] = name
            if alias.asname and not _OF_INTEREST.search(alias.asname):
                self._note(node, name)

    def visit_arg(self, node: ast.arg) -> None:
        self.variables.add(node.arg)

    def visit_Name(self, node: ast.Name | ast.Attribute) -> None:
        """An imported function counts wherever it is named, as it may be called by another name."""
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            self.variables.add(node.id)
        elif name := self._dotted(node):
            self._note(node, name)
        else:
            self.generic_visit(node)

    visit_Attribute = visit_Name

    def visit_Call(self, node: ast.Call) -> None:
        callee = node.func.value if isinstance(node.func, ast.Subscript) else node.func  # Triton's
        if self._dotted(callee) is None:
            if isinstance(callee, ast.Attribute):
                self._note(node, f".{callee.attr}")
            elif isinstance(callee, ast.Name) and callee.id not in self.variables:
                self._note(node, callee.id)
        self.generic_visit(node)


def calls_in(folder: Path, globs: Sequence[str]) -> Iterator[tuple[Call, bool]]:
    """Each call, and whether it only reaches a plain function of these files."""
    paths = sorted({path for pattern in globs for path in folder.glob(pattern)})
    texts = {path.relative_to(folder.parent): _source.text_of(path) for path in paths}
    files = [_File(path, text) for path, text in texts.items() if _OF_INTEREST.search(text)]
    functions = {name for file in files for name in file.functions}
    for call in (call for file in files for call in file.calls):
        owner = call.name.partition(".")[0]
        if owner == "":  # a method, which may be a tensor's
            yield call, call.name in functions and call.name != ".topk"
        else:
            yield call, call.last_name in functions and owner in (call.name, folder.name)
