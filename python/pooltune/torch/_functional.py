"""torch.nn.functional's signatures. What pooltune cannot run goes to PyTorch's own."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from pooltune.torch._dispatch import is_ordinary, pool
from pooltune.torch._operators import compiling
from pooltune.torch._plans import Layer

Axes: TypeAlias = int | Sequence[int]
Function: TypeAlias = Callable[..., Any]

FUNCTIONS: dict[str, Function] = {}


def _axes(values: Any, rank: int) -> tuple[Any, ...]:
    if not isinstance(values, (tuple, list)):
        return (values,) * rank
    return tuple(values) * rank if len(values) == 1 else tuple(values)


def _window(kernel: Axes, stride: Axes | None, padding: Axes, rank: int) -> Any:
    steps = () if stride is None else _axes(stride, rank)
    return _axes(kernel, rank), steps or _axes(kernel, rank), _axes(padding, rank)


def _is_channels_last(x: Tensor, rank: int) -> bool:
    """As PyTorch decides it, dense or not, since a caller may `view` any other result."""
    if x.dim() != rank + 2 or x.is_contiguous():
        return False
    least = 1
    for axis in (1, *range(rank + 1, 1, -1), 0):
        if x.stride(axis) < least:
            return False
        least = x.stride(axis) * x.shape[axis]
    return True


def _max_layer(x: Tensor, rank: int, *arguments: Any) -> Layer:
    kernel, stride, pads, gaps, ceil = arguments
    kernel, stride, pads = _window(kernel, stride, pads, rank)
    last = _is_channels_last(x, rank)
    return Layer("max", last, (), kernel, stride, pads, _axes(gaps, rank), bool(ceil))


def _max_pool(rank: int, theirs: Function) -> Function:
    def function(
        input: Tensor,
        kernel_size: Axes,
        stride: Axes | None = None,
        padding: Axes = 0,
        dilation: Axes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        arguments = (kernel_size, stride, padding, dilation, ceil_mode)
        result = pool(_max_layer, rank, input, arguments, return_indices)
        return theirs(input, *arguments, return_indices) if result is None else result

    return function


def _avg_layer(x: Tensor, rank: int, *arguments: Any) -> Layer:
    kernel, stride, pads, ceil, counts_pads, divisor = arguments
    kernel, stride, pads = _window(kernel, stride, pads, rank)
    counting = (bool(ceil), bool(counts_pads), divisor)
    last = _is_channels_last(x, rank)
    return Layer("avg", last, (), kernel, stride, pads, (), *counting)


def _avg_pool(rank: int, theirs: Function) -> Function:
    def function(
        input: Tensor,
        kernel_size: Axes,
        stride: Axes | None = None,
        padding: Axes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        steps = () if stride is None else stride
        arguments = (kernel_size, steps, padding, ceil_mode, count_include_pad)
        y = pool(_avg_layer, rank, input, (*arguments, divisor_override))
        if y is not None:
            return y
        override = () if divisor_override is None else (divisor_override,)
        return theirs(input, *arguments, *override)

    return function


def _adaptive_layer(x: Tensor, rank: int, op: str, output_size: Any) -> Layer | None:
    listed = isinstance(output_size, (tuple, list))
    if output_size is None or (listed and len(output_size) != rank):
        return None
    sizes = zip(_axes(output_size, rank), x.shape[-rank:])
    lengths = tuple([length if size is None else size for size, length in sizes])
    return None if 0 in lengths else Layer(op, _is_channels_last(x, rank), lengths)


def _adaptive_max_pool(rank: int, theirs: Function) -> Function:
    def function(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        arguments = ("max", output_size)
        result = pool(_adaptive_layer, rank, input, arguments, return_indices)
        return theirs(input, output_size, return_indices) if result is None else result

    return function


def _adaptive_avg_pool(rank: int, theirs: Function) -> Function:
    def function(input: Tensor, output_size: Any) -> Tensor:
        y = pool(_adaptive_layer, rank, input, ("avg", output_size))
        return theirs(input, output_size) if y is None else y

    return function


def _unpool_layer(x: Tensor, rank: int, *arguments: Any) -> Layer:
    kernel, stride, pads, output_size = arguments
    window = _window(kernel, stride, pads, rank)
    sizes: Any = None if output_size is None else list(output_size)
    if compiling():  # It cannot trace the helper, but drops an unused result.
        theirs = getattr(F, f"max_unpool{rank}d")
        lengths = theirs(x, x.long(), *window, sizes).shape[-rank:]
    else:
        lengths = F._unpool_output_size(x, *window, sizes)
    return Layer("unpool", _is_channels_last(x, rank), tuple(lengths))


def _max_unpool(rank: int, theirs: Function) -> Function:
    def function(
        input: Tensor,
        indices: Tensor,
        kernel_size: Axes,
        stride: Axes | None = None,
        padding: Axes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        arguments = (kernel_size, stride, padding, output_size)
        if (
            is_ordinary(input)
            and is_ordinary(indices)
            and indices.dtype == torch.int64
            and (indices.shape, indices.device) == (input.shape, input.device)
        ):
            y = pool(_unpool_layer, rank, input, arguments, False, indices)
            if y is not None:
                return y
        return theirs(input, indices, *arguments)

    return function


def _in_each_rank(make: Callable[[int, Function], Function]) -> list[Function]:
    names = [f"{make.__name__[1:]}{rank}d" for rank in (1, 2, 3)]
    for rank, name in enumerate(names, 1):
        function = FUNCTIONS[name] = make(rank, getattr(F, name))
        function.__name__ = function.__qualname__ = name
        function.__doc__ = f"As torch.nn.functional.{name}."
    return [FUNCTIONS[name] for name in names]


max_pool1d, max_pool2d, max_pool3d = _in_each_rank(_max_pool)
avg_pool1d, avg_pool2d, avg_pool3d = _in_each_rank(_avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _in_each_rank(
    _adaptive_max_pool
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _in_each_rank(
    _adaptive_avg_pool
)
max_unpool1d, max_unpool2d, max_unpool3d = _in_each_rank(_max_unpool)
