"""The code that torch.compile generates, called without its guards or autograd.

Those cost tens of microseconds, which a whole compiled model pays only once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch
from case import Case, Inputs, Prepared, Routes
from torch import Tensor
from torch_common import (
    functional,
    in_memory_order,
    new,
    pool_arguments,
    returning,
    view,
)
from torch_eager import TorchEager
from torch_formulas import Formula, formulas

Forward = Callable[[Tensor], Tensor]


def _generated_call(action: Callable[[], object]) -> Callable[[], Any]:
    """Runs `action`, and returns a repeat of its one call of generated code."""
    from torch._inductor.output_code import CompiledFxGraph

    calls = []
    original = CompiledFxGraph.__call__

    def record(graph: Any, inputs: Any) -> Any:
        calls.append((graph.current_callable, list(inputs)))
        return original(graph, inputs)

    with mock.patch.object(CompiledFxGraph, "__call__", record):
        action()
    ((generated, arguments),) = calls
    return lambda: generated(arguments.copy())  # It empties the list.


def _compile(case: Case, forward: Forward, inputs: Inputs) -> Prepared:
    torch.compiler.reset()
    compiled = torch.compile(forward, fullgraph=True, dynamic=False)
    x = view(case, inputs.x, case.x_shape).requires_grad_(case.pass_name != "forward")
    if case.pass_name == "backward":
        y, dy = compiled(x), view(case, inputs.dy, case.y_shape)
        call = _generated_call(lambda: torch.autograd.grad(y, x, dy))
    else:
        call = _generated_call(lambda: compiled(x))

    result = call()[0]
    if in_memory_order(case, result).is_contiguous():
        return returning(case, call)
    # A global average's backward returns a broadcast view, having written nothing.
    dense = new(case, tuple(result.shape))
    return returning(case, lambda: dense.copy_(call()[0]))


def _compile_formula(case: Case, formula: Formula, inputs: Inputs) -> Prepared:
    torch.compiler.reset()
    function, tensors = formula(case, inputs)
    compiled = torch.compile(function, fullgraph=True, dynamic=False)
    return returning(case, _generated_call(lambda: compiled(*tensors)))


def _reduction(case: Case) -> tuple[str, Forward]:
    axes = tuple(range(2, 2 + case.rank))
    shape = case.y_shape
    if case.op == "avg":
        return "mean", lambda x: x.mean(axes, True)
    if case.pass_name == "forward":
        return "amax", lambda x: x.amax(axes, True)
    # The gradient of amax is shared among ties.
    return "max", lambda x: x.flatten(2).max(2).values.view(shape)


class TorchCompiled(TorchEager):
    def __init__(self, threads: int) -> None:
        import torch._functorch.config
        import torch._inductor.config

        super().__init__(threads)
        # Backward is repeated, so it may not overwrite what forward saved.
        torch._functorch.config.donated_buffer = False
        torch._inductor.config.size_asserts = False
        torch._inductor.config.alignment_asserts = False
        torch._inductor.config.compile_threads = 1  # No pool of processes.

    def routes(self, case: Case) -> Routes:
        case = case.lifted()
        if (found := formulas(case)) or not case.is_plain_pooling:
            return {
                name: partial(_compile_formula, case, each)
                for name, each in found.items()
            }
        if case.is_integer and case.pass_name != "forward":
            return {}  # It saves positions only for a gradient.
        if case.uneven:
            name = f"adaptive_{case.op}_pool{case.rank}d"
            adaptive = getattr(torch.nn.functional, name)
            return {
                name: partial(_compile, case, lambda x: adaptive(x, case.y_shape[2:]))
            }
        if case.is_reduction:
            name, forward = _reduction(case)
            return {name: partial(_compile, case, forward)}
        pool, arguments = functional(case), pool_arguments(case)
        if arguments is None:
            return {}
        name = f"{case.op}_pool{case.rank}d"
        return {name: partial(_compile, case, lambda x: pool(x, *arguments))}
