"""How a plugin describes its engine: what it replaces, relies on and leaves alone."""

import ast
import contextlib
import functools
import importlib.metadata
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import Parameter
from types import FunctionType, ModuleType
from typing import Any, Literal

from topkgen.plugins import _source

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Hook:
    """One function of an engine, "function" or "Class.method", and what takes its place.

    Attributes:
        function: None changes nothing: the plugin only relies on this function.
        job: "scoring" is left out by TOPKGEN_PLUGIN=topk, and "support" replaces no kernel.
        wraps: Whether `function` takes the original as its first argument.
        digest: The original's source, where the plugin relies on more than its signature.
        covers: Other dotted names whose calls reach `function`.
    """

    module: str
    name: str
    function: Callable[..., Any] | None
    _: KW_ONLY
    job: Literal["top-k", "scoring", "support"] = "top-k"
    wraps: bool = False
    digest: str | None = None
    covers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"

    def mismatches(self) -> Iterator[str]:
        path = _source.file_of(self.module)
        theirs = path and _source.definition_of(path, self.name)
        if not (path and isinstance(theirs, ast.FunctionDef)):
            yield f"{self} is missing"
            return
        if self.function is not None:
            ours = list(inspect.signature(self.function).parameters.values())[self.wraps :]
            yield from (f"{self} {how}" for how in _differences(theirs.args, ours))
        if self.digest not in (None, digest := _source.digest_of(path, theirs)):
            yield f"{self} has changed: its digest is {digest}, not {self.digest}"

    def apply(self, module: ModuleType) -> None:
        if self.function is None:
            return
        *classes, name = self.name.split(".")
        owner: Any = functools.reduce(getattr, classes, module)
        original = getattr(owner, name)
        new = _bound(self.function, original) if self.wraps else self.function
        is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
        setattr(owner, name, staticmethod(new) if is_static else new)
        if not classes:
            _rebind(original, new)
            _rebind_defaults(module, original, new)


def _bound(function: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return function(original, *args, **kwargs)

    return replacement


def _rebind(original: object, new: object) -> None:
    """Reaches modules that already did `from ... import`."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # A lazy module would be loaded by any ordinary look-up.
            names = object.__getattribute__(module, "__dict__")
            names.update({name: new for name, value in list(names.items()) if value is original})


def _rebind_defaults(module: ModuleType, original: object, new: object) -> None:
    for each in vars(module).values():
        if type(each) is FunctionType and (defaults := each.__defaults__):
            each.__defaults__ = tuple(new if old is original else old for old in defaults)


def _differences(theirs: ast.arguments, ours: Sequence[Parameter]) -> Iterator[str]:
    """How a call that fits the engine's signature could fail, or mean something else, with ours."""
    named = {each.name: each for each in ours if each.kind not in _VARIADIC}
    in_order = [each.name for each in named.values() if each.kind != Parameter.KEYWORD_ONLY]
    takes_more = len(named) < len(ours)
    positional = [*theirs.posonlyargs, *theirs.args]
    defaults = [*[None] * (len(positional) - len(theirs.defaults)), *theirs.defaults]
    parameters = dict(
        zip(
            (each.arg for each in (*positional, *theirs.kwonlyargs)),
            (*defaults, *theirs.kw_defaults),
            strict=True,
        )
    )
    for name, default in parameters.items():
        if name not in named:
            if not takes_more:
                yield f"has a new parameter `{name}`"
        elif default is not None and _differs(default, named[name].default):
            yield f"has a new default, `{name}={ast.unparse(default)}`"
    for name, parameter in named.items():
        if name not in parameters and parameter.default is Parameter.empty:
            yield f"has lost its parameter `{name}`"
    for at, each in enumerate(positional):
        if each.arg in named and in_order[at : at + 1] != [each.arg]:
            yield f"has `{each.arg}` as parameter {at + 1}"
            break


def _differs(theirs: ast.expr, ours: object) -> bool:
    with contextlib.suppress(ValueError):  # a name, whose value only running the module would give
        return bool(ast.literal_eval(theirs) != ours)
    return ours is Parameter.empty


@dataclass(frozen=True)
class Engine:
    """A pattern below matches a call by any one part of its name, its callers' or its path.

    Attributes:
        companions: Packages whose hooks count only where they are installed.
        sparse_code: Globs of the files whose top-k and logits calls must all be known.
        left_alone: For each reason, the patterns of calls that stay the engine's.
        unrelated: Patterns of calls that neither select nor score, despite their names.
        confined: For a word that names something of ours, such as a plan, globs of its files.
        allow_list: The variable by which a user may limit the engine's plugins.
    """

    package: str
    title: str
    tested: str
    hooks: Sequence[Hook]
    sparse_code: Sequence[str]
    left_alone: Mapping[str, Sequence[str]]
    unrelated: Sequence[str]
    allow_list: str
    companions: Sequence[str] = ()
    confined: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        try:
            return f"{self.title} {importlib.metadata.version(self.package)}"
        except importlib.metadata.PackageNotFoundError:  # a checkout on the path
            return self.title
