"""The ways that a PyTorch program writes a layer, run eagerly."""

from collections.abc import Callable
from functools import partial

import torch
from layer import Call, Inputs, Layer, Unsupported

Forward = Callable[[torch.Tensor], torch.Tensor]


def _functional(name: str, layer: Layer) -> Callable[..., torch.Tensor]:
    return getattr(torch.nn.functional, f"{name}{max(layer.rank, 2)}d")


def _global(layer: Layer) -> dict[str, Forward]:
    axes = tuple(range(2, 2 + max(layer.rank, 2)))
    if layer.divisor == "number":
        raise Unsupported("its global pooling has no divisor that is a number")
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


def _sliding(layer: Layer) -> dict[str, Forward]:
    name = f"{layer.op}_pool"
    pool = partial(
        _functional(name, layer),
        kernel_size=layer.lifted(layer.kernel, 1),
        stride=layer.lifted(layer.stride, 1),
        padding=layer.symmetric_padding(),
        ceil_mode=layer.ceil_mode,
    )
    if layer.op == "max":
        return {name: partial(pool, dilation=layer.lifted(layer.dilation, 1))}
    if layer.divisor in ("full", "number") or set(layer.dilation) != {1}:
        raise Unsupported("its average has no dilation, and other divisors")
    return {name: partial(pool, count_include_pad=layer.divisor != "valid")}


def _prepare(layer: Layer, forward: Forward, inputs: Inputs) -> Call:
    x = inputs.x.detach().requires_grad_(layer.pass_name != "forward")
    if layer.pass_name != "backward":
        return partial(forward, x)
    y = forward(x)
    return lambda: torch.autograd.grad(y, x, inputs.dy, retain_graph=True)[0]


def variants(layer: Layer) -> dict[str, Callable[[Inputs], Call]]:
    ways = _global(layer) if layer.is_global else _sliding(layer)
    return {name: partial(_prepare, layer, way) for name, way in ways.items()}
