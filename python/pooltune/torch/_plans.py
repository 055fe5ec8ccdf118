"""The plans behind pooltune.torch, which run on PyTorch's threads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from operator import index
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pooltune._plan import Path, Plan, short_dtype

MAX_PLANS = 128
MAX_THREADS = 256

# Each file has a plan that keeps it loaded, so that it may be deleted.
_kernels: dict[str, Plan] = {}
_watchers: list[list[dict[str, Any]]] = []


class Layer(NamedTuple):
    """An operator's arguments, with one value for each axis. Those it lacks are empty."""

    op: str
    channels_last: bool
    output_size: Sequence[int] = ()
    kernel: Sequence[int] = ()
    stride: Sequence[int] = ()
    padding: Sequence[int] = ()
    dilation: Sequence[int] = ()
    ceil_mode: bool = False
    count_include_pad: bool = False
    divisor_override: int | None = None


class Step(NamedTuple):
    """A layer, and its plan for an x of this shape."""

    plan: Plan
    layer: Layer
    shape: Sequence[int]


# Steps by a call's own arguments. It is emptied whenever a plan leaves the cache.
shortcuts: dict[object, Step] = {}


def _keys(layer: Layer, shape: Sequence[int], dtype: torch.dtype) -> dict[str, Any]:
    keys: dict[str, Any] = {
        "op": layer.op,
        "shape": list(shape),
        "dtype": short_dtype(dtype),
        "layout": "channels_last" if layer.channels_last else "channels_first",
    }
    for key in ("output_size", "kernel", "stride", "padding", "dilation"):
        if values := getattr(layer, key):
            keys[key] = list(map(index, values))  # They may be NumPy's.
    if layer.ceil_mode:
        keys["ceil_mode"] = True
    if layer.divisor_override is not None:
        keys["divisor"] = index(layer.divisor_override)
    elif layer.op == "avg" and layer.kernel:
        keys["divisor"] = "padded" if layer.count_include_pad else "valid"
    return keys


def share_threads(plan: Plan) -> None:
    plan._share_threads(os.path.join(torch.__path__[0], "lib", "libtorch_cpu.so"))


@lru_cache(MAX_PLANS)
def _plan(
    layer: Layer, shape: Sequence[int], dtype: torch.dtype, cpu: bool, threads: int
) -> Plan:
    keys = _keys(layer, shape, dtype)
    plan = Plan(
        **keys,
        device="cpu" if cpu else "cuda",
        threads=min(threads, MAX_THREADS),
        kernels=tuple(_kernels),
    )
    share_threads(plan)
    if _plan.cache_info().currsize == MAX_PLANS:
        shortcuts.clear()
    for seen in _watchers:
        seen.append(keys)
    return plan


def step_for(layer: Layer, shape: Sequence[int], like: Tensor) -> Step:
    """`shape` is that of x. It and the layer must be hashable."""
    plan = _plan(layer, shape, like.dtype, like.is_cpu, torch.get_num_threads())
    return Step(plan, layer, shape)


def add_shortcut(key: object, step: Step) -> None:
    if len(shortcuts) >= 4 * MAX_PLANS:  # Many spellings can share a plan.
        shortcuts.clear()
    shortcuts[key] = step


def _forget_plans() -> None:
    _plan.cache_clear()
    shortcuts.clear()


@contextmanager
def watching() -> Iterator[list[dict[str, Any]]]:
    """Collects the config keys of each distinct layer that runs meanwhile."""
    _forget_plans()
    _watchers.append([])
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def load_kernels(path: Path) -> None:
    """Offers the kernels.so that `pooltune tune` wrote to all later calls."""
    real = os.path.realpath(path)
    if real not in _kernels:
        _kernels[real] = Plan(op="max", shape=(1, 1, 1), kernel="global", kernels=real)
        _forget_plans()
