"""The `pooltune` command, which the package carries."""

import os
import signal
import sys
from pathlib import Path

COMMAND = Path(__file__).parent / "bin" / "pooltune"


def main() -> None:
    os.environ.setdefault("POOLTUNE_PYTHON", sys.executable)
    # Python ignores it, and exec keeps that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(COMMAND, ["pooltune", *sys.argv[1:]])


if __name__ == "__main__":
    main()
