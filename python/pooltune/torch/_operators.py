"""The passes on tensors, with autograd.

Eager calls reach them directly, since a Python operator costs more than a small layer
does. torch.compile reaches them as the operators pooltune::pool and pool_backward.

Beside y, a pass of max may *keep* "positions" or "indices" for backward, or "nothing".
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad

from pooltune.torch._plans import Layer, Step, step_for

_LAYER = (
    "str op, bool channels_last, SymInt[] output_size, SymInt[] kernel, SymInt[] stride, "
    "SymInt[] padding, SymInt[] dilation, bool ceil_mode, bool count_include_pad, "
    "SymInt? divisor_override"
)
_BYTE_TAPS = 256  # The most whose positions take one byte.
_TRAINING_KEEPS = {"max": "positions", "avg": "nothing", "unpool": "nothing"}
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
# A broadcast view is faster to make and to read, but hooks cannot write to it. So a global
# average's gradient is one only where PyTorch's is.
_MEANS_GRADIENT_IS_A_VIEW = torch.__version__ >= "2.16"

_has_storage = torch._C._has_storage
compiling = torch.compiler.is_dynamo_compiling
dispatch_modes = torch._C._len_torch_dispatch_stack
is_tracing = torch._C._is_tracing


def is_plain(tensor: Tensor) -> bool:
    """Whether its memory can be read here with nothing that watches PyTorch missing it."""
    return (
        _has_storage(tensor)
        and not tensor.is_nested
        and not dispatch_modes()
        and not is_tracing()
    )


def dense(tensor: Tensor, layer: Layer) -> Tensor:
    """The tensor itself, if a plan can read it."""
    if not layer.channels_last:
        tensor = tensor.contiguous()
    elif (axes := tensor.dim()) > 3:
        tensor = tensor.contiguous(memory_format=_CHANNELS_LAST[axes])
    elif not tensor.mT.is_contiguous():
        tensor = tensor.mT.contiguous().mT
    # These two kinds have values that are not in their memory.
    return tensor.clone() if tensor.is_neg() or tensor._is_zerotensor() else tensor


def _forward(step: Step, x: Tensor, indices: Tensor | None, keep: str) -> Any:
    """y and what is kept. x is dense."""
    plan = step.plan
    if keep == "positions":
        return plan.forward_training(x)
    if keep == "indices":
        y, saved = plan.forward_training(x)
        return y, plan.indices(saved)
    if indices is not None:
        indices = dense(indices, step.layer)
    return plan.forward(x, indices), indices


def _backward(step: Step, dy: Tensor, kept: Tensor | None) -> Tensor:
    plan, layer, _ = step
    if kept is not None:
        kept = dense(kept, layer)  # A saved-tensor hook may have changed its layout.
        if kept.dtype == torch.int64 and layer.op == "max":
            kept = plan.saved_from(kept)
    return plan.backward(dense(dy, layer), kept)


def _layer(fields: Sequence[Any]) -> Layer:
    return Layer._make(
        tuple(each) if isinstance(each, list) else each for each in fields
    )


@torch.library.custom_op(
    "pooltune::pool",
    mutates_args=(),
    schema=f"(Tensor x, Tensor? indices, str keep, {_LAYER}) -> (Tensor, Tensor)",
)
def _pool(x: Tensor, indices: Tensor | None, keep: str, *fields: Any) -> Any:
    layer = _layer(fields)
    y, kept = _forward(step_for(layer, x.shape, x), dense(x, layer), indices, keep)
    return y, x.new_empty(0, dtype=torch.uint8) if keep == "nothing" else kept


@torch.library.custom_op(
    "pooltune::pool_backward",
    mutates_args=(),
    schema=f"(Tensor dy, Tensor? kept, SymInt[] shape, {_LAYER}) -> Tensor",
)
def _pool_backward(dy: Tensor, kept: Tensor | None, shape: Any, *fields: Any) -> Tensor:
    return _backward(step_for(_layer(fields), tuple(shape), dy), dy, kept)


def _empty(like: Tensor, shape: Any, dtype: torch.dtype, layer: Layer) -> Tensor:
    spatial = range(2, len(shape))
    order = (0, *spatial, 1) if layer.channels_last else (0, 1, *spatial)
    return torch.empty_permuted(shape, order, dtype=dtype, device=like.device)


@_pool.register_fake
def _pool_shapes(x: Tensor, indices: Tensor | None, keep: str, *fields: Any) -> Any:
    layer = _layer(fields)
    shape = (*x.shape[:2], *layer.output_size)
    if layer.kernel:  # The lengths may be symbols, which only PyTorch can work with.
        window = (layer.kernel, layer.stride, layer.padding, layer.dilation or 1)
        pool = getattr(F, f"max_pool{x.dim() - 2}d")
        shape = pool(x.float(), *window, layer.ceil_mode, True)[0].shape
    kept_type = torch.int64 if keep == "indices" else torch.uint8
    if keep == "nothing":
        return _empty(x, shape, x.dtype, layer), x.new_empty(0, dtype=kept_type)
    return _empty(x, shape, x.dtype, layer), _empty(x, shape, kept_type, layer)


@_pool_backward.register_fake
def _dx_shape(dy: Tensor, kept: Tensor | None, shape: Any, *fields: Any) -> Tensor:
    return _empty(dy, shape, dy.dtype, _layer(fields))


def _remember(ctx: Any, shape: Any, kept: Tensor | None, layer: Layer) -> None:
    ctx.shape, ctx.layer = shape, layer
    ctx.save_for_backward(None if layer.op == "avg" else kept)


def _remember_pool(ctx: Any, inputs: Any, output: Any) -> None:
    x, indices, _, *fields = inputs
    _remember(ctx, x.shape, output[1] if indices is None else indices, _layer(fields))


def _remember_pool_backward(ctx: Any, inputs: Any, output: Any) -> None:
    _, kept, shape, *fields = inputs
    _remember(ctx, tuple(shape), kept, _layer(fields))


def _only_first(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    """PyTorch wants a list of None for a list of sizes, only if that is empty."""
    rest = ctx.needs_input_grad[1:]
    return gradient, *([] if each == [] else None for each in rest)


def _gradient(ctx: Any, dy: Tensor, _: Any) -> tuple[Any, ...]:
    (kept,) = ctx.saved_tensors
    return _only_first(ctx, _pool_backward(dy, kept, ctx.shape, *ctx.layer))


def _second_gradient(ctx: Any, ddx: Tensor) -> tuple[Any, ...]:
    """Backward is linear in dy, and its transpose pools with the same winners."""
    (kept,), layer = ctx.saved_tensors, ctx.layer
    if layer.op != "max":
        return _only_first(ctx, _pool(ddx, kept, "nothing", *layer)[0])
    if kept.dtype != torch.int64:
        kept = step_for(layer, ctx.shape, ddx).plan.indices(dense(kept, layer))
    cells = ddx.reshape(*ctx.shape[:2], -1)
    return _only_first(ctx, cells.gather(2, kept.flatten(2)).view(kept.shape))


_pool.register_autograd(_gradient, setup_context=_remember_pool)
_pool_backward.register_autograd(
    _second_gradient, setup_context=_remember_pool_backward
)


def _eager_gradient(step: Step, dy: Tensor, kept: Tensor | None) -> Tensor:
    _, layer, shape = step
    if _MEANS_GRADIENT_IS_A_VIEW and layer.op == "avg" and {*layer.output_size} == {1}:
        return (dy / math.prod(shape[2:])).expand(shape)
    recorded = compiling() or torch.is_grad_enabled()
    if recorded or type(dy) is not Tensor or not is_plain(dy):
        return _pool_backward(dy, kept, shape, *layer)
    return _backward(step, dy, kept)


class Pooltune(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, arguments: Any) -> Any:
        step, indices, keep = arguments
        y, kept = _forward(step, x, indices, keep)
        ctx.step = step
        ctx.save_for_backward(kept)
        ctx.set_materialize_grads(False)
        return (y, kept) if keep == "indices" else y

    @staticmethod
    def backward(ctx: Any, dy: Tensor | None, *_: Any) -> Any:
        if dy is None:
            return None, None
        step, (kept,) = ctx.step, ctx.saved_tensors
        if forward_ad._current_level >= 0:
            dy, tangent = forward_ad.unpack_dual(dy)
            if tangent is not None:
                both = (_eager_gradient(step, each, kept) for each in (dy, tangent))
                return forward_ad.make_dual(*both), None
        return _eager_gradient(step, dy, kept), None


# Function.apply spends microseconds on preparing for functorch, which never gets here.
_apply = super(torch.autograd.Function, Pooltune).apply  # type: ignore[misc]


def _saves_bytes(x: Tensor, layer: Layer) -> bool:
    adaptive = [n // m + 2 for n, m in zip(x.shape[2:], layer.output_size)]  # At most.
    return math.prod(layer.kernel or adaptive) <= _BYTE_TAPS


def run(step: Step, x: Tensor, indices: Tensor | None, return_indices: bool) -> Any:
    """y, with its indices if wanted. x is dense."""
    if x.requires_grad and torch.is_grad_enabled():
        keep = "indices" if return_indices else _TRAINING_KEEPS[step.layer.op]
        return _apply(x, (step, indices, keep))
    if return_indices:
        return _forward(step, x, indices, "indices")
    return _forward(step, x, indices, "nothing")[0]


def record(
    layer: Layer, x: Tensor, indices: Tensor | None, return_indices: bool
) -> Any:
    """As `run`, for torch.compile to trace."""
    trains = x.requires_grad and torch.is_grad_enabled()
    keep = _TRAINING_KEEPS[layer.op] if trains else "nothing"
    keep = "indices" if return_indices else keep
    if keep == "positions" and not _saves_bytes(x, layer):
        keep = "indices"  # Their type, unlike that of positions, is always known.
    result = _pool(x, indices, keep, *layer)
    return result if return_indices else result[0]
