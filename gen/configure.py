"""Reads the options, finds the tools, and writes build.ninja from build.ninja.in."""

import argparse
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from gen import ROOT, BuildError, arch_choice, edges, ops, prerequisites, variants
from gen.config import Config, Toolkit
from gen.graph import Graph, escape
from gen.targets import cpu, cuda, host, nvcc
from gen.targets.cuda import ARCHS, BY_ANY_NAME

K_NAMES = {variants.k_name(k): k for k in ops.KS}

# Option: the variable that it overrides, and what holds without either.
HOST_TOOLS = {
    "cc": ("CC", "cc; a cross compiler makes a cross build"),
    "cflags": ("CFLAGS", "none"),
    "ldflags": ("LDFLAGS", "none"),
    "ar": ("AR", "the compiler's"),
    "objcopy": ("OBJCOPY", "the compiler's"),
    "build-cc": ("CC_FOR_BUILD", "cc in a cross build; it compiles what the build itself runs"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BuildError(f"{message}: see ./configure --help")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="configure",
        description="Writes build.ninja. Then run: ninja [test | tune | install | dist | lint]",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--arch",
        metavar="LIST",
        help=f"any of {', '.join(ARCHS)}, a GPU of their families such as sm_103, or all "
        f"(default: the local GPUs', else {cuda.DEFAULT_ARCH.name})",
    )
    add("--k", metavar="LIST", default="all", help=f"any of {', '.join(K_NAMES)} (default: all)")
    add(
        "--cuda",
        metavar="DIR",
        help="the CUDA Toolkit, or none for a CPU-only build "
        "(default: $CUDA_HOME, nvcc on PATH, /usr/local/cuda, else none)",
    )
    add("--prefix", metavar="DIR", default="/usr/local", help="for install (default: /usr/local)")
    add(
        "--build-dir",
        metavar="DIR",
        default=".",
        help="put build.ninja and all output there (default: the current folder, "
        "with output under build/ if that is the source tree)",
    )
    for name, (variable, otherwise) in HOST_TOOLS.items():
        text = f"default: ${variable}, else {otherwise}"
        add(f"--{name}", dest=name, default=os.environ.get(variable, ""), help=text)
    add(
        "--install-missing",
        action="store_true",
        help="first install what the build and the tests lack, with apt-get and pip; "
        "nvcc too, if there is a GPU or an --arch",
    )
    add("--install-linters", action="store_true", help="the same, and what `ninja lint` lacks")
    add("--werror", action="store_true", help="make C warnings errors")
    add("--quiet", action="store_true", help="print errors only")
    return parser.parse_args(arguments)


def _listed(option: str, given: str, accepted: Iterable[str], shown: Iterable[str]) -> set[str]:
    names = {name for name in re.split(r"[,;\s]+", given.lower()) if name} or {""}
    for name in sorted(names - {*accepted, "all"}):
        raise BuildError(f"unknown {option} '{name}': choose from {', '.join(shown)}, or all")
    return names


def _ks(option: str) -> list[str]:
    names = _listed("--k", option, K_NAMES, K_NAMES)
    return [name for name in K_NAMES if name in names or "all" in names]


def _toolkit(option: str | None) -> Toolkit | None:
    if option == "none":
        return None
    folder = Path(option).expanduser() if option else nvcc.default_toolkit_dir()
    return nvcc.toolkit_in(folder.absolute()) if folder else None


def _arch_names(options: argparse.Namespace, toolkit: Toolkit | None) -> list[str]:
    def notice(text: str) -> None:
        if not options.quiet:
            print(f"configure: {text}", file=sys.stderr)

    given = set() if options.arch is None else _listed("--arch", options.arch, BY_ANY_NAME, ARCHS)
    return arch_choice.choose(given, toolkit, notice) if toolkit else []


def _words(option: str, text: str) -> tuple[str, ...]:
    try:
        return host.with_exact_math(shlex.split(text))
    except ValueError as error:
        raise BuildError(f"{option} is not valid shell syntax: {error}") from error


def _decide(options: argparse.Namespace) -> Config:
    ks = _ks(options.k)
    toolkit = _toolkit(options.cuda)
    arch_names = _arch_names(options, toolkit)
    ninja_dir = Path(options.build_dir).expanduser().resolve()
    prefix = os.path.abspath(os.path.expanduser(options.prefix))
    given = {name: _words(f"--{name}", getattr(options, name)) for name in HOST_TOOLS}
    cc, cflags = given["cc"] or ("cc",), given["cflags"]
    machine = host.machine_of(cc)
    arguments = [
        f"--cuda={toolkit.nvcc.parent.parent if toolkit else 'none'}",
        *([f"--arch={','.join(arch_names)}"] if arch_names else []),
        f"--k={','.join(ks)}",
        f"--prefix={prefix}",
        *(f"--{name}={getattr(options, name)}" for name in HOST_TOOLS),
        *(["--werror"] if options.werror else []),
    ]
    return Config(
        ninja_dir=ninja_dir,
        build_dir=ROOT / "build" if ninja_dir == ROOT else ninja_dir,
        archs=tuple(arch_choice.archs_named(arch_names)),
        arch_names=tuple(arch_names),
        isas=cpu.isas_of([*cc, *cflags]),
        ks=tuple(K_NAMES[name] for name in ks),
        toolkit=toolkit,
        prefix=prefix,
        python=sys.executable,
        cc=cc,
        cflags=cflags,
        ldflags=given["ldflags"],
        ar=given["ar"] or (host.binary_tool(cc, "ar"),),
        objcopy=given["objcopy"] or (host.binary_tool(cc, "objcopy"),),
        machine=machine,
        build_cc=given["build-cc"] or (() if machine == platform.machine() else ("cc",)),
        werror=options.werror,
        arguments=tuple(arguments),
    )


def _add_reconfiguration(graph: Graph) -> None:
    inputs = [
        graph.src("build.ninja.in"),
        graph.src("src/topkgen.h"),
        *graph.glob("gen", "**/*.py"),
    ]
    # A phony edge lets a watched path vanish without stopping Ninja.
    watched = [graph.alias(path, []) for path in sorted({*inputs, *graph.watched})]
    arguments = shlex.join([*graph.config.arguments, "--quiet"])
    graph.edge("configure", "build.ninja", needs=watched, variables={"arguments": arguments})


def _write(config: Config) -> None:
    graph = Graph(config)
    edges.add_all(graph)
    _add_reconfiguration(graph)
    values = {
        "BUILD_DIR": escape(graph.out()),
        "GEN": escape(shlex.join(graph.step())),
        "AR": escape(shlex.join(config.ar)),
        "OBJCOPY": escape(shlex.join(config.objcopy)),
        "NVCC": escape(shlex.quote(str(config.toolkit.nvcc))) if config.toolkit else "false",
        "TEMPLATES": escape(shlex.quote(graph.src("templates"))),
        "EDGES": graph.text(),
    }
    template = (ROOT / "build.ninja.in").read_text(encoding="utf-8")
    config.ninja_dir.mkdir(parents=True, exist_ok=True)
    draft = config.ninja_dir / "build.ninja.draft"
    draft.write_text(re.sub(r"@([A-Z_]+)@", lambda m: values[m[1]], template), encoding="utf-8")
    draft.replace(config.ninja_dir / "build.ninja")


def _summary(config: Config, cuda_option: str | None) -> str:
    if config.toolkit:
        what = (
            f"{', '.join(arch.name for arch in config.archs)} and the CPU, "
            f"k = {', '.join(map(variants.k_name, config.ks))}, with nvcc {config.toolkit.version}"
        )
    else:
        what = "a CPU-only build" + ("" if cuda_option else ": no nvcc found (see --cuda)")
    if config.machine != platform.machine():
        what += f", cross-compiled for {config.machine}"
    here = config.ninja_dir == Path.cwd()
    ninja = ["ninja"] if here else ["ninja", "-C", str(config.ninja_dir)]
    return f"Configured {what}. Now run: {shlex.join(ninja)}"


def _install(options: argparse.Namespace, arguments: list[str]) -> None:
    python = prerequisites.install(linters=options.install_linters)
    if python != sys.executable:
        os.execv(python, [python, "-B", str(ROOT / "gen"), "configure", *arguments])
    if options.cuda is None and (options.arch or nvcc.local_gpus()):
        prerequisites.install_toolkit_if_missing()


def main(arguments: list[str]) -> None:
    options = _parse(arguments)
    if options.install_missing or options.install_linters:
        _install(options, arguments)
    config = _decide(options)
    prerequisites.check(config)
    _write(config)
    if not options.quiet:
        print(_summary(config, options.cuda))
