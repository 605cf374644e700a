"""The build graph that the modules of gen/edges/ fill in.

Paths are strings relative to the folder of build.ninja: make them with src(), out() and glob().
"""

import json
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gen import ROOT
from gen.config import Config
from gen.targets.host import EXACT_MATH, EXACT_MATH_LINK

WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wstrict-prototypes", "-Wmissing-prototypes")
SYSTEM_LIBRARIES = ("-pthread", "-ldl", "-lm")
HEADERS_TARGET = "headers"


@dataclass(frozen=True)
class Source:
    path: str
    flags: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # inputs that the compiler's depfile cannot know of in time


@dataclass(frozen=True)
class Flavour:
    """One way to compile and link. Its objects lie under obj/NAME/."""

    name: str
    flags: tuple[str, ...]
    cc: tuple[str, ...] = ()  # empty: the configured compiler


RELEASE = Flavour("release", ("-O2",))
SANITIZED = Flavour(
    "sanitized",
    (
        "-O1",
        "-g",
        "-fno-omit-frame-pointer",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ),
)


@dataclass
class SuiteExtras:
    """What some Criterion suites need beyond the library, the tools and tests/support/."""

    flags: list[str] = field(default_factory=list)  # to compile the suite
    sources: list[Source] = field(default_factory=list)  # compiled SANITIZED and linked in
    inputs: list[str] = field(default_factory=list)  # objects or archives, linked as they are
    needs: list[str] = field(default_factory=list)  # built before the suite runs
    environment: dict[str, str] = field(default_factory=dict)


def escape(text: str) -> str:
    return text.replace("$", "$$")


def _paths(paths: Iterable[str]) -> str:
    return "".join(" " + escape(path).replace(" ", "$ ").replace(":", "$:") for path in paths)


