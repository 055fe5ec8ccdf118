"""One pass of one layer as pooltune-bench states it, and what a peer makes of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

Axes = tuple[int, ...]
Array: TypeAlias = np.ndarray[Any, np.dtype[np.float32]]


@dataclass(frozen=True)
class Case:
    """Shapes are N, C, spatial... whatever the layout. Geometry is resolved."""

    op: str
    pass_name: str
    channels_last: bool
    x_shape: Axes
    y_shape: Axes
    kernel: Axes
    stride: Axes
    dilation: Axes
    pad_begin: Axes
    pad_end: Axes
    overflow: Axes  # How far the last window reaches past the input.
    divisor: str  # For avg: number if all windows divide alike, else valid or padded.
    divisor_number: float

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def is_clipped(self) -> bool:
        return any(self.pad_begin + self.overflow)

    @property
    def divides_by_taps(self) -> bool:
        taps = math.prod(self.kernel)
        return self.divisor == "number" and self.divisor_number == taps

    @property
    def has_own_divisor(self) -> bool:
        return self.divisor == "number" and not self.divides_by_taps

    @property
    def is_reduction(self) -> bool:
        whole = self.kernel == self.x_shape[2:] and not self.is_clipped
        return whole and not self.has_own_divisor

    def stored(self, shape: Axes) -> Axes:
        """The shape in memory order."""
        return (shape[0], *shape[2:], shape[1]) if self.channels_last else shape

    def reduction_view(self) -> tuple[Axes, int]:
        """x in memory order with its spatial axes merged, and which axis that is."""
        shape = self.stored((*self.x_shape[:2], math.prod(self.kernel)))
        return shape, 1 if self.channels_last else 2

    def lifted(self) -> "Case":
        """A 1-D layer with a height of 1, since peers' best code is often 2-D only."""
        if self.rank > 1:
            return self
        return replace(
            self,
            x_shape=(*self.x_shape[:2], 1, self.x_shape[2]),
            y_shape=(*self.y_shape[:2], 1, self.y_shape[2]),
            kernel=(1, *self.kernel),
            stride=(1, *self.stride),
            dilation=(1, *self.dilation),
            pad_begin=(0, *self.pad_begin),
            pad_end=(0, *self.pad_end),
            overflow=(0, *self.overflow),
        )


@dataclass(frozen=True)
class Inputs:
    """Flat, in memory order. `dy` is empty unless the pass is backward."""

    x: Array
    dy: Array


@dataclass(frozen=True)
class Prepared:
    call: Callable[[], object]  # This alone is timed.
    result: Callable[[], Array]  # Makes a call, and returns y or dx in memory order.


# A peer's ways to run a case, by name. Each is prepared only when it is asked for.
Routes = dict[str, Callable[[Inputs], Prepared]]


def poisoned(count: int) -> Array:
    """Flat and 64-byte aligned, as pooltune's tensors are."""
    spare = np.full(count + 16, np.nan, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + count]
