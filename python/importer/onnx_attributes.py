"""One ONNX node's attributes as a config's keys. pooltune itself validates them."""

from collections.abc import Sequence
from typing import Any

from onnx import NodeProto, TensorProto, helper

Keys = dict[str, Any]

_SLIDING = {
    "MaxPool": "max",
    "AveragePool": "avg",
    "LpPool": "lp",
    "MaxUnpool": "unpool",
}
_GLOBAL = {"GlobalMaxPool": "max", "GlobalAveragePool": "avg", "GlobalLpPool": "lp"}
_REDUCTIONS = {"ReduceMax": "max", "ReduceMean": "avg"}
_SAME = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower"}
_DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.DOUBLE: "f64",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
}


class Unsupported(Exception):
    """Says why a pooling node has no workload."""


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _is_standard(node: NodeProto) -> bool:
    return node.domain in ("", "ai.onnx")


def is_pooling(node: NodeProto, rank: int, axes_input: Sequence[int] | None) -> bool:
    """Exporters write global pooling as a reduction too. In 3-D that is rarely what one is."""
    if node.op_type not in _REDUCTIONS:
        return "pool" in node.op_type.lower()
    axes = _attributes(node).get("axes", axes_input) or ()
    spatial = rank in (4, 5) and {axis % rank for axis in axes} == set(range(2, rank))
    return spatial and _is_standard(node)


def dtype_key(element_type: int) -> str:
    if element_type not in _DTYPES:
        raise Unsupported(f"it holds {TensorProto.DataType.Name(element_type)}")
    return _DTYPES[element_type]


def _compact(values: Sequence[Any]) -> Any:
    """One number for all axes, if they agree."""
    alike = len(values) > 0 and all(value == values[0] for value in values)
    return values[0] if alike and isinstance(values[0], int) else list(values)


def _window_keys(attributes: dict[str, Any]) -> Keys:
    if not (kernel := attributes.get("kernel_shape")):
        raise Unsupported("it has no kernel_shape")
    keys = {
        "kernel": _compact(kernel),
        "stride": _compact(attributes.get("strides") or [1]),
    }
    if (dilation := _compact(attributes.get("dilations") or [1])) != 1:
        keys["dilation"] = dilation

    # Under any auto_pad, the specification's lengths are the same with ceil_mode as without.
    auto_pad = attributes.get("auto_pad") or b"NOTSET"
    if auto_pad in _SAME:
        keys["padding"] = _SAME[auto_pad]
    elif auto_pad == b"NOTSET":
        pads = attributes.get("pads", [])
        if pads and len(pads) != 2 * len(kernel):
            raise Unsupported(f"pads is {pads}, but it needs two values for each axis")
        if any(pads):
            pairs = zip(pads[: len(kernel)], pads[len(kernel) :])
            keys["padding"] = _compact([a if a == b else [a, b] for a, b in pairs])
        if attributes.get("ceil_mode"):
            keys["ceil_mode"] = True
    elif auto_pad != b"VALID":
        raise Unsupported(f"auto_pad is {auto_pad.decode(errors='replace')}")
    return keys


def layer_keys(node: NodeProto, output_shape: Sequence[int] | None = None) -> Keys:
    """All but shape and dtype. `output_shape` is the value of MaxUnpool's third input."""
    op = (_SLIDING | _GLOBAL | _REDUCTIONS).get(node.op_type)
    if op is None or not _is_standard(node):
        raise Unsupported("pooltune has no such operator")
    attributes = _attributes(node)
    keys: Keys = {"op": op}
    if op == "unpool" and len(node.input) > 2 and node.input[2]:
        if output_shape is None:
            raise Unsupported("its output_shape is known only when the model runs")
        keys["output_size"] = list(output_shape[2:])
    else:
        keys |= (
            _window_keys(attributes)
            if node.op_type in _SLIDING
            else {"kernel": "global"}
        )

    if node.op_type == "AveragePool" and ("padding" in keys or "ceil_mode" in keys):
        keys["divisor"] = "padded" if attributes.get("count_include_pad") else "valid"
    if op == "lp":
        keys["p"] = attributes.get("p", 2)
    if op == "unpool":
        keys["indices"] = "tensor"
    if len(node.output) > 1 and node.output[1]:
        keys["indices"] = (
            "tensor_column_major" if attributes.get("storage_order") else "tensor"
        )
        keys["passes"] = ["forward_training"]
    return keys
