"""ONNX Runtime, on a model of one layer with its inputs and outputs bound in advance."""

import math
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from case import Array, Axes, Case, Inputs, Prepared, Routes, poisoned
from onnx import TensorProto, helper

OPSET = 19  # The first in which an average has dilation.
IR_VERSION = 9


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


def _pool_nodes(case: Case, operator: str) -> list[Any]:
    """ONNX pools only in channels-first. The layout optimiser absorbs the transposes."""
    attributes = {} if operator.startswith("Global") else _pool_attributes(case)
    saved = ["positions"] if case.pass_name == "forward_training" else []
    if not case.channels_last:
        return [helper.make_node(operator, ["x"], ["y", *saved], **attributes)]
    last = case.rank + 1
    return [
        helper.make_node("Transpose", ["x"], ["a"], perm=[0, last, *range(1, last)]),
        helper.make_node(operator, ["a"], ["b", *saved], **attributes),
        helper.make_node("Transpose", ["b"], ["y"], perm=[0, *range(2, last + 1), 1]),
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
        pads = zip(case.pad_begin + case.overflow, case.kernel * 2)
        refused = case.has_own_divisor or any(pad >= taps for pad, taps in pads)
        if refused or case.pass_name == "backward":
            return {}
        routes: Routes = {}
        operator = "MaxPool" if case.op == "max" else "AveragePool"
        if case.is_reduction and case.pass_name == "forward":
            reduction = "ReduceMax" if case.op == "max" else "ReduceMean"
            routes[reduction] = partial(self._reduce, case, reduction)
            operator = f"Global{operator}"
        for spelling in (case, case.lifted()):
            name = f"{operator} in {spelling.rank}-D"
            routes[name] = partial(self._pool, spelling, operator)
        return routes

    def _pool(self, case: Case, operator: str, inputs: Inputs) -> Prepared:
        x = inputs.x.reshape(case.stored(case.x_shape))
        saved = case.y_shape if case.pass_name == "forward_training" else None
        return self._bind(
            _pool_nodes(case, operator), x, case.stored(case.y_shape), saved
        )

    def _reduce(self, case: Case, operator: str, inputs: Inputs) -> Prepared:
        shape, axis = case.reduction_view()
        nodes = [
            helper.make_node("Constant", [], ["axes"], value_ints=[axis]),
            helper.make_node(operator, ["x", "axes"], ["y"], keepdims=0),
        ]
        return self._bind(nodes, inputs.x.reshape(shape), case.y_shape[:2], None)

    def _bind(
        self, nodes: list[Any], x: Array, y_shape: Axes, saved_shape: Axes | None
    ) -> Prepared:
        y = poisoned(math.prod(y_shape)).reshape(y_shape)
        outputs: dict[str, Any] = {"y": y}
        if saved_shape:
            outputs["positions"] = np.zeros(saved_shape, np.int64)

        def describe(name: str, array: Any) -> Any:
            kind = TensorProto.INT64 if name == "positions" else TensorProto.FLOAT
            return helper.make_tensor_value_info(name, kind, array.shape)

        described = [describe(*output) for output in outputs.items()]
        model = helper.make_model(
            helper.make_graph(nodes, "layer", [describe("x", x)], described),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
        )
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), self.options, ["CPUExecutionProvider"]
        )
        binding = session.io_binding()
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        binding.bind_ortvalue_input("x", wrap(x))
        for name, array in outputs.items():
            binding.bind_ortvalue_output(name, wrap(array))

        def result() -> Array:
            session.run_with_iobinding(binding)
            return outputs["y"]  # This keeps all the bound arrays alive.

        # What run_with_iobinding() does after its checks.
        call = partial(session._sess.run_with_iobinding, binding._iobinding, None)
        return Prepared(call, result)
