"""What the Python tests share."""

import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LAYOUTS = ("channels_first", "channels_last")

sys.path.append(str(ROOT / "python" / "importer"))


def in_layout(array, layout):
    """A copy with the same indexing, stored that way."""
    if layout == "channels_first":
        return np.array(array, order="C")
    return np.moveaxis(np.array(np.moveaxis(array, 1, -1), order="C"), -1, 1)
