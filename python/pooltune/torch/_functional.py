"""torch.nn.functional's signatures. What pooltune cannot run goes to PyTorch's own."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad

from pooltune.torch._operators import is_plain, pool
from pooltune.torch._plans import Layer

Axes: TypeAlias = int | Sequence[int]
Function: TypeAlias = Callable[..., Any]

FUNCTIONS: dict[str, Function] = {}

_TENSORS = (Tensor, torch.nn.Parameter)
_HALVES = (torch.float16, torch.bfloat16)
_FLOATS = (torch.float32, torch.float64, *_HALVES)
_ORDERED = (*_FLOATS, torch.int8, torch.uint8)


def _takes(x: Any, rank: int, dtypes: tuple[torch.dtype, ...] = _FLOATS) -> bool:
    return (
        type(x) in _TENSORS
        and x.dtype in dtypes
        and (x.is_cpu or (x.is_cuda and _is_current_gpu(x)))
        and (not torch.compiler.is_exporting() if _compiling() else is_plain(x))
        and 0 < x.dim() - rank < 3
        and x.numel() > 0
        and forward_ad._current_level < 0
        and not torch._C._are_functorch_transforms_active()
    )


_compiling = torch.compiler.is_dynamo_compiling


def _is_current_gpu(x: Tensor) -> bool:
    return torch.version.hip is None and x.device.index == torch.cuda.current_device()


def _axes(values: Any, rank: int) -> tuple[Any, ...]:
    if not isinstance(values, (tuple, list)):
        return (values,) * rank
    return tuple(values) * rank if len(values) == 1 else tuple(values)


def _window(kernel: Axes, stride: Axes | None, padding: Axes, rank: int) -> Any:
    steps = () if stride is None else _axes(stride, rank)
    return _axes(kernel, rank), steps or _axes(kernel, rank), _axes(padding, rank)


def _is_channels_last(x: Tensor, rank: int) -> bool:
    """PyTorch has that format only for batches of 2-D and 3-D inputs."""
    return (
        rank > 1 and x.dim() == rank + 2 and x.stride(1) == 1 and not x.is_contiguous()
    )


def _autocast(x: Tensor) -> Tensor:
    """For the operators that PyTorch's autocast runs in float32 on a CPU."""
    widens = x.dtype in _HALVES and x.is_cpu and torch.is_autocast_enabled("cpu")
    return x.float() if widens else x


def _each(result: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(result, tuple):
        return change(result[0]), change(result[1])
    return None if result is None else change(result)


def _run(
    x: Tensor,
    rank: int,
    layer: Layer,
    return_indices: bool = False,
    indices: Any = None,
) -> Any:
    if x.dim() == rank + 1:
        indices = None if indices is None else indices[None]
        return _each(
            pool(x[None], indices, layer, return_indices), lambda y: y.squeeze(0)
        )
    result = pool(x, indices, layer, return_indices)
    if rank == 3 and not (layer.op == "max" and layer.kernel):
        return _each(
            result, Tensor.contiguous
        )  # As PyTorch's are, so a view may follow.
    return result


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
        if _takes(input, rank, _ORDERED):
            x = _autocast(input) if rank == 3 and not return_indices else input
            kernel, steps, pads = _window(kernel_size, stride, padding, rank)
            last, gaps = _is_channels_last(x, rank), _axes(dilation, rank)
            layer = Layer("max", last, (), kernel, steps, pads, gaps, bool(ceil_mode))
            if (result := _run(x, rank, layer, return_indices)) is not None:
                return result
        return theirs(
            input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
        )

    return function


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
        if _takes(input, rank):
            x = _autocast(input) if rank == 3 else input
            kernel, steps, pads = _window(kernel_size, stride, padding, rank)
            counting = (bool(ceil_mode), bool(count_include_pad), divisor_override)
            last = _is_channels_last(x, rank)
            layer = Layer("avg", last, (), kernel, steps, pads, (), *counting)
            if (y := _run(x, rank, layer)) is not None:
                return y
        override = () if divisor_override is None else (divisor_override,)
        steps = () if stride is None else stride
        return theirs(
            input, kernel_size, steps, padding, ceil_mode, count_include_pad, *override
        )

    return function


def _adaptive(
    op: str, rank: int, input: Any, output_size: Any, return_indices: bool
) -> Any:
    listed = isinstance(output_size, (tuple, list))
    if (
        not _takes(input, rank)
        or output_size is None
        or (listed and len(output_size) != rank)
    ):
        return None
    sizes = zip(_axes(output_size, rank), input.shape[-rank:])
    lengths = tuple([length if size is None else size for size, length in sizes])
    if 0 in lengths:
        return None
    x = _autocast(input) if rank == 3 else input
    return _run(x, rank, Layer(op, _is_channels_last(x, rank), lengths), return_indices)


def _adaptive_max_pool(rank: int, theirs: Function) -> Function:
    def function(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        result = _adaptive("max", rank, input, output_size, return_indices)
        return theirs(input, output_size, return_indices) if result is None else result

    return function


def _adaptive_avg_pool(rank: int, theirs: Function) -> Function:
    def function(input: Tensor, output_size: Any) -> Tensor:
        y = _adaptive("avg", rank, input, output_size, False)
        return theirs(input, output_size) if y is None else y

    return function


def _max_unpool(rank: int, theirs: Function) -> Function:
    def function(
        input: Tensor,
        indices: Tensor,
        kernel_size: Axes,
        stride: Axes | None = None,
        padding: Axes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        if (
            _takes(input, rank)
            and _takes(indices, rank, (torch.int64,))
            and (indices.shape, indices.device) == (input.shape, input.device)
        ):
            x, window = _autocast(input), _window(kernel_size, stride, padding, rank)
            sizes: Any = None if output_size is None else list(output_size)
            if _compiling():  # It cannot trace the helper, but drops an unused result.
                lengths = tuple(theirs(x, indices, *window, sizes).shape[-rank:])
            else:
                lengths = tuple(F._unpool_output_size(x, *window, sizes))
            layer = Layer("unpool", _is_channels_last(x, rank), lengths)
            if (y := _run(x, rank, layer, False, indices)) is not None:
                return y
        return theirs(input, indices, kernel_size, stride, padding, output_size)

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
