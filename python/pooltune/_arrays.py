"""What the native module needs to know of array libraries, beyond DLPack."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

_CUDA = (2, 13)  # DLPack's numbers for device memory and managed memory.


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


def ordered_before(array: Any, stream: int | None) -> Any:
    """A GPU array's capsule. Its library makes `stream` wait for the work that fills it."""
    if (
        not hasattr(array, "__dlpack_device__")
        or array.__dlpack_device__()[0] not in _CUDA
    ):
        return array
    stream = stream or 1  # DLPack's number for the default stream.
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # It predates DLPack 1.
        return array.__dlpack__(stream=stream)


def allocator(
    like: Any, shape: list[int], strides: list[int], dtype: str, on_cpu: bool
) -> Callable[[], Any]:
    """Makes tensors for a PyTorch tensor, and NumPy arrays for anything else."""
    size, steps = tuple(shape), tuple(strides)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(like, torch.Tensor):
        torch_type = getattr(torch, dtype)
        # What torch.compile's code allocates with. It takes a third of the time.
        quick = attrgetter("_C._dynamo.guards._empty_strided_cpu")
        with suppress(AttributeError):
            if on_cpu:
                return partial(quick(torch), size, steps, torch_type)
        return partial(
            torch.empty_strided, size, steps, dtype=torch_type, device=like.device
        )
    if not on_cpu:
        raise TypeError(
            f"out is missing, but a {type(like).__name__} on a GPU needs it"
        )
    numpy_type = _numpy_type(dtype)
    in_bytes = tuple(step * numpy_type.itemsize for step in steps)
    return partial(np.ndarray, size, numpy_type, None, 0, in_bytes)
