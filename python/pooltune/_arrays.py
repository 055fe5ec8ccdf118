"""What the native module needs to know of array libraries, beyond DLPack."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np


def _numpy_type(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError(
            "NumPy has no bfloat16: install ml_dtypes, or give out"
        ) from None
    return np.dtype(ml_dtypes.bfloat16)


def bfloat16_bits(array: object) -> object:
    """NumPy cannot export ml_dtypes' bfloat16, but it can its bits. None for all else."""
    if not isinstance(array, np.ndarray) or array.dtype.name != "bfloat16":
        return None
    return array.view(np.uint16) if array.dtype.isnative else None


def allocator(
    shape: list[int], strides: list[int], dtype: str, on_cpu: bool
) -> Callable[[Any], Any]:
    """Makes a tensor for a PyTorch tensor, and a NumPy array for anything else."""
    size, steps = tuple(shape), tuple(strides)
    makers: dict[type, Callable[[Any], Any]] = {}

    def choose(like: Any) -> Callable[[Any], Any]:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(like, torch.Tensor):
            torch_type = getattr(torch, dtype)
            return lambda like: like.new_empty_strided(size, steps, dtype=torch_type)
        if not on_cpu:
            raise TypeError(
                f"out is missing, but a {type(like).__name__} on a GPU needs it"
            )
        numpy_type = _numpy_type(dtype)
        in_bytes = tuple(step * numpy_type.itemsize for step in steps)
        return lambda _: np.ndarray(size, numpy_type, None, 0, in_bytes)

    def allocate(like: Any) -> Any:
        maker = makers.get(type(like)) or makers.setdefault(type(like), choose(like))
        return maker(like)

    return allocate
