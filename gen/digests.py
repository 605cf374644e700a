"""`ninja digests`: `python gen digests LAUNCH_PRINTER IMAGES...`.

A change that leaves these digests alone cannot have changed what runs on a GPU.
"""

import hashlib
import subprocess
from collections import defaultdict
from pathlib import Path


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _launches(printer: str) -> dict[str, bytes]:
    """Each line that the printer writes is `GROUP: a launch`."""
    groups: dict[str, list[bytes]] = defaultdict(list)
    output = subprocess.run([Path(printer).absolute()], check=True, stdout=subprocess.PIPE).stdout
    for line in output.splitlines():
        groups[line.partition(b":")[0].decode()].append(line)
    return {group: b"\n".join(lines) for group, lines in sorted(groups.items())}


def main(arguments: list[str]) -> None:
    printer, *images = arguments
    parts = {path.stem: path.read_bytes() for path in sorted(map(Path, images))}
    parts |= _launches(printer)
    listing = "".join(f"{_digest(data)}  {name}\n" for name, data in parts.items())
    print(f"{listing}{_digest(listing.encode())}  everything")
