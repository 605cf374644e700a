"""`python gen check_cubins CUBINS...` fails if one calls into the driver.

ptxas makes such a call of an instruction that the architecture lacks. It spills registers, and the
driver then reserves a stack for every thread that the GPU can hold.
"""

import re
from pathlib import Path

from gen import BuildError


def main(arguments: list[str]) -> None:
    imports = [
        f"{path} imports {symbol.decode()}"
        for path in arguments
        for symbol in sorted(set(re.findall(rb"__cuda_syscall_\w+", Path(path).read_bytes())))
    ]
    if imports:
        raise BuildError("\n  ".join(["use instructions that the architecture has:", *imports]))
