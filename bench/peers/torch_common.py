"""A case's tensors and arguments as PyTorch takes them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from case import Array, Axes, Case, Prepared, poisoned
from torch import Tensor

aten = torch.ops.aten


def shared(array: Array) -> Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def view(case: Case, flat: Array, shape: Axes) -> Tensor:
    stored = shared(flat).view(case.stored(shape))
    return stored.movedim(-1, 1) if case.channels_last else stored


def new(case: Case, shape: Axes) -> Tensor:
    return view(case, poisoned(math.prod(shape), case.element), shape)


def in_memory_order(case: Case, tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1) if case.channels_last else tensor


def dense(case: Case, tensor: Tensor) -> Tensor:
    """In the case's layout, which most results already are."""
    stored = in_memory_order(case, tensor).contiguous()
    return stored.movedim(-1, 1) if case.channels_last else stored


def returning(case: Case, call: Callable[[], Any]) -> Prepared:
    """`call` returns its N, C, spatial... result, alone or as the first of several."""

    def result() -> Tensor:
        returned = call()
        return returned if isinstance(returned, Tensor) else returned[0]

    def checked() -> Array:
        stored = in_memory_order(case, result().detach())
        if not stored.is_contiguous():
            raise ValueError("its result is a view, or in another layout")
        return stored.flatten().view(torch.uint8).numpy()

    return Prepared(call, checked)


def writing(call: Callable[[], object], out: Array) -> Prepared:
    def result() -> Array:
        call()
        return out

    return Prepared(call, result)


def pool_arguments(case: Case) -> tuple[Any, ...] | None:
    """What follows x in a call of max_pool or avg_pool, if they can state the layer."""
    if case.uneven or any(
        2 * pad > taps for pad, taps in zip(case.pad_begin, case.kernel)
    ):
        return None

    # Padding is symmetric, but ceil mode can stand in for more at the end.
    def outputs(axis: int, ceil_mode: bool) -> int:
        length, pad = case.x_shape[2 + axis], case.pad_begin[axis]
        stride = case.stride[axis]
        room = length + 2 * pad - (case.kernel[axis] - 1) * case.dilation[axis] - 1
        if not ceil_mode:
            return room // stride + 1
        count = -(-room // stride) + 1
        return count - ((count - 1) * stride >= length + pad)

    for ceil_mode in (False, True):
        if case.y_shape[2:] == tuple(outputs(i, ceil_mode) for i in range(case.rank)):
            break
    else:
        return None
    window = (case.kernel, case.stride, case.pad_begin)
    if case.op == "max":
        return (*window, case.dilation, ceil_mode)
    if set(case.dilation) != {1} or case.divisor_number % 1:
        return None
    if case.divisor == "padded" and case.pad_end != case.pad_begin:
        return None
    override = int(case.divisor_number) if case.divisor == "number" else None
    return (*window, ceil_mode, case.divisor != "valid", override)


def functional(case: Case) -> Callable[..., Tensor]:
    """Without the Python layer that torch.nn.functional puts over some of them."""
    home = torch if case.op == "max" or case.rank == 1 else torch._C._nn
    return getattr(home, f"{case.op}_pool{case.rank}d")
