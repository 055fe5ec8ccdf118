"""Decides whether pooltune takes a call, and fits its tensors to a plan and back."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from pooltune.torch._operators import (
    compiling,
    dense,
    dispatch_modes,
    is_plain,
    is_tracing,
    record,
    run,
)
from pooltune.torch._plans import Layer, add_shortcut, shortcuts, step_for

# From x, its rank and a function's other arguments. None is for PyTorch to deal with.
Describe: TypeAlias = Callable[..., Layer | None]

_threads = torch.get_num_threads
_transforming = torch._C._are_functorch_transforms_active

_TENSORS = (Tensor, torch.nn.Parameter)
_HALVES = (torch.float16, torch.bfloat16)
_FLOATS = (torch.float32, torch.float64, *_HALVES)
_BYTES = (torch.int8, torch.uint8)
_OLDEST_GPU = (8, 0)


def is_ordinary(x: Any) -> bool:
    """Whether it is a plain tensor, on the CPU or the current GPU."""
    return (
        type(x) in _TENSORS
        and (not torch.compiler.is_exporting() if compiling() else is_plain(x))
        and (x.is_cpu or (x.is_cuda and x.device.index == torch.cuda.current_device()))
    )


def _has_kernels(x: Tensor, layer: Layer) -> bool:
    sliding_max = layer.op == "max" and len(layer.kernel) > 0
    if x.dtype not in _FLOATS and not (sliding_max and x.dtype in _BYTES):
        return False
    return x.is_cpu or (
        torch.version.hip is None
        and torch.cuda.get_device_capability(x.device) >= _OLDEST_GPU
    )


def _autocast_widens(x: Tensor, rank: int, layer: Layer, return_indices: bool) -> bool:
    """Whether PyTorch's autocast, when it is on, runs the call in float32."""
    listed = layer.op == "unpool" or (
        rank == 3 and not (return_indices and layer.kernel)
    )
    return listed and x.dtype in _HALVES and x.is_cpu


def _gives_channels_first(rank: int, layer: Layer, keeps: bool) -> bool:
    """Whether PyTorch's result is, for a channels-last x too, so that a view may follow."""
    if layer.op == "max" and layer.kernel:
        return rank == 1 and not keeps
    return rank == 3 or (rank == 1 and layer.op == "unpool")


def _each(result: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(result, tuple):
        return change(result[0]), change(result[1])
    return change(result)


def _frozen(value: Any) -> Any:
    if isinstance(value, Tensor):  # It would be a key whose value can change.
        raise TypeError("an argument is a tensor")
    return tuple(map(_frozen, value)) if isinstance(value, (tuple, list)) else value


def _adapt(
    describe: Describe,
    rank: int,
    input: Tensor,
    arguments: tuple[Any, ...],
    return_indices: bool,
    indices: Tensor | None,
    key: object,
) -> Any:
    if not is_ordinary(input) or not 0 < input.dim() - rank < 3 or input.numel() == 0:
        return None
    layer = describe(input, rank, *arguments)
    if layer is None or not _has_kernels(input, layer):
        return None
    x, batched = input, input.dim() == rank + 2
    if not batched:
        x, indices = x[None], None if indices is None else indices[None]
    widens = _autocast_widens(x, rank, layer, return_indices)
    if widens and torch.is_autocast_enabled("cpu"):
        x = x.float()

    if compiling():
        result = record(layer, x, indices, return_indices)
    else:
        try:
            key = (key, _frozen(arguments))
            step = step_for(layer, x.shape, x)
        except (ValueError, TypeError):
            return None
        x = dense(x, layer)
        # A shortcut must serve with or without autocast, gradients and indices.
        widens = _autocast_widens(input, rank, layer, False)
        restrides = layer.channels_last and _gives_channels_first(rank, layer, False)
        if x is input and not widens and not restrides:
            add_shortcut(key, step)
        result = run(step, x, indices, return_indices)

    keeps = return_indices or (x.requires_grad and torch.is_grad_enabled())
    if layer.channels_last and _gives_channels_first(rank, layer, keeps):
        return _each(result, Tensor.contiguous)
    return result if batched else _each(result, lambda y: y.squeeze(0))


def pool(
    describe: Describe,
    rank: int,
    x: Any,
    arguments: tuple[Any, ...],
    return_indices: bool = False,
    indices: Tensor | None = None,
) -> Any:
    """y, with its indices if wanted. None if the call is left to PyTorch."""
    if type(x) not in _TENSORS or forward_ad._current_level >= 0 or _transforming():
        return None
    if compiling():
        return _adapt(describe, rank, x, arguments, return_indices, indices, None)
    if dispatch_modes() or is_tracing():
        return None
    # A call that needed no fitting before goes straight to its plan. Asking here for
    # more than this would be slow, and the plan refuses whatever else is wrong with x.
    key = None
    try:
        key = (describe, rank, x.shape, x.stride(), x.dtype, x.is_cpu, _threads())
        try:
            step = shortcuts.get((key, arguments))
        except TypeError:  # There is a list among them.
            step = shortcuts.get((key, _frozen(arguments)))
        if step is not None:
            return run(step, x, indices, return_indices)
    except (BufferError, RuntimeError, TypeError, ValueError):
        pass
    return _adapt(describe, rank, x, arguments, return_indices, indices, key)
