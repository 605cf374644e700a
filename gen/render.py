"""Renders one template. C output gets a banner, and #line directives back to the template."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import TOKEN_DATA, Token, TokenStream

from gen import ROOT, BuildError

C_SUFFIXES = {".c", ".h", ".cu"}
_ORIGIN = re.compile("\x01([^\x01\x02]*):([0-9]+)\x02")
_COMMENTS_AND_LITERALS = re.compile(r"""//.*|/\*.*?(\*/|$)|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""")
# A #line in a skipped branch has no effect, so the position is restated after each branch.
_BRANCH_END = re.compile(r"\s*#\s*(else|elif|endif)")


class _MarkOrigins(Extension):
    """Ends each line of template text with a mark that says where it came from."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type != TOKEN_DATA:
                yield token
                continue
            *lines, rest = token.value.split("\n")
            marked = "".join(
                f"{line}\x01{stream.filename}:{number}\x02\n"
                for number, line in enumerate(lines, token.lineno)
            )
            yield Token(token.lineno, token.type, marked + rest)


class _RecordingLoader(jinja2.FileSystemLoader):
    """Remembers every file that a template reads, for the depfile."""

    def __init__(self, folders: list[Path]) -> None:
        super().__init__(folders)
        self.files: list[str] = []

    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        source, filename, is_current = super().get_source(environment, template)
        self.files.append(filename)
        return source, filename, is_current

    def read_bytes(self, path: str) -> bytes:
        self.files.append(path)
        return Path(path).read_bytes()


def c_string(text: str | bytes) -> str:
    """A C literal for any bytes. `?` is escaped because of trigraphs."""
    data = text.encode() if isinstance(text, str) else text
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in data
    )
    return '"' + "".join(escaped).replace("\\012", "\\n") + '"'


def _ends_in_comment(line: str, starts_in_comment: bool) -> bool:
    matches = _COMMENTS_AND_LITERALS.finditer("/* " + line if starts_in_comment else line)
    return any(match[0].startswith("/*") and not match[1] for match in matches)


def _with_line_directives(marked: str) -> str:
    lines: list[str] = []
    position: tuple[str, int] | None = None
    in_comment = continued = False
    for marked_line in marked.removesuffix("\n").split("\n"):
        mark = _ORIGIN.search(marked_line)
        line = _ORIGIN.sub("", marked_line)
        if mark and line.strip() and not in_comment and not continued:
            origin = (mark[1], int(mark[2]))
            if origin != position:
                lines.append(f"#line {origin[1]} {c_string(origin[0])}")
                position = origin
        lines.append(line)
        in_comment = _ends_in_comment(line, in_comment)
        continued = line.endswith("\\")
        position = (
            (position[0], position[1] + 1) if position and not _BRANCH_END.match(line) else None
        )
    return "\n".join(lines) + "\n"


def _failure_place(error: jinja2.TemplateError, files: list[str]) -> str:
    """Jinja puts template lines into the traceback; the innermost is the one at fault."""
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"{error.filename}:{error.lineno}"
    place = files[0] if files else "template"
    frame = error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename in files:
            place = f"{frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}"
        frame = frame.tb_next
    return place


def render(template: Path, context: Mapping[str, object], *, is_c: bool) -> tuple[str, list[str]]:
    """Returns the text, and the files that it depends on."""
    loader = _RecordingLoader([template.parent, Path(os.path.relpath(ROOT / "templates"))])
    environment = jinja2.Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        extensions=[_MarkOrigins] if is_c else [],
    )
    environment.filters["c_string"] = c_string
    environment.globals.update(read_bytes=loader.read_bytes)
    try:
        text = environment.get_template(template.name).render(context)
    except jinja2.TemplateError as error:
        raise BuildError(f"{_failure_place(error, loader.files)}: {error.message}") from error
    if is_c:
        text = f"/* Generated from {template.name}. Do not edit. */\n{_with_line_directives(text)}"
    return text, loader.files


def main(arguments: list[str]) -> None:
    template, output, context = map(Path, arguments)
    text, files = render(
        template, json.loads(context.read_bytes()), is_c=output.suffix in C_SUFFIXES
    )
    if not output.exists() or output.read_bytes() != text.encode():
        output.write_bytes(text.encode())
    target, *needs = (name.replace(" ", "\\ ") for name in [str(output), *files])
    Path(f"{output}.d").write_text(f"{target}: {' '.join(needs)}\n", encoding="utf-8")
