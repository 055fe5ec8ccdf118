"""pooltune's shared runtime, through ctypes. The structs mirror pooltune/pooltune.h."""

import ctypes
import os
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch
from layer import DTYPES, Axes, Call, Inputs, Layer, poisoned_like

# Each name's index is its enumerator.
OPS = ["max", "avg", "lp", "unpool"]
LAYOUTS = ["channels_first", "channels_last"]
DEVICES = ["cpu", "cuda"]
PADDINGS = ["explicit", "same", "same_lower"]
DIVISORS = ["unstated", "valid", "padded", "full", "number"]
TIES = ["first", "all", "split"]
PASS_FLAGS = {"forward": 1, "forward_training": 2, "backward": 4, "backward_from_xy": 8}


class Problem(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("op", c_int32),
        ("dtype", c_int32),
        ("layout", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("window", c_int32),
        ("shape", c_int64 * 5),
        ("kernel", c_int64 * 3),
        ("stride", c_int64 * 3),
        ("dilation", c_int64 * 3),
        ("pad_begin", c_int64 * 3),
        ("pad_end", c_int64 * 3),
        ("padding", c_int32),
        ("ceil_mode", c_int32),
        ("divisor_number", c_double),
        ("divisor", c_int32),
        ("require_tuned", c_int32),
        ("passes", c_int64),
        ("expected_output", c_int64 * 5),
        ("output_size", c_int64 * 3),
        ("p", c_double),
        ("ties", c_int32),
        ("zero_point", c_int32),
        ("indices", c_int32),
        ("index_type", c_int32),
    ]


class Arguments(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("x", c_void_p),
        ("y", c_void_p),
        ("saved", c_void_p),
        ("dy", c_void_p),
        ("dx", c_void_p),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("parallel_for", c_void_p),
        ("pool", c_void_p),
        ("stream", c_void_p),
    ]


def _problem(layer: Layer, device: torch.device) -> Problem:
    return Problem(
        size=ctypes.sizeof(Problem),
        op=OPS.index(layer.op),
        dtype=list(DTYPES.values()).index(layer.dtype),
        layout=LAYOUTS.index(layer.layout),
        device=DEVICES.index(device.type),
        rank=layer.rank,
        window=2 if layer.is_adaptive else layer.is_global,
        shape=layer.shape,
        kernel=layer.kernel,
        stride=layer.stride,
        dilation=layer.dilation + (1,) * (3 - layer.rank),
        pad_begin=layer.pad_begin,
        pad_end=layer.pad_end,
        padding=PADDINGS.index(layer.padding),
        ceil_mode=layer.ceil_mode,
        divisor_number=layer.divisor_number,
        divisor=DIVISORS.index(layer.divisor),
        output_size=layer.output_size,
        p=layer.p,
        ties=TIES.index(layer.ties),
        zero_point=layer.zero_point,
    )


class Runtime:
    """Handles are passed as c_void_p, so no function needs its argument types set."""

    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path.resolve()))
        self.c.pooltune_last_error.restype = c_char_p
        self.c.pooltune_plan_saved_bytes.restype = c_size_t
        self.c.pooltune_plan_workspace_bytes.restype = c_size_t

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.c.pooltune_last_error().decode(errors="replace"))


class Plan:
    """Never destroyed, since its kernels may still be queued when a layer fails."""

    def __init__(
        self, runtime: Runtime, layer: Layer, pack: Path, device: torch.device
    ) -> None:
        self._runtime = runtime
        self._layer = layer
        self._plan = c_void_p()
        c = runtime.c
        context = c_void_p()
        runtime.check(c.pooltune_context_create(None, byref(context)))
        try:
            if layer.library:
                library = os.fsencode((pack / layer.library).resolve())
                runtime.check(c.pooltune_context_load(context, library))
            problem = _problem(layer, device)
            made = c.pooltune_plan_create(context, byref(problem), byref(self._plan))
            runtime.check(made)
        finally:
            c.pooltune_context_destroy(context)
        shape = (c_int64 * 5)()
        length = c.pooltune_plan_output_shape(self._plan, shape)
        self.output_shape: Axes = tuple(shape[:length])
        flag = PASS_FLAGS[layer.pass_name]
        self.is_tuned = bool(c.pooltune_plan_is_tuned(self._plan, flag))

    def prepare(self, inputs: Inputs) -> Call:
        c = self._runtime.c
        x, dy = inputs.x, inputs.dy
        backward = self._layer.is_backward
        y = poisoned_like(dy)
        result = poisoned_like(x) if backward else y
        saved, workspace = (
            torch.empty(size(self._plan), dtype=torch.uint8, device=x.device)
            for size in (c.pooltune_plan_saved_bytes, c.pooltune_plan_workspace_bytes)
        )
        if inputs.indices is not None:
            saved = inputs.indices
        arguments = Arguments(
            size=ctypes.sizeof(Arguments),
            x=x.data_ptr(),
            y=y.data_ptr(),
            saved=saved.data_ptr(),
            dy=dy.data_ptr(),
            dx=result.data_ptr() if backward else None,
            workspace=workspace.data_ptr(),
            workspace_bytes=workspace.numel(),
            stream=torch.cuda.current_stream().cuda_stream if x.is_cuda else None,
        )
        arguments.tensors = (inputs, y, saved, workspace)  # It has only addresses.
        pointer = ctypes.pointer(arguments)
        if backward:
            self._runtime.check(c.pooltune_forward_training(self._plan, pointer))
        function = getattr(c, f"pooltune_{self._layer.pass_name}")

        def call() -> torch.Tensor:
            self._runtime.check(function(self._plan, pointer))
            return result

        return call
