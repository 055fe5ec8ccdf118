"""Tuned pooling kernels for NumPy and any DLPack array. See docs/python.md."""

from pooltune._native import Error
from pooltune._native import version as __version__
from pooltune._plan import Plan

__all__ = ["Error", "Plan", "__version__"]
