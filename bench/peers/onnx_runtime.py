"""ONNX Runtime, on a model of one layer with its inputs and outputs bound in advance."""

import math
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from case import (
    Array,
    Axes,
    Case,
    Inputs,
    Prepared,
    Routes,
    plane_starts,
    poisoned,
    unpool_indices,
)
from onnx import helper, numpy_helper

OPSET = 19  # The first in which an average has dilation.
IR_VERSION = 9
POOLS = {"max": "MaxPool", "avg": "AveragePool", "lp": "LpPool"}
REDUCTIONS = {"max": "ReduceMax", "avg": "ReduceMean"}
# The types that its CPU provider takes, beside f32. It casts f16 itself.
TYPES = {
    "max": ("f16", "f64", "i8", "u8"),
    "avg": ("f16", "i8", "u8"),
    "lp": ("f16",),
    "unpool": ("f16",),
}


def _pool_attributes(case: Case) -> dict[str, Any]:
    # Only a padded divisor tells padding from overhang.
    ends = case.pad_end if case.divisor == "padded" else case.overflow
    attributes: dict[str, Any] = {
        "kernel_shape": case.kernel,
        "strides": case.stride,
        "pads": case.pad_begin + ends,
        "ceil_mode": int(any(end < over for end, over in zip(ends, case.overflow))),
    }
    if set(case.dilation) != {1}:
        attributes["dilations"] = case.dilation
    if case.op == "avg":
        attributes["count_include_pad"] = int(
            case.is_clipped and case.divisor != "valid"
        )
    return attributes


def _constant(name: str, value: Any, element: Any) -> Any:
    tensor = numpy_helper.from_array(np.array(value, element))
    return helper.make_node("Constant", [], [name], value=tensor)


def _in_layout(
    case: Case, operator: str, more: list[str], **attributes: Any
) -> list[Any]:
    """ONNX pools only in channels-first. The layout optimiser absorbs the transposes."""
    saved = ["positions"] if case.pass_name == "forward_training" else []
    if not case.channels_last:
        return [helper.make_node(operator, ["x", *more], ["y", *saved], **attributes)]
    last = case.rank + 1
    return [
        helper.make_node("Transpose", ["x"], ["a"], perm=[0, last, *range(1, last)]),
        helper.make_node(operator, ["a", *more], ["b", *saved], **attributes),
        helper.make_node("Transpose", ["b"], ["y"], perm=[0, *range(2, last + 1), 1]),
    ]


def _pool_nodes(case: Case, operator: str) -> list[Any]:
    attributes = {} if "Global" in operator else _pool_attributes(case)
    if case.op == "lp":
        attributes["p"] = int(case.p)
    if case.op != "avg" or not case.is_integer:
        return _in_layout(case, operator, [], **attributes)
    attributes |= {"domain": "com.microsoft", "channels_last": int(case.channels_last)}
    return [
        _constant("scale", 1, np.float32),
        _constant("zero", case.zero_point, case.element),
        helper.make_node(
            f"QLinear{operator}", ["x", *["scale", "zero"] * 2], ["y"], **attributes
        ),
    ]


