"""What PyTorch has no one operator for, written in those that it has.

Each formula gives a function and its tensors, to be called as it is or compiled. Like the
data, they assume that nothing is negative or NaN.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from case import Axes, Case, Inputs, plane_starts, unpool_indices
from torch import Tensor
from torch_common import (
    aten,
    dense,
    functional,
    in_memory_order,
    pool_arguments,
    shared,
    view,
)

Bound = tuple[Callable[..., Tensor], tuple[Tensor, ...]]
Formula = Callable[[Case, Inputs], Bound]


def _x_y_dy(case: Case, inputs: Inputs) -> tuple[Tensor, ...]:
    outputs = (view(case, flat, case.y_shape) for flat in (inputs.y, inputs.dy))
    return view(case, inputs.x, case.x_shape), *outputs


def _summing(case: Case) -> Case:
    return replace(case, op="avg", divisor="number", divisor_number=1)


def _lp(case: Case, inputs: Inputs) -> Bound:
    p, axes = case.p, tuple(range(2, 2 + case.rank))
    pool, window = functional(_summing(case)), pool_arguments(_summing(case)) or ()
    spread = getattr(aten, f"avg_pool{case.rank}d_backward").default

    def forward(x: Tensor) -> Tensor:
        if case.is_reduction:
            return dense(case, x.pow(p).sum(axes, True).pow_(1 / p))
        return dense(case, pool(x.pow(p), *window).pow_(1 / p))

    def backward(x: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        weight = torch.where(y == 0, 0, dy / y.pow(p - 1))
        weight = weight if case.is_reduction else spread(weight, x, *window)
        return dense(
            case, (x if p == 2 else x.sign() if p == 1 else x.pow(p - 1)) * weight
        )

    if case.pass_name == "forward":
        return forward, (view(case, inputs.x, case.x_shape),)
    return backward, _x_y_dy(case, inputs)


def _norm(case: Case, inputs: Inputs) -> Bound:
    def forward(x: Tensor) -> Tensor:
        axes = tuple(range(2, x.dim()))
        return dense(case, torch.linalg.vector_norm(x, case.p, axes, True))

    return forward, (view(case, inputs.x, case.x_shape),)


def _first_again(case: Case, inputs: Inputs) -> Bound:
    name = f"{'adaptive_' * case.uneven}max_pool{case.rank}d{'_with_indices' * (not case.uneven)}"
    forward, backward = (
        getattr(aten, each).default for each in (name, f"{name}_backward")
    )
    window = pool_arguments(case) or ()

    def gradient(x: Tensor, _: Tensor, dy: Tensor) -> Tensor:
        return backward(dy, x, *window, forward(x, *window or [case.y_shape[2:]])[1])

    return gradient, _x_y_dy(case, inputs)


def _is_tiling(case: Case) -> bool:
    axes = zip(case.x_shape[2:], case.y_shape[2:], case.kernel, case.stride)
    fits = all(n == m * k and (k == s or m == 1) for n, m, k, s in axes)
    return fits and not case.is_clipped and set(case.dilation) == {1}


def _ties_in_tiles(case: Case, inputs: Inputs) -> Bound:
    """Each window gets axes of its own, along which y and dy are broadcast."""
    pairs = [n for axis in zip(case.y_shape[2:], case.kernel) for n in axis]
    within = tuple(range(3, 2 + 2 * case.rank, 2))
    single = [n for outputs in case.y_shape[2:] for n in (outputs, 1)]

    def gradient(x: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        y, dy = (each.view(*x.shape[:2], *single) for each in (y, dy))
        ties = x.view(*x.shape[:2], *pairs) == y
        weight = dy / ties.sum(within, True) if case.ties == "split" else dy
        return dense(case, (ties * weight).reshape(x.shape))

    return gradient, _x_y_dy(case, inputs)


def _ties_by_taps(case: Case, inputs: Inputs) -> Bound:
    pads = [
        n for axis in reversed(list(zip(case.pad_begin, case.overflow))) for n in axis
    ]
    along = [
        [slice(tap * d, tap * d + (m - 1) * s + 1, s) for tap in range(k)]
        for k, s, d, m in zip(case.kernel, case.stride, case.dilation, case.y_shape[2:])
    ]
    taps: list[Any] = [(..., *tap) for tap in itertools.product(*along)]
    inside: Any = (
        ...,
        *(slice(b, b + n) for b, n in zip(case.pad_begin, case.x_shape[2:])),
    )

    def gradient(x: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        padded = F.pad(x, pads, value=-math.inf)
        ties = [padded[tap] == y for tap in taps]
        weight = dy / sum(ties) if case.ties == "split" else dy
        dx = torch.zeros_like(padded)
        for tap, tie in zip(taps, ties):
            dx[tap].addcmul_(tie, weight)
        return dense(case, dx[inside])

    return gradient, _x_y_dy(case, inputs)


def _unpool(case: Case, inputs: Inputs) -> Bound:
    """PyTorch's own gradient is this gather."""
    forward, axis = case.pass_name == "forward", 1 if case.channels_last else 2
    shape = case.y_shape if forward else case.x_shape
    merged = case.stored((*shape[:2], math.prod(shape[2:])))

    def move(source: Tensor, indices: Tensor) -> Tensor:
        source, indices = (
            in_memory_order(case, each.flatten(2)) for each in (source, indices)
        )
        if forward:
            moved = source.new_zeros(merged).scatter_(axis, indices, source)
        else:
            moved = source.gather(axis, indices)
        return (moved.movedim(-1, 1) if case.channels_last else moved).view(shape)

    source = (inputs.x, case.x_shape) if forward else (inputs.dy, case.y_shape)
    return move, (view(case, *source), shared(unpool_indices(case, inputs)))


