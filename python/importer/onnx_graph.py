"""A model's pooling nodes, with the shapes that they get from given input shapes."""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    inliner,
    numpy_helper,
    shape_inference,
)
from onnx_attributes import is_pooling

Shape = list[int | None]
InputShapes = Mapping[str, Sequence[int]]

_LARGEST_CONSTANT = (
    64  # Elements. Anything larger is a weight, whose values shape nothing.
)


@dataclass(frozen=True)
class Site:
    node: NodeProto
    element_type: int
    shape: Shape | None  # Of its first input.
    output_shape: list[int] | None  # If it is all known.


def _subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for subgraph in _subgraphs(node):
            yield from _graphs(subgraph)


def load(path: str) -> ModelProto:
    """Without its weights, which may be in files that are absent."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    for graph in _graphs(model.graph):
        for tensor in graph.initializer:
            if math.prod(tensor.dims) > _LARGEST_CONSTANT:
                tensor.ClearField("raw_data")
    return inliner.inline_local_functions(model) if model.functions else model


def inputs(model: ModelProto) -> list[Any]:
    """Old models list their weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def shape_of(value: Any) -> Shape | None:
    if not value.type.tensor_type.HasField("shape"):
        return None
    known = [dim.HasField("dim_value") and dim.dim_value >= 0 for dim in _dims(value)]
    return [dim.dim_value if ok else None for dim, ok in zip(_dims(value), known)]


def _dims(value: Any) -> Any:
    return value.type.tensor_type.shape.dim


def _whole(shape: Shape | None) -> list[int] | None:
    return None if not shape or None in shape else [length or 0 for length in shape]


def _set_shape(value: Any, shape: Sequence[int]) -> None:
    del _dims(value)[:]
    for length in shape:
        _dims(value).add().dim_value = length


def _with_input_shapes(original: ModelProto, shapes: InputShapes) -> ModelProto:
    model = ModelProto()
    model.CopyFrom(original)
    symbols, resized = {}, False
    for value in model.graph.input:
        if value.name not in shapes:
            continue
        for dim, length in zip(_dims(value), shapes[value.name]):
            symbols[dim.dim_param] = length
            resized |= dim.dim_value > 0 and dim.dim_value != length
        _set_shape(value, shapes[value.name])
    # The shapes that a model states carry inference past operators that it does not know.
    for graph in _graphs(model.graph):
        own_inputs = () if graph is model.graph else graph.input
        for value in (*own_inputs, *graph.value_info, *graph.output):
            for dim in _dims(value) if value.type.HasField("tensor_type") else ():
                if dim.dim_param and dim.dim_param in symbols:
                    dim.dim_value = symbols[dim.dim_param]
                elif resized or dim.dim_value < 0:
                    dim.Clear()
    return model


def _constants(graph: GraphProto) -> Iterator[tuple[str, list[int]]]:
    tensors = [(tensor.name, tensor) for tensor in graph.initializer]
    for node in graph.node:
        for attribute in node.attribute if node.op_type == "Constant" else ():
            if attribute.name == "value_ints":
                yield node.output[0], list(attribute.ints)
            elif attribute.name == "value":
                tensors.append((node.output[0], attribute.t))
    for name, tensor in tensors:
        small = math.prod(tensor.dims) <= _LARGEST_CONSTANT and not tensor.external_data
        if small and tensor.data_type == onnx.TensorProto.INT64:
            yield name, numpy_helper.to_array(tensor).ravel().tolist()


def _sites(
    graph: GraphProto, values: ChainMap[str, Any], constants: ChainMap[str, list[int]]
) -> Iterator[Site | None]:
    weights = [
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in graph.initializer
    ]
    stated = (*weights, *graph.output, *graph.value_info, *graph.input)
    values = values.new_child({value.name: value for value in stated})
    constants = constants.new_child(dict(_constants(graph)))
    for node in graph.node:
        for subgraph in _subgraphs(node):
            yield from _sites(subgraph, values, constants)
        x, second, third = (*node.input, "", "", "")[:3]
        value = values.get(x, onnx.ValueInfoProto())
        shape = shape_of(value)
        if node.op_type == "Shape" and not node.attribute and (whole := _whole(shape)):
            constants[node.output[0]] = whole
        if not node.output or not is_pooling(
            node, len(shape or ()), constants.get(second)
        ):
            yield None
            continue
        y = values.get(node.output[0], onnx.ValueInfoProto())
        if node.op_type == "MaxUnpool" and third in constants:
            _set_shape(
                y, constants[third]
            )  # ONNX's inference stops at an output_shape.
        yield Site(node, value.type.tensor_type.elem_type, shape, _whole(shape_of(y)))


def sites(model: ModelProto, shapes: InputShapes) -> list[Site | None]:
    """One for each node, those of subgraphs too, and None if it does not pool."""
    model, known = _with_input_shapes(model, shapes), 0
    while True:
        model = shape_inference.infer_shapes(model, data_prop=True)
        found = list(_sites(model.graph, ChainMap(), ChainMap()))
        unpooled = sum(
            bool(s and s.node.op_type == "MaxUnpool" and s.output_shape) for s in found
        )
        if unpooled <= known:
            return found
        known = unpooled