class OnnxRuntime:
    def __init__(self, threads: int, layout_optimiser: bool) -> None:
        self.version = onnxruntime.__version__
        self.options = onnxruntime.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.options.log_severity_level = 4
        levels = onnxruntime.GraphOptimizationLevel
        self.options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if layout_optimiser else levels.ORT_ENABLE_EXTENDED
        )

    def routes(self, case: Case) -> Routes:
        if case.dtype not in ("f32", *TYPES[case.op]):
            return {}
        if (
            case.pass_name == "backward_from_xy"
            and case.is_reduction
            and case.ties == "all"
        ):
            return {"Equal and Where": partial(self._all_ties, case)}
        if not case.pass_name.startswith("forward"):
            return {}
        if case.op == "unpool":
            return {"MaxUnpool": partial(self._unpool, case)}
        pads = zip(case.pad_begin + case.overflow, case.kernel * 2)
        refused = case.has_own_divisor or any(pad >= taps for pad, taps in pads)
        if refused or case.uneven or case.p % 1:
            return {}
        routes: Routes = {}
        operator = POOLS[case.op]
        if case.is_reduction and case.pass_name == "forward":
            reduction = REDUCTIONS.get(case.op, f"ReduceL{case.p:g}")
            if (case.op != "lp" or case.p <= 2) and (
                case.op == "max" or not case.is_integer
            ):
                routes[reduction] = partial(self._reduce, case, reduction)
            if case.op != "max" or case.dtype in ("f32", "f16"):
                operator = f"Global{operator}"
        for spelling in (case, case.lifted()):
            name = f"{operator} in {spelling.rank}-D"
            routes[name] = partial(self._pool, spelling, operator)
        return routes

    def _pool(self, case: Case, operator: str, inputs: Inputs) -> Prepared:
        x = inputs.x.reshape(case.stored(case.x_shape))
        saved = case.y_shape if case.pass_name == "forward_training" else None
        return self._bind(
            _pool_nodes(case, operator), {"x": x}, case.stored(case.y_shape), saved
        )

    def _reduce(self, case: Case, operator: str, inputs: Inputs) -> Prepared:
        shape, axis = case.reduction_view()
        nodes = [
            helper.make_node("Constant", [], ["axes"], value_ints=[axis]),
            helper.make_node(operator, ["x", "axes"], ["y"], keepdims=0),
        ]
        return self._bind(nodes, {"x": inputs.x.reshape(shape)}, case.y_shape[:2])

    def _unpool(self, case: Case, inputs: Inputs) -> Prepared:
        indices = unpool_indices(case, inputs) + plane_starts(case, case.y_shape[2:])
        x = inputs.x.reshape(case.stored(case.x_shape))
        nodes = [
            _constant("shape", case.y_shape, np.int64),
            *_in_layout(
                case, "MaxUnpool", ["indices", "shape"], kernel_shape=case.kernel
            ),
        ]
        feeds = {"x": x, "indices": np.ascontiguousarray(indices)}
        return self._bind(nodes, feeds, case.stored(case.y_shape))

    def _all_ties(self, case: Case, inputs: Inputs) -> Prepared:
        """Fewer nodes than its own gradient of GlobalMaxPool has."""
        shape, single = case.reduction_view()[0], case.stored((*case.y_shape[:2], 1))
        nodes = [
            _constant("zero", 0, case.element),
            helper.make_node("Equal", ["x", "maxima"], ["ties"]),
            helper.make_node("Where", ["ties", "dy", "zero"], ["y"]),
        ]
        feeds = {
            "x": inputs.x.reshape(shape),
            "maxima": inputs.y.reshape(single),
            "dy": inputs.dy.reshape(single),
        }
        return self._bind(nodes, feeds, shape)

    def _bind(
        self,
        nodes: list[Any],
        feeds: dict[str, Array],
        y_shape: Axes,
        saved_shape: Axes | None = None,
    ) -> Prepared:
        y = poisoned(math.prod(y_shape), feeds["x"].dtype).reshape(y_shape)
        outputs: dict[str, Any] = {"y": y}
        if saved_shape:
            outputs["positions"] = np.zeros(saved_shape, np.int64)

        def describe(name: str, array: Any) -> Any:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, kind, array.shape)

        described = [
            [describe(*each) for each in side.items()] for side in (feeds, outputs)
        ]
        model = helper.make_model(
            helper.make_graph(nodes, "layer", *described),
            opset_imports=[
                helper.make_opsetid("", OPSET),
                helper.make_opsetid("com.microsoft", 1),
            ],
            ir_version=IR_VERSION,
        )
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), self.options, ["CPUExecutionProvider"]
        )
        binding = session.io_binding()
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        for name, array in feeds.items():
            binding.bind_ortvalue_input(name, wrap(array))
        for name, array in outputs.items():
            binding.bind_ortvalue_output(name, wrap(array))

        def result() -> Array:
            session.run_with_iobinding(binding)
            return (feeds | outputs)["y"]  # This keeps all the bound arrays alive.

        # What run_with_iobinding() does after its checks.
        call = partial(session._sess.run_with_iobinding, binding._iobinding, None)
        return Prepared(call, result)