class Graph:
    def __init__(self, config: Config) -> None:
        self.config = config
        # A module's sources() adds to these; they are complete when targets() runs.
        self.library: list[Source] = []
        self.tools: list[Source] = []  # what the CLI adds to the library, less its main()
        # A program links one of these, or another from gen/edges/registry.py.
        self.registry: Source
        self.registry_with_tools: Source
        self.headers: list[str] = []  # generated; all exist before any C file compiles
        self.images: list[str] = []  # device code
        # Keyed by a folder or file, such as "tests/emulator"; "tests" reaches every suite.
        self.suite_extras: dict[str, SuiteExtras] = defaultdict(SuiteExtras)
        # These may grow at any time.
        self.defaults: list[str] = []
        self.tests: list[str] = []
        self.skip_records: list[str] = []  # written by suites; see gen/skips.py
        self.watched: set[str] = set()  # configure runs again when one of them changes
        self._lines: list[str] = []
        self._outputs: set[str] = set()

    def src(self, path: str | Path = ".") -> str:
        return os.path.relpath(ROOT / path, self.config.ninja_dir)

    def out(self, path: str = ".") -> str:
        return os.path.relpath(self.config.build_dir / path, self.config.ninja_dir)

    def glob(self, folder: str, pattern: str) -> list[str]:
        """Source files. Their folders are watched, so a new file is picked up."""
        base = ROOT / folder
        nearest = next(path for path in (base, *base.parents) if path.is_dir())
        folders = [nearest, *(base.glob("**/") if "/" in pattern else ())]
        # The root changes whenever Ninja writes there, and __pycache__ whenever Python runs.
        self.watched.update(
            self.src(path) for path in folders if path != ROOT and path.name != "__pycache__"
        )
        return sorted(self.src(path) for path in base.glob(pattern) if path.name[0] != ".")

    def step(self, *arguments: str) -> list[str]:
        """The command that calls main() of a module in gen/, named by the first argument."""
        return [self.config.python, "-B", self.src("gen"), *arguments]

    def edge(
        self,
        rule: str,
        output: str,
        inputs: Iterable[str] = (),
        *,
        needs: Iterable[str] = (),
        after: Iterable[str] = (),
        variables: Mapping[str, str] | None = None,
    ) -> str:
        """Uses a rule of build.ninja.in. `needs` are implicit inputs, `after` order-only ones."""
        implicit, ordered = _paths(needs), _paths(after)
        self._outputs.add(output)
        self._lines.append(
            f"build{_paths([output])}: {rule}{_paths(inputs)}"
            f"{implicit and ' |' + implicit}{ordered and ' ||' + ordered}"
        )
        self._lines += (f"  {name} = {escape(text)}" for name, text in (variables or {}).items())
        return output

    def alias(self, name: str, targets: Iterable[str]) -> str:
        return self.edge("phony", name, targets)

    def render(self, template: str, output: str, context: Mapping[str, object]) -> str:
        """Renders templates/TEMPLATE to gen/OUTPUT. The context is anything JSON can hold."""
        return self.edge(
            "render",
            self.out(f"gen/{output}"),
            [self.src(f"templates/{template}")],
            needs=[self.src("gen/render.py")],
            variables={"context": json.dumps(context)},
        )

    def cflags(self, flavour: Flavour) -> list[str]:
        config = self.config
        includes = (self.src("src"), self.src("templates"), self.out("gen"), self.src())
        return [
            *("-std=c11", "-D_GNU_SOURCE=", "-fPIC", "-fvisibility=hidden", "-pthread"),
            *WARNINGS,
            *(["-Werror"] if config.werror else []),
            *(f"-I{folder}" for folder in includes),
            *(["-isystem", str(config.toolkit.include_dir)] if config.toolkit else []),
            *([f"-ffile-prefix-map={self.src()}/="] if self.src() != "." else []),
            *flavour.flags,
            *(() if flavour.cc else config.cflags),
            *EXACT_MATH,
        ]

    def is_generated(self, source: Source) -> bool:
        return source.path in self._outputs

    def compile(self, source: Source, flavour: Flavour = RELEASE) -> str:
        """Returns the object. A file has one object a flavour, however often it is asked for."""
        name = os.path.relpath(source.path, self.out() if self.is_generated(source) else self.src())
        output = self.out(f"obj/{flavour.name}/{name}.o")
        if output in self._outputs:
            return output
        return self.edge(
            "cc",
            output,
            [source.path],
            needs=source.needs,
            after=[HEADERS_TARGET],
            variables=self._compiler(flavour, [*self.cflags(flavour), *source.flags]),
        )

    def objects(self, sources: Iterable[Source], flavour: Flavour = RELEASE) -> list[str]:
        return [self.compile(source, flavour) for source in sources]

    def link(
        self,
        output: str,
        inputs: Iterable[str],
        flavour: Flavour = RELEASE,
        flags: Iterable[str] = (),
        needs: Iterable[str] = (),
    ) -> str:
        """Links a program or, with -shared among the flags, a library."""
        ldflags = () if flavour.cc else (*self.config.ldflags, *EXACT_MATH_LINK)
        every_flag = [*flavour.flags, *ldflags, "-Wl,--as-needed", *flags, *SYSTEM_LIBRARIES]
        return self.edge(
            "link", output, inputs, needs=needs, variables=self._compiler(flavour, every_flag)
        )

    def seal(self, output: str, objects: Iterable[str]) -> str:
        """One object in which only the public API is global."""
        return self.edge("seal", output, objects, variables=self._compiler(RELEASE, ()))

    def run(
        self,
        output: str,
        command: Iterable[str],
        needs: Iterable[str] = (),
        *,
        label: str,
        console: bool = False,
    ) -> str:
        """Runs a command. If it never writes `output`, that is a target that always runs."""
        variables = {"shell": shlex.join(command), "label": label}
        if console:
            variables["pool"] = "console"
        return self.edge("run", output, needs=needs, variables=variables)

    def test(self, name: str, command: Iterable[str], needs: Iterable[str] = ()) -> None:
        """Adds `ninja test-NAME`, and makes it part of `ninja test`."""
        self.tests.append(self.run(f"test-{name}", command, needs, label=f"TEST {name}"))

    def text(self) -> str:
        return "\n".join([*self._lines, f"default{_paths(self.defaults)}"])

    def _compiler(self, flavour: Flavour, flags: Iterable[str]) -> dict[str, str]:
        return {"cc": shlex.join(flavour.cc or self.config.cc), "flags": shlex.join(flags)}
