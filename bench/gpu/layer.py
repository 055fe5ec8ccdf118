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


class Unsupported(Exception):
    """A peer has no way to state this layer."""


@dataclass(frozen=True)
class Layer:
    """Per-axis fields have one value for each spatial axis, as stated in the config."""

    workload: str
    pass_name: str
    target: str
    op: str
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
    bytes_moved: int
    library: str  # Within the pack. Empty for the general kernel.
    schedule: str

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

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


def poisoned_like(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, even on axes of length 1, since cuDNN reads those too."""
    flat = torch.full((tensor.numel(),), math.nan, device=tensor.device)
    return flat.as_strided(tensor.shape, tensor.stride())


def make_inputs(layer: Layer, output_shape: Axes, device: torch.device) -> Inputs:
    # Libraries break ties differently, so values repeat only 2^24 elements apart,
    # which is as many as a float holds evenly spaced.
    count = math.prod(layer.shape)
    period = min(count, 1 << 24)
    values = torch.randperm(period, device=device).float() * 2.0**-23
    values = (values - period * 2.0**-24) * (1 << (24 - (period - 1).bit_length()))
    x = values.repeat(math.ceil(count / period))[:count]
    dy = torch.randn(math.prod(output_shape), device=device)
    return Inputs(layer.view(x, layer.shape), layer.view(dy, output_shape))
