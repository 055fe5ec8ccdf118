"""PyTorch's operators, called below autograd and with their outputs preallocated."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from case import Case, Inputs, Prepared, Routes, poisoned, unpool_indices
from torch import Tensor
from torch_common import (
    aten,
    dense,
    functional,
    new,
    pool_arguments,
    returning,
    shared,
    view,
    writing,
)
from torch_formulas import Formula, formulas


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
        call = bind(result.new_empty(result.shape))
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
    x = shared(inputs.x).view(shape)
    flat_y = poisoned(math.prod(case.y_shape), case.element)
    y = shared(flat_y).view(case.stored((*case.y_shape[:2], 1)))
    positions = torch.empty_like(y, dtype=torch.int64)
    out = (y, positions) if name == "max" else y
    forward = partial(getattr(torch, name), x, axis, True, out=out)
    if case.pass_name != "backward":
        return writing(forward, flat_y)

    forward()
    flat_dx = poisoned(inputs.x.size, case.element)
    dy = shared(inputs.dy).view(y.shape)
    dx = shared(flat_dx).view(shape)
    if name == "max":
        return writing(lambda: dx.zero_().scatter_(axis, positions, dy), flat_dx)
    taps = torch.tensor(float(shape[axis]))
    return writing(lambda: dx.copy_(torch.div(dy, taps, out=y)), flat_dx)


def _adaptive(case: Case, inputs: Inputs) -> Prepared:
    x = view(case, inputs.x, case.x_shape)
    name = f"{'_' * (case.op == 'avg')}adaptive_{case.op}_pool{case.rank}d"
    call = partial(getattr(aten, name).default, x, case.y_shape[2:])
    if case.pass_name == "backward":
        saved = call()[1:] if case.op == "max" else ()
        dy = view(case, inputs.dy, case.y_shape)
        call = partial(getattr(aten, f"{name}_backward").default, dy, x, *saved)
    if case.op == "avg" and case.rank == 3:  # It writes channels-first.
        return returning(case, lambda: dense(case, call()))
    return returning(case, call)


def _unpool(case: Case, inputs: Inputs) -> Prepared:
    x, y = view(case, inputs.x, case.x_shape), new(case, case.y_shape)
    indices = shared(unpool_indices(case, inputs))
    unpool = partial(torch._C._nn.max_unpool2d, x, indices, case.y_shape[2:], out=y)
    return returning(case, unpool)


def _quantized(case: Case, arguments: tuple[Any, ...], inputs: Inputs) -> Prepared:
    bytes_of_x = view(case, inputs.x, case.x_shape)
    x = torch._make_per_tensor_quantized_tensor(bytes_of_x, 1.0, case.zero_point)
    call = partial(functional(case), x, *arguments)
    return Prepared(
        call, returning(case, lambda: dense(case, call().int_repr())).result
    )


def _evaluate(case: Case, formula: Formula, inputs: Inputs) -> Prepared:
    function, tensors = formula(case, inputs)
    return returning(case, partial(function, *tensors))


class TorchEager:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self.version = f"{torch.__version__}, {torch.backends.cpu.get_cpu_capability()}"

    def routes(self, case: Case) -> Routes:
        lifted = case.lifted()
        routes: Routes = {
            name: partial(_evaluate, lifted, formula)
            for name, formula in formulas(lifted).items()
        }
        if case.op == "unpool" and case.pass_name == "forward" and lifted.rank == 2:
            routes["max_unpool2d into out"] = partial(_unpool, lifted)
        if not case.is_plain_pooling:
            return routes
        if (
            case.is_integer
            and case.pass_name == "forward"
            and (arguments := pool_arguments(lifted))
        ):
            routes["quantized"] = partial(_quantized, lifted, arguments)
        if case.is_integer and (case.op == "avg" or case.channels_last):
            return (
                routes  # It has no average, and channels-last max only for tiny planes.
            )
        if case.adaptive:
            routes[f"adaptive_{case.op}_pool{lifted.rank}d"] = partial(
                _adaptive, lifted
            )
        inference_max = case.op == "max" and case.pass_name == "forward"
        if case.is_reduction:
            name = "mean" if case.op == "avg" else "amax" if inference_max else "max"
            routes[name] = partial(_reduce, case, name)
        if arguments := pool_arguments(lifted):
            name = f"{case.op}_pool{lifted.rank}d"
            routes[f"{name} into out"] = partial(_pool, lifted, arguments)
        # These have no `out`, but may skip the indices.
        plain = lifted if case.channels_last else case
        if inference_max and (arguments := pool_arguments(plain)):
            routes[f"max_pool{plain.rank}d"] = partial(_allocating, plain, arguments)
        return routes
