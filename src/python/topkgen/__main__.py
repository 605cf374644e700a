"""`python -m topkgen doctor`. The other commands are those of the `topkgen` program."""

import argparse
import signal
import sys

from topkgen._doctor import examine


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m topkgen", description=__doc__)
    doctor = parser.add_subparsers(dest="command", required=True).add_parser(
        "doctor", help="say what topkgen would replace in each engine, and how it suits the GPU"
    )
    doctor.add_argument("--device", type=int, default=0, metavar="N", help="the GPU (default 0)")
    doctor.add_argument("--calls", action="store_true", help="list every call with its line")
    options = parser.parse_args()
    if options.device < 0:
        doctor.error(f"--device is {options.device}, but cannot be negative")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in `| head`
    return 0 if examine(options.device, lists_calls=options.calls) else 1


if __name__ == "__main__":
    sys.exit(main())
