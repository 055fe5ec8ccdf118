"""cuDNN's pooling, through its C API. PyTorch has kernels of its own and never calls it."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from functools import partial

import torch
from layer import Call, Inputs, Layer, Unsupported, poisoned_like

DATA_TYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 9}
PROPAGATE_NAN = 1
MAX = 0
AVERAGE_INCLUDE_PADDING = 1
AVERAGE_EXCLUDE_PADDING = 2
MAX_DETERMINISTIC = 3


def _ints(values: Sequence[int]) -> "ctypes.Array[c_int]":
    return (c_int * len(values))(*values)


def _modes(layer: Layer) -> dict[str, int]:
    if layer.op not in ("max", "avg") or layer.is_adaptive or layer.ties != "first":
        raise Unsupported("it has only sliding max and average, and one rule for ties")
    if layer.dtype not in DATA_TYPES:
        raise Unsupported("only its floats are compared")
    if layer.op == "max":
        return {"max": MAX, "max_deterministic": MAX_DETERMINISTIC}
    if layer.divisor == "number":
        raise Unsupported("it has no divisor that is a number")
    if layer.divisor == "valid":
        return {"exclude_padding": AVERAGE_EXCLUDE_PADDING}
    return {"include_padding": AVERAGE_INCLUDE_PADDING}


class Cudnn:
    """Handles are passed as c_void_p. Descriptors are small, and last for the run."""

    def __init__(self, library: str, stream: int) -> None:
        self._c = ctypes.CDLL(library)
        self._c.cudnnGetErrorString.restype = c_char_p
        self._c.cudnnGetVersion.restype = c_size_t
        self.version: int = self._c.cudnnGetVersion()
        self._handle = self._create("cudnnCreate")
        self._run("cudnnSetStream", self._handle, c_void_p(stream))

    def _run(self, function: str, *arguments: object) -> None:
        status = getattr(self._c, function)(*arguments)
        if status != 0:
            error = self._c.cudnnGetErrorString(status).decode()
            raise Unsupported(f"{function} gave {error}")

    def _create(self, function: str) -> c_void_p:
        made = c_void_p()
        self._run(function, byref(made))
        return made

    def _operand(self, tensor: torch.Tensor) -> tuple[c_void_p, c_void_p]:
        descriptor = self._create("cudnnCreateTensorDescriptor")
        geometry = (tensor.dim(), _ints(tensor.shape), _ints(tensor.stride()))
        dtype = DATA_TYPES[tensor.dtype]
        self._run("cudnnSetTensorNdDescriptor", descriptor, dtype, *geometry)
        return descriptor, c_void_p(tensor.data_ptr())

    # ceil_mode has no flag: cuDNN takes the output's lengths from its descriptor.
    def _pooling(self, layer: Layer, mode: int) -> c_void_p:
        if any(step != 1 for step in layer.dilation):
            raise Unsupported("it has no dilation")
        window = layer.lifted(layer.shape[2:] if layer.is_global else layer.kernel, 1)
        stride = window if layer.is_global else layer.lifted(layer.stride, 1)
        axes = map(_ints, (window, layer.symmetric_padding(), stride))
        descriptor = self._create("cudnnCreatePoolingDescriptor")
        settings = (mode, PROPAGATE_NAN, len(window), *axes)
        self._run("cudnnSetPoolingNdDescriptor", descriptor, *settings)
        return descriptor

    # It saves no positions: its backward reads x and y again.
    def _prepare(self, layer: Layer, mode: int, inputs: Inputs) -> Call:
        scale = c_double if layer.dtype == torch.float64 else c_float
        zero = byref(scale(0))
        start = (self._handle, self._pooling(layer, mode), byref(scale(1)))
        y = poisoned_like(inputs.dy)
        x_operand, y_operand = self._operand(inputs.x), self._operand(y)

        def forward() -> torch.Tensor:
            self._run("cudnnPoolingForward", *start, *x_operand, zero, *y_operand)
            return y

        if not layer.is_backward:
            return forward
        dx = poisoned_like(inputs.x)
        sources = (*y_operand, *self._operand(inputs.dy), *x_operand)
        dx_operand = self._operand(dx)

        def backward(_keep_alive: torch.Tensor) -> torch.Tensor:
            self._run("cudnnPoolingBackward", *start, *sources, zero, *dx_operand)
            return dx

        return partial(backward, forward())

    def variants(self, layer: Layer) -> dict[str, Callable[[Inputs], Call]]:
        modes = _modes(layer).items()
        return {name: partial(self._prepare, layer, mode) for name, mode in modes}
