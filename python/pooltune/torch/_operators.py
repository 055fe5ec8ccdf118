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

from pooltune._plan import Plan
from pooltune.torch._plans import Layer, plan_for

_LAYER = (
    "str op, bool channels_last, SymInt[] output_size, SymInt[] kernel, SymInt[] stride, "
    "SymInt[] padding, SymInt[] dilation, bool ceil_mode, bool count_include_pad, "
    "SymInt? divisor_override"
)
_BYTE_TAPS = 256  # The most whose positions take one byte.


def is_plain(tensor: Tensor) -> bool:
    """Whether its memory can be read here with nothing that watches PyTorch missing it."""
    return (
        torch._C._has_storage(tensor)
        and not tensor.is_nested
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._is_tracing()
    )


def _format(layer: Layer, axes: int) -> torch.memory_format:
    if not layer.channels_last:
        return torch.contiguous_format
    return torch.channels_last if axes == 4 else torch.channels_last_3d


def _dense(tensor: Tensor, layer: Layer) -> Tensor:
    tensor = tensor.contiguous(memory_format=_format(layer, tensor.dim()))
    # These two kinds have values that are not in their memory.
    return tensor.clone() if tensor.is_neg() or tensor._is_zerotensor() else tensor


def _forward(
    plan: Plan, x: Tensor, indices: Tensor | None, keep: str, layer: Layer
) -> tuple[Tensor, Any]:
    x = _dense(x, layer)
    if keep == "nothing":
        return plan.forward(
            x, None if indices is None else _dense(indices, layer)
        ), None
    y, saved = plan.forward_training(x)
    return y, plan.indices(saved) if keep == "indices" else saved


def _backward(plan: Plan, dy: Tensor, kept: Tensor | None, layer: Layer) -> Tensor:
    if kept is not None:
        kept = _dense(kept, layer)  # A saved-tensor hook may have changed its layout.
        if kept.dtype == torch.int64 and layer.op == "max":
            kept = plan.saved_from(kept)
    return plan.backward(_dense(dy, layer), kept)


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
    y, kept = _forward(plan_for(layer, x.shape, x), x, indices, keep, layer)
    return y, x.new_empty(0, dtype=torch.uint8) if kept is None else kept


@torch.library.custom_op(
    "pooltune::pool_backward",
    mutates_args=(),
    schema=f"(Tensor dy, Tensor? kept, SymInt[] shape, {_LAYER}) -> Tensor",
)
def _pool_backward(dy: Tensor, kept: Tensor | None, shape: Any, *fields: Any) -> Tensor:
    layer = _layer(fields)
    return _backward(plan_for(layer, tuple(shape), dy), dy, kept, layer)


def _empty(like: Tensor, shape: Any, dtype: torch.dtype, layer: Layer) -> Tensor:
    form = _format(layer, len(shape))
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=form)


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
        kept = plan_for(layer, ctx.shape, ddx).indices(kept)
    cells = ddx.reshape(*ctx.shape[:2], -1)
    return _only_first(ctx, cells.gather(2, kept.flatten(2)).view(kept.shape))


_pool.register_autograd(_gradient, setup_context=_remember_pool)
_pool_backward.register_autograd(
    _second_gradient, setup_context=_remember_pool_backward
)


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, arguments: Any) -> Any:
        ctx.plan, indices, keep, layer = arguments
        y, kept = _forward(ctx.plan, x, indices, keep, layer)
        _remember(ctx, x.shape, kept if indices is None else indices, layer)
        ctx.set_materialize_grads(False)
        return (y, kept) if keep == "indices" else y

    @staticmethod
    def backward(ctx: Any, dy: Tensor | None, *_: Any) -> Any:
        if dy is None:
            return None, None
        (kept,) = ctx.saved_tensors
        if torch.is_grad_enabled() or type(dy) is not Tensor or not is_plain(dy):
            return _pool_backward(dy, kept, ctx.shape, *ctx.layer), None
        return _backward(ctx.plan, dy, kept, ctx.layer), None


# Function.apply spends microseconds on preparing for functorch, which never gets here.
_apply = super(torch.autograd.Function, Pool).apply  # type: ignore[misc]


def _saves_bytes(x: Tensor, layer: Layer) -> bool:
    adaptive = [n // m + 2 for n, m in zip(x.shape[2:], layer.output_size)]  # At most.
    return math.prod(layer.kernel or adaptive) <= _BYTE_TAPS


def pool(x: Tensor, indices: Tensor | None, layer: Layer, return_indices: bool) -> Any:
    """y, with its indices if wanted. None if pooltune refuses the layer."""
    trains = x.requires_grad and torch.is_grad_enabled()
    keep = "positions" if trains and layer.op == "max" else "nothing"
    keep = "indices" if return_indices else keep
    if torch.compiler.is_dynamo_compiling():
        if keep == "positions" and not _saves_bytes(x, layer):
            keep = "indices"  # Their type, unlike that of positions, is always known.
        result = _pool(x, indices, keep, *layer)
    else:
        try:
            plan = plan_for(layer, x.shape, x)
        except (ValueError, TypeError):
            return None
        if trains:
            return _apply(x, (plan, indices, keep, layer))
        result = _forward(plan, x, indices, keep, layer)
    return result if return_indices else result[0]
