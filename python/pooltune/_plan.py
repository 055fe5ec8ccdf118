"""A config's keys as keyword arguments. The runtime validates them."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from pooltune import _native

Axes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["same", "same_lower"]
Pass: TypeAlias = Literal["forward", "forward_training", "backward", "backward_from_xy"]
Path: TypeAlias = str | os.PathLike[str]

_DTYPES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float64": "f64",
    "int8": "i8",
    "uint8": "u8",
}

# Plans with the same settings share threads and kernels, for as long as any of them lives.
_contexts: WeakValueDictionary[object, _native.Context] = WeakValueDictionary()


def _context(threads: int, target: str | None, kernels: list[Any]) -> _native.Context:
    paths = tuple(os.fsencode(os.path.realpath(path)) for path in kernels)
    context = _contexts.get((threads, target, paths))
    if context is None:
        context = _native.Context(threads, target)
        for path in paths:
            context.load(path)
        _contexts[threads, target, paths] = context
    return context


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    many = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
    return list(value) if many else [value]


def short_dtype(dtype: Any) -> str:
    """A config's name for a NumPy or PyTorch type."""
    name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype)
    return _DTYPES.get(name.removeprefix("torch."), name)


def _padding_keys(padding: Padding) -> dict[str, Any]:
    if isinstance(padding, str):
        return {"padding": padding}
    axes = [_listed(axis) for axis in _listed(padding)]
    if any(len(ends) not in (1, 2) for ends in axes):
        raise ValueError(f"padding is {padding}, but an axis takes a number or a pair")
    return {
        "padding_begin": [ends[0] for ends in axes],
        "padding_end": [ends[-1] for ends in axes],
    }


class Plan(_native.Plan):
    """One validated pooling layer with its kernels chosen. Threads may share it.

    Arrays are indexed N, C, spatial... in either layout, and are never copied.
    """

    def __init__(
        self,
        *,
        op: Literal["max", "avg", "lp", "unpool"],
        shape: Sequence[int],
        kernel: Axes | Literal["global"] | None = None,
        stride: Axes | None = None,
        padding: Padding = 0,
        dilation: Axes = 1,
        ceil_mode: bool = False,
        output_size: Axes | None = None,
        divisor: Literal["valid", "padded", "full"] | float | None = None,
        ties: Literal["first", "all", "split"] = "first",
        p: float = 2,
        zero_point: int = 0,
        indices: Literal["plane", "tensor", "tensor_column_major"] = "plane",
        index_type: Literal["i64", "i32"] = "i64",
        dtype: Any = "f32",
        layout: Literal["channels_first", "channels_last"] = "channels_first",
        passes: Pass | Sequence[Pass] | None = None,
        device: Literal["cpu", "cuda"] = "cpu",
        threads: int = 0,
        kernels: Path | Sequence[Path] | None = None,
        max_target: str | None = None,
        require_tuned: bool = False,
    ) -> None:
        self._arguments = {
            k: v for k, v in locals().items() if k not in ("self", "__class__")
        }
        if device not in ("cpu", "cuda"):
            raise ValueError(f"device is {device!r}, but it must be cpu or cuda")
        whole = isinstance(kernel, str) and kernel == "global"
        if stride is None and kernel is not None and not whole:
            raise ValueError("stride is missing, and a sliding window has no default")
        keys = {
            "op": str(op),
            "shape": _listed(shape),
            "global": whole,
            "kernel": [] if whole else _listed(kernel),
            "stride": _listed(stride),
            **_padding_keys(padding),
            "dilation": _listed(dilation),
            "ceil_mode": ceil_mode,
            "output_size": _listed(output_size),
            "divisor" if isinstance(divisor, str) else "divisor_number": divisor,
            "ties": ties,
            "p": p,
            "zero_point": zero_point,
            "indices": indices,
            "index_type": index_type,
            "dtype": short_dtype(dtype),
            "layout": layout,
            "passes": _listed(passes),
            "cuda": device == "cuda",
            "require_tuned": require_tuned,
        }
        self._context = _context(threads, max_target, _listed(kernels))
        super().__init__(self._context, keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Plan, **self._arguments), ()
