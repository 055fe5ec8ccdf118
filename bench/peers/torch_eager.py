"""PyTorch's operators, called below autograd and with their outputs preallocated."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from case import Array, Axes, Case, Inputs, Prepared, Routes, poisoned
from torch import Tensor

aten = torch.ops.aten


def view(case: Case, flat: Array, shape: Axes) -> Tensor:
    stored = torch.from_numpy(flat).view(case.stored(shape))
    return stored.movedim(-1, 1) if case.channels_last else stored


def new(case: Case, shape: Axes) -> Tensor:
    return view(case, poisoned(math.prod(shape)), shape)


def in_memory_order(case: Case, tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1) if case.channels_last else tensor


def returning(case: Case, call: Callable[[], Any]) -> Prepared:
    """`call` returns its N, C, spatial... result, alone or as the first of several."""

    def result() -> Tensor:
        returned = call()
        return returned if isinstance(returned, Tensor) else returned[0]

    def checked() -> Array:
        stored = in_memory_order(case, result().detach())
        if not stored.is_contiguous():
            raise ValueError("its result is a view, or in another layout")
        return stored.numpy()

    return Prepared(call, checked)


def writing(call: Callable[[], object], out: Array) -> Prepared:
    def result() -> Array:
        call()
        return out

    return Prepared(call, result)


def pool_arguments(case: Case) -> tuple[Any, ...] | None:
    """What follows x in a call of max_pool or avg_pool, if they can state the layer."""
    if any(2 * pad > taps for pad, taps in zip(case.pad_begin, case.kernel)):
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


def _allocating(case: Case, arguments: tuple[Any, ...], inputs: Inputs) -> Prepared:
    x = view(case, inputs.x, case.x_shape)
    return returning(case, partial(functional(case), x, *arguments))


def _pool(case: Case, arguments: tuple[Any, ...], inputs: Inputs) -> Prepared:
    x, y = view(case, inputs.x, case.x_shape), new(case, case.y_shape)
    name = f"{case.op}_pool{case.rank}d"
    saved: tuple[Tensor, ...] = ()
    if case.op == "max":
        name += "_with_indices"
        saved = (torch.empty_like(y, dtype=torch.int64),)

    def into(result: Tensor, bind: Callable[[Tensor], Callable[[], Any]]) -> Prepared:
        if name != "avg_pool3d" or not case.channels_last:
            return returning(case, bind(result))
        # This operator writes channels-first, whatever the strides of its output.
        call = bind(torch.empty(result.shape))
        return returning(case, lambda: result.copy_(call()))

    pool = partial(getattr(torch._C._nn, name), x, *arguments)
    forward = into(y, lambda out: partial(pool, out=(out, *saved) if saved else out))
    if case.pass_name != "backward":
        return forward
    forward.call()
    dy, dx = view(case, inputs.dy, case.y_shape), new(case, case.x_shape)
    backward = getattr(aten, f"{name}_backward").grad_input
    return into(
        dx, lambda out: partial(backward, dy, x, *arguments, *saved, grad_input=out)
    )


def _reduce(case: Case, name: str, inputs: Inputs) -> Prepared:
    shape, axis = case.reduction_view()
    x = torch.from_numpy(inputs.x).view(shape)
    flat_y = poisoned(math.prod(case.y_shape))
    y = torch.from_numpy(flat_y).view(case.stored((*case.y_shape[:2], 1)))
    positions = torch.empty_like(y, dtype=torch.int64)
    out = (y, positions) if name == "max" else y
    forward = partial(getattr(torch, name), x, axis, True, out=out)
    if case.pass_name != "backward":
        return writing(forward, flat_y)

    forward()
    flat_dx = poisoned(inputs.x.size)
    dy = torch.from_numpy(inputs.dy).view(y.shape)
    dx = torch.from_numpy(flat_dx).view(shape)
    if name == "max":
        return writing(lambda: dx.zero_().scatter_(axis, positions, dy), flat_dx)
    taps = torch.tensor(float(shape[axis]))
    return writing(lambda: dx.copy_(torch.div(dy, taps, out=y)), flat_dx)


class TorchEager:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self.version = f"{torch.__version__}, {torch.backends.cpu.get_cpu_capability()}"

    def routes(self, case: Case) -> Routes:
        routes: Routes = {}
        inference_max = case.op == "max" and case.pass_name == "forward"
        if case.is_reduction:
            name = "mean" if case.op == "avg" else "amax" if inference_max else "max"
            routes[name] = partial(_reduce, case, name)
        lifted = case.lifted()
        if arguments := pool_arguments(lifted):
            name = f"{case.op}_pool{lifted.rank}d"
            routes[f"{name} into out"] = partial(_pool, lifted, arguments)
        # These have no `out`, but may skip the indices.
        plain = lifted if case.channels_last else case
        if inference_max and (arguments := pool_arguments(plain)):
            routes[f"max_pool{plain.rank}d"] = partial(_allocating, plain, arguments)
        return routes
