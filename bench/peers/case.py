"""One pass of one layer as pooltune-bench states it, and what a peer makes of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

Axes = tuple[int, ...]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_TYPES: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f64": np.float64,
    "i8": np.int8,
    "u8": np.uint8,
}


@dataclass(frozen=True)
class Case:
    """Shapes are N, C, spatial... whatever the layout. Geometry is resolved."""

    op: str
    pass_name: str  # Or saved_to_indices, or indices_to_saved.
    dtype: str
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
    adaptive: bool  # It was stated by its output size.
    uneven: bool  # Then no kernel and stride may describe it.
    ties: str
    p: float
    zero_point: int
    indices: str
    index_bytes: int
    position_bytes: int

    @property
    def element(self) -> Any:
        return _TYPES[self.dtype]

    @property
    def is_integer(self) -> bool:
        return self.dtype in ("i8", "u8")

    @property
    def converts(self) -> bool:
        return "indices" in self.pass_name

    @property
    def is_plain_pooling(self) -> bool:
        """Whether it is what libraries' max and average operators do in some pass."""
        plain_pass = self.pass_name in ("forward", "forward_training", "backward")
        return self.op in ("max", "avg") and plain_pass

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
        one = math.prod(self.y_shape[2:]) == 1 and self.op != "unpool"
        return whole and one and not self.has_own_divisor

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
    """Flat, in memory order. Those that the pass does without may be empty."""

    x: Array
    dy: Array
    y: Array
    indices: Array  # Unpool's, or what is to be converted.


@dataclass(frozen=True)
class Prepared:
    call: Callable[[], object]  # This alone is timed.
    result: Callable[[], Array]  # Makes a call, and returns its result in memory order.


# A peer's ways to run a case, by name. Each is prepared only when it is asked for.
Routes = dict[str, Callable[[Inputs], Prepared]]


def poisoned(count: int, element: Any) -> Array:
    """Flat and 64-byte aligned, as pooltune's tensors are. Floats are NaN."""
    size = count * np.dtype(element).itemsize
    spare = np.full(size + 64, 0xFF, np.uint8)
    start = -spare.ctypes.data % 64
    return spare[start : start + size].view(element)


def plane_starts(case: Case, plane: Axes) -> Array:
    """N, C, 1...: what an index into the whole tensor adds to one into its plane."""
    planes = np.arange(math.prod(case.x_shape[:2]))
    return planes.reshape(*case.x_shape[:2], *[1] * case.rank) * math.prod(plane)


def unpool_indices(case: Case, inputs: Inputs) -> Array:
    """In int64, within each plane and indexed N, C, spatial. Peers get their own kind free."""
    stored = inputs.indices.astype(np.int64).reshape(case.stored(case.x_shape))
    indices = np.moveaxis(stored, -1, 1) if case.channels_last else stored
    if case.indices != "plane":
        indices -= plane_starts(case, case.y_shape[2:])
    if case.indices == "tensor_column_major":
        cells = np.unravel_index(indices, case.y_shape[2:], "F")
        indices[...] = np.ravel_multi_index(cells, case.y_shape[2:])
    return indices
