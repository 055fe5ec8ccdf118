"""One kernel of a pack's winners.json, and the tensors that it runs on."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

Axes = tuple[int, ...]

# Starts one pass on its own tensors, and returns the tensor that will hold the result.
Call = Callable[[], torch.Tensor]

# In the order of their enumerators.
DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "i8": torch.int8,
    "u8": torch.uint8,
}


class Unsupported(Exception):
    """A peer has no way to state this layer."""


@dataclass(frozen=True)
class Layer:
    """Per-axis fields have one value for each spatial axis, as stated in the config."""

    workload: str
    pass_name: str
    target: str
    op: str
    dtype: torch.dtype
    layout: str
    shape: Axes
    is_global: bool
    kernel: Axes
    stride: Axes
    dilation: Axes
    padding: str
    pad_begin: Axes
    pad_end: Axes
    ceil_mode: bool
    divisor: str
    divisor_number: float
    output_size: Axes  # All 0 unless stated.
    ties: str
    p: float
    zero_point: int
    indices: str
    index_type: str
    bytes_moved: int
    library: str  # Within the pack. Empty for the general kernel.
    schedule: str

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    @property
    def is_backward(self) -> bool:
        return self.pass_name.startswith("backward")

    @property
    def is_adaptive(self) -> bool:
        return self.op != "unpool" and any(self.output_size)

    def lifted(self, axes: Axes, identity: int) -> Axes:
        """Neither peer has channels-last in 1-D, so such a layer gets a height of 1."""
        return (identity, *axes) if self.rank == 1 else axes

    def symmetric_padding(self) -> Axes:
        if self.padding != "explicit" or self.pad_begin != self.pad_end:
            raise Unsupported("its padding is not stated as symmetric")
        return self.lifted(self.pad_begin, 0)

    def view(self, flat: torch.Tensor, shape: Axes) -> torch.Tensor:
        """`flat` as N, C, spatial..., in this layer's layout."""
        spatial = self.lifted(shape[2:], 1)
        if self.layout == "channels_last":
            return flat.view(shape[0], *spatial, shape[1]).movedim(-1, 1)
        return flat.view(*shape[:2], *spatial)


def _layer(entry: dict[str, Any]) -> Layer:
    request = entry["request"]
    rank = len(request["shape"]) - 2

    def axes(key: str, default: int) -> Axes:
        stated = tuple(request[key]) or (default,)
        return stated * rank if len(stated) == 1 else stated

    return Layer(
        workload=entry["workload"],
        pass_name=entry["pass"],
        target=entry["target"],
        op=request["op"],
        dtype=DTYPES[request["dtype"]],
        layout=request["layout"],
        shape=tuple(request["shape"]),
        is_global=request["global"],
        kernel=axes("kernel", 0),
        stride=axes("stride", 0),
        dilation=axes("dilation", 1),
        padding=request["padding"],
        pad_begin=axes("pad_begin", 0),
        pad_end=axes("pad_end", 0),
        ceil_mode=request["ceil_mode"],
        divisor=request["divisor"],
        divisor_number=request["divisor_number"],
        output_size=axes("output_size", 0),
        ties=request["ties"],
        p=request["p"],
        zero_point=request["zero_point"],
        indices=request["indices"],
        index_type=request["index_type"],
        bytes_moved=entry["bytes"],
        library=entry["library"],
        schedule=entry["schedule"],
    )


def read_layers(winners: Path) -> list[Layer]:
    return [_layer(entry) for entry in json.loads(winners.read_bytes())["kernels"]]


@dataclass(frozen=True)
class Inputs:
    x: torch.Tensor
    dy: torch.Tensor
    indices: torch.Tensor | None  # For unpool.


def poisoned_like(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, even on axes of length 1, since cuDNN reads those too."""
    poison = math.nan if tensor.is_floating_point() else 123
    flat = tensor.new_full((tensor.numel(),), poison)
    return flat.as_strided(tensor.shape, tensor.stride())


def _spread_indices(
    layer: Layer, output_shape: Axes, like: torch.Tensor
) -> torch.Tensor:
    """Each cell of x goes to a random one of its own share of y, so none repeats."""
    if layer.indices != "plane" or layer.index_type != "i64":
        raise Unsupported("only PyTorch's kind of indices is compared")
    indices = torch.zeros_like(like, dtype=torch.int64)
    lengths = layer.lifted(output_shape[2:], 1)
    for axis, outputs in enumerate(lengths, start=2):
        length = like.shape[axis]
        cells = torch.arange(length, device=like.device) * outputs // length
        indices *= outputs
        indices += cells.view(-1, *[1] * (like.dim() - 1 - axis))
        indices += torch.randint_like(indices, max(outputs // length, 1))
    return indices


def make_inputs(layer: Layer, output_shape: Axes, device: torch.device) -> Inputs:
    # Libraries break ties differently, so values repeat only 2^24 elements apart,
    # which is as many as a float holds evenly spaced. Narrower types tie sooner.
    count = math.prod(layer.shape)
    period = min(count, 1 << 24)
    values = torch.randperm(period, device=device).float() * 2.0**-23
    values = (values - period * 2.0**-24) * (1 << (24 - (period - 1).bit_length()))
    x = values.repeat(math.ceil(count / period))[:count]
    if layer.op == "lp":  # PyTorch's takes no absolute value.
        x = x.abs()
    if not layer.dtype.is_floating_point:
        x = x * 127 + (127 if layer.dtype == torch.uint8 else 0)
    x = layer.view(x.to(layer.dtype), layer.shape)
    dy = torch.randn(math.prod(output_shape), device=device).to(layer.dtype)
    indices = _spread_indices(layer, output_shape, x) if layer.op == "unpool" else None
    return Inputs(x, layer.view(dy, output_shape), indices)