def _first_cells(case: Case) -> Tensor:
    """The index of each window's first tap, which may be on padding."""
    first = torch.zeros((), dtype=torch.int64)
    for n, m, stride, pad in zip(
        case.x_shape[2:], case.y_shape[2:], case.stride, case.pad_begin
    ):
        starts = (
            torch.arange(m) * n // m if case.uneven else torch.arange(m) * stride - pad
        )
        first = first[..., None] * n + starts
    if case.indices == "plane":
        return first
    return dense(case, first + shared(plane_starts(case, case.x_shape[2:])))


def _convert_by_table(case: Case, inputs: Inputs) -> Bound:
    """A table takes a tap's position to its distance from the first tap, or back."""
    distances = torch.zeros((), dtype=torch.int64)
    for length, taps, dilation in zip(case.x_shape[2:], case.kernel, case.dilation):
        distances = distances[..., None] * length + torch.arange(taps) * dilation
    index = torch.int64 if case.index_bytes == 8 else torch.int32
    distances, first = distances.flatten().to(index), _first_cells(case).to(index)
    source = view(case, inputs.indices, case.y_shape)
    if case.pass_name == "saved_to_indices":
        return lambda saved, table, first: dense(
            case, table[saved.int()].add_(first)
        ), (source, distances, first)
    position = {1: torch.uint8, 2: torch.int16, 4: torch.int32}[case.position_bytes]
    positions = torch.zeros(int(distances.max()) + 1, dtype=position)
    positions[distances] = torch.arange(len(distances)).to(position)
    return lambda indices, table, first: dense(case, table[indices - first]), (
        source,
        positions,
        first,
    )


def _convert_by_division(case: Case, inputs: Inputs) -> Bound:
    """The digits of a position, in the kernel's radices, are those of a distance in the plane's."""
    index = torch.int64 if case.index_bytes == 8 else torch.int32
    position = {1: torch.uint8, 2: torch.int16, 4: torch.int32}[case.position_bytes]

    def recount(number: Tensor, old: Axes, new: Axes) -> Tensor:
        result = number
        for axis in range(1, case.rank):  # Each unit of a digit gains this much.
            gain = (new[axis] - old[axis]) * math.prod(new[axis + 1 :])
            result = result + number // math.prod(old[axis:]) * gain
        return result

    def convert(source: Tensor, first: Tensor) -> Tensor:
        if case.pass_name == "saved_to_indices":
            return dense(
                case, recount(source.int(), case.kernel, case.x_shape[2:]) + first
            )
        return dense(
            case,
            recount((source - first).int(), case.x_shape[2:], case.kernel).to(position),
        )

    return convert, (
        view(case, inputs.indices, case.y_shape),
        _first_cells(case).to(index),
    )


def _widened(case: Case, inputs: Inputs) -> Bound:
    """An integer average, in floats."""
    pool, window, zero = functional(case), pool_arguments(case), case.zero_point

    def average(x: Tensor) -> Tensor:
        wide = x.float() - zero
        if window is None or case.is_reduction:
            mean = getattr(F, f"adaptive_avg_pool{case.rank}d")(wide, case.y_shape[2:])
        else:
            mean = pool(wide, *window)
        return dense(case, mean.round_().add_(zero).to(x.dtype))

    return average, (view(case, inputs.x, case.x_shape),)


def formulas(case: Case) -> dict[str, Formula]:
    """The case has two or three spatial axes."""
    if case.converts:
        if case.indices == "tensor_column_major":
            return {}
        division = (
            {"division": _convert_by_division} if set(case.dilation) == {1} else {}
        )
        return {"table": _convert_by_table, **division}
    if case.op == "unpool":
        return {"scatter" if case.pass_name == "forward" else "gather": _unpool}
    if case.op == "lp" and case.is_reduction and case.pass_name == "forward":
        return {"powers": _lp, "vector_norm": _norm}
    if case.op == "lp":
        return {"powers": _lp} if pool_arguments(_summing(case)) else {}
    stated = case.uneven or pool_arguments(case) is not None
    if case.op == "avg" and case.is_integer:
        return {"through floats": _widened} if stated else {}
    if case.pass_name != "backward_from_xy":
        return {}
    if case.ties == "first":
        return {"forward again": _first_again} if stated else {}
    if case.uneven:
        return {}
    return {"equality": _ties_in_tiles if _is_tiling(case) else _ties_by_taps}
