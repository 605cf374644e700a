"""`ninja tune`, which writes this GPU's table where the next `ninja` finds it."""

import shlex

from gen.edges import library, tables
from gen.graph import Graph


def targets(graph: Graph) -> None:
    program, folder = graph.out(library.PROGRAM), graph.src(tables.TABLES)
    shell = f"mkdir -p {shlex.quote(folder)} && {shlex.join([program, 'tune', '-o', folder])}"
    graph.run("tune", ["sh", "-c", shell], [program], label="TUNE", console=True)
