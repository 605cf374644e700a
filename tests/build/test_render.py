import json
import os
import re

import pytest
from trees import run

from gen import BuildError, render


def rendered(folder, text, **context):
    (folder / "unit.c.j2").write_text(text)
    (folder / "context").write_text(json.dumps(context))
    render.main([str(folder / name) for name in ("unit.c.j2", "unit.c", "context")])
    return folder / "unit.c"


def test_the_compiler_sees_every_line_at_its_place_in_the_template(tmp_path):
    (tmp_path / "part.j2").write_text("\n{% macro part() %}\nAT(3, __LINE__)\n{% endmacro %}\n")
    lines = [
        '{% from "part.j2" import part %}',
        "{# two",
        "   lines #}",
        "AT(4, __LINE__)",
        "{% for i in range(2) %}",
        "AT(6, __LINE__)",
        "{% endfor %}",
        "{{ part() }}",
        "#define LIST \\",
        "{% for i in range(2) %}",
        "    {{ i }}, \\",
        "{% endfor %}",
        "    end",
        "/* a comment",
        "{% if false %}",
        "{% endif %}",
        "   that Jinja shortens */",
        'AT(18, __LINE__) "/*" LIST',
        "#if 0",
        "{% if false %}",
        "{% endif %}",
        "skipped",
        "#endif",
        "AT(24, __LINE__) __FILE__",
    ]
    output = run("cc", "-E", "-P", rendered(tmp_path, "\n".join(lines) + "\n"))
    places = re.findall(r"AT\((\d+), (\d+)\)", output)
    assert places == [(line, line) for line in ("4", "6", "6", "3", "18", "24")]
    assert "0, 1, end" in output
    assert f'"{tmp_path}/unit.c.j2"' in output


def test_output_is_written_only_on_change(tmp_path):
    output = rendered(tmp_path, "int a = {{ a }};\n", a=1)
    os.utime(output, (1, 1))
    assert rendered(tmp_path, "int a = {{ a }};\n{# note #}\n", a=1).stat().st_mtime == 1
    assert "a = 2" in rendered(tmp_path, "int a = {{ a }};\n", a=2).read_text()


def test_includes_and_imports_are_dependencies(tmp_path):
    (tmp_path / "inner.j2").write_text("{% macro m() %}{% endmacro %}")
    (tmp_path / "outer.j2").write_text('{% import "inner.j2" as inner %}')
    rendered(tmp_path, '{% include "outer.j2" %}')
    needs = (tmp_path / "unit.c.d").read_text().split()[1:]
    assert sorted(map(os.path.basename, needs)) == ["inner.j2", "outer.j2", "unit.c.j2"]


@pytest.mark.parametrize("fault", ["{{ missing }}", "{% bogus %}", '{% include "absent" %}'])
def test_a_fault_names_its_line(tmp_path, fault):
    with pytest.raises(BuildError, match=r"unit\.c\.j2:3: "):
        rendered(tmp_path, f"\n\n{fault}\n")


def test_any_bytes_survive_as_a_c_string(tmp_path):
    data = bytes(range(256)) + b'??/ \\012 \\n"\r\n7'
    (tmp_path / "data").write_bytes(data)
    source = rendered(
        tmp_path,
        "#include <stdio.h>\n"
        "const char text[] = {{ read_bytes(path) | c_string }};\n"
        "int main(void) { for (size_t i = 0; i + 1 < sizeof text; i++)\n"
        '    printf("%02x", text[i] & 255); }\n',
        path=str(tmp_path / "data"),
    )
    run("cc", "-std=c11", source, "-o", tmp_path / "print")
    assert run(tmp_path / "print") == data.hex()
