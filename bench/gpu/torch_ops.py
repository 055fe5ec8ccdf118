"""The ways that a PyTorch program writes a layer, run eagerly."""

from collections.abc import Callable
from functools import partial

import torch
from layer import Call, Inputs, Layer, Unsupported

Forward = Callable[..., torch.Tensor]  # Of x, and for unpool of the inputs too.


def _functional(name: str, layer: Layer) -> Callable[..., torch.Tensor]:
    return getattr(torch.nn.functional, f"{name}{max(layer.rank, 2)}d")


def _global(layer: Layer) -> dict[str, Forward]:
    axes = tuple(range(2, 2 + max(layer.rank, 2)))
    if layer.divisor == "number":
        raise Unsupported("its global pooling has no divisor that is a number")
    if layer.op == "lp":
        return {
            "vector_norm": lambda x: torch.linalg.vector_norm(x, layer.p, axes, True)
        }
    if layer.is_backward and layer.ties == "split":
        return {"amax": lambda x: x.amax(axes, True)}
    adaptive = partial(_functional(f"adaptive_{layer.op}_pool", layer), output_size=1)
    if layer.op == "avg":
        return {"adaptive_avg_pool": adaptive, "mean": lambda x: x.mean(axes, True)}
    shape = layer.shape[:2] + (1,) * len(axes)
    ways: dict[str, Forward] = {
        "adaptive_max_pool": adaptive,
        "max": lambda x: x.flatten(2).max(2).values.view(shape),
    }
    if layer.pass_name != "forward_training":  # It saves no positions.
        ways["amax"] = lambda x: x.amax(axes, True)
    return ways


def _adaptive(layer: Layer) -> dict[str, Forward]:
    name = f"adaptive_{layer.op}_pool"
    size = layer.lifted(layer.output_size, 1)
    return {name: partial(_functional(name, layer), output_size=size)}


def _unpool(layer: Layer) -> dict[str, Forward]:
    # The public function also wants a window that explains the output's size.
    operator = getattr(torch.ops.aten, f"max_unpool{max(layer.rank, 2)}d")
    window = ([1] * 3, [0] * 3) if layer.rank == 3 else ()
    return {
        "max_unpool": lambda x, inputs: operator(
            x, inputs.indices, inputs.dy.shape[2:], *window
        )
    }


def _sliding(layer: Layer) -> dict[str, Forward]:
    name = f"{layer.op}_pool"
    pool = partial(
        _functional(name, layer),
        kernel_size=layer.lifted(layer.kernel, 1),
        stride=layer.lifted(layer.stride, 1),
        ceil_mode=layer.ceil_mode,
    )
    if layer.op == "lp":
        if any(layer.symmetric_padding()) or set(layer.dilation) != {1}:
            raise Unsupported("its Lp has no padding or dilation")
        return {name: partial(pool, norm_type=layer.p)}
    pool = partial(pool, padding=layer.symmetric_padding())
    if layer.op == "max":
        return {name: partial(pool, dilation=layer.lifted(layer.dilation, 1))}
    if layer.divisor in ("full", "number") or set(layer.dilation) != {1}:
        raise Unsupported("its average has no dilation, and other divisors")
    return {name: partial(pool, count_include_pad=layer.divisor != "valid")}


def _prepare(layer: Layer, forward: Forward, inputs: Inputs) -> Call:
    trains = layer.pass_name != "forward" and layer.dtype.is_floating_point
    x = inputs.x.detach().requires_grad_(trains)
    if layer.op == "unpool":
        forward = partial(forward, inputs=inputs)
    if not layer.is_backward:
        return partial(forward, x)
    y = forward(x)
    return lambda: torch.autograd.grad(y, x, inputs.dy, retain_graph=True)[0]


def variants(layer: Layer) -> dict[str, Callable[[Inputs], Call]]:
    is_amax = layer.is_global and layer.ties == "split"
    if layer.is_backward and layer.ties != "first" and not is_amax:
        raise Unsupported("it has other rules for ties")
    if layer.op == "avg" and not layer.dtype.is_floating_point:
        raise Unsupported("its average of integers needs a quantised tensor")
    if layer.op == "unpool":
        ways = _unpool(layer)
    elif layer.is_adaptive:
        ways = _adaptive(layer)
    else:
        ways = _global(layer) if layer.is_global else _sliding(layer)
    return {name: partial(_prepare, layer, way) for name, way in ways.items()}
