"""XNNPACK, through LiteRT's interpreter on a model of one layer. It has only forward."""

from functools import partial
from importlib.metadata import version
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from case import Array, Axes, Case, Inputs, Prepared, Routes

_TYPES = {"f32": "FLOAT32", "i8": "INT8", "u8": "UINT8"}


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


class Chain:
    """A model in which each operator reads the result of the one before."""

    def __init__(self, case: Case, shape: Axes) -> None:
        self.case = case
        self.buffers = [_table("Buffer")]  # The schema reserves the first.
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.codes: list[Any] = []
        self.shape = shape
        self.last = self._activation(shape)

    def _activation(self, shape: Axes) -> int:
        number = self._tensor(
            shape, getattr(schema.TensorType, _TYPES[self.case.dtype]), 0
        )
        if self.case.is_integer:
            self.tensors[number].quantization = _table(
                "QuantizationParameters", scale=[1.0], zeroPoint=[self.case.zero_point]
            )
        return number

    def _tensor(self, shape: Axes, kind: int, buffer: int) -> int:
        self.tensors.append(
            _table("Tensor", shape=list(shape), type=kind, buffer=buffer)
        )
        return len(self.tensors) - 1

    def add(
        self,
        operator: str,
        shape: Axes,
        constant: Any = None,
        options: str = "",
        **fields: Any,
    ) -> None:
        inputs = [self.last]
        if constant is not None:
            values = np.array(constant, np.int32)
            self.buffers.append(_table("Buffer", data=values.ravel().view(np.uint8)))
            buffer = len(self.buffers) - 1
            inputs.append(self._tensor(values.shape, schema.TensorType.INT32, buffer))
        self.shape = shape
        self.last = self._activation(shape)
        node = _table(
            "Operator", opcodeIndex=len(self.codes), inputs=inputs, outputs=[self.last]
        )
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            node.builtinOptions = _table(options, **fields)
        self.operators.append(node)
        code = getattr(schema.BuiltinOperator, operator)
        self.codes.append(
            _table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)
        )

    def transpose(self, order: Axes) -> None:
        self.add("TRANSPOSE", tuple(self.shape[axis] for axis in order), order)

    def serialised(self) -> bytes:
        graph = _table(
            "SubGraph",
            tensors=self.tensors,
            operators=self.operators,
            inputs=[0],
            outputs=[self.last],
        )
        model = _table(
            "Model",
            version=3,
            operatorCodes=self.codes,
            subgraphs=[graph],
            buffers=self.buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _is_same_padding(case: Case) -> bool:
    axes = zip(
        case.x_shape[2:], case.y_shape[2:], case.stride, case.pad_begin, case.overflow
    )
    return all(
        outputs == -(-length // stride) and begin == (begin + end) // 2
        for length, outputs, stride, begin, end in axes
    )


def _pool(case: Case) -> Chain | None:
    """Pooling is 2-D and channels-last, and its padding is SAME or none."""
    if case.rank != 2 or set(case.dilation) != {1} or case.has_own_divisor:
        return None
    if case.op == "avg" and case.is_integer:  # XNNPACK has only the reduction.
        return None
    same = case.is_clipped and _is_same_padding(case)
    same = same and (case.op == "max" or case.divisor == "valid")
    chain = Chain(case, case.stored(case.x_shape))
    if not case.channels_last:
        chain.transpose((0, 2, 3, 1))
    if case.is_clipped and not same:
        if case.op == "avg" and not case.divides_by_taps:
            return None
        # As Keras models do. For max, zeros are right only since x is not negative.
        pads = [(0, 0), *zip(case.pad_begin, case.overflow), (0, 0)]
        chain.add("PAD", tuple(n + sum(pad) for n, pad in zip(chain.shape, pads)), pads)
    chain.add(
        "MAX_POOL_2D" if case.op == "max" else "AVERAGE_POOL_2D",
        (case.y_shape[0], *case.y_shape[2:], case.y_shape[1]),
        options="Pool2DOptions",
        padding=schema.Padding.SAME if same else schema.Padding.VALID,
        filterHeight=case.kernel[0],
        filterWidth=case.kernel[1],
        strideH=case.stride[0],
        strideW=case.stride[1],
    )
    if not case.channels_last:
        chain.transpose((0, 3, 1, 2))
    return chain


def _reduce(case: Case) -> Chain:
    shape, axis = case.reduction_view()
    chain = Chain(case, shape)
    operator = "REDUCE_MAX" if case.op == "max" else "MEAN"
    chain.add(operator, case.y_shape[:2], [axis], "ReducerOptions", keepDims=False)
    return chain


class Xnnpack:
    def __init__(self, threads: int) -> None:
        self.version = f"in LiteRT {version('ai-edge-litert')}"
        self.threads = threads

    def routes(self, case: Case) -> Routes:
        stated = case.is_plain_pooling and not case.uneven and case.dtype in _TYPES
        if case.pass_name != "forward" or not stated:
            return {}
        routes: Routes = {}
        if case.is_reduction:
            routes["reduction"] = partial(self._load, _reduce(case))
        if chain := _pool(case.lifted()):
            routes["pooling"] = partial(self._load, chain)
        return routes

    def _load(self, chain: Chain, inputs: Inputs) -> Prepared:
        interpreter = Interpreter(
            model_content=chain.serialised(), num_threads=self.threads
        )
        interpreter.allocate_tensors()
        if not any(
            op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details()
        ):
            raise ValueError("LiteRT does not hand this layer to XNNPACK")
        interpreter.set_tensor(0, inputs.x.reshape(chain.tensors[0].shape))

        call = interpreter._interpreter.Invoke  # What invoke() does after its checks.

        def result() -> Array:
            call()
            return interpreter.get_tensor(chain.last)

        return Prepared(call, result)
