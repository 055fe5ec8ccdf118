"""Runs one ONNX node through the importer's attribute mapping."""

import os

import pooltune
from support import in_layout

from onnx_attributes import layer_keys  # isort: skip. `support` puts it on the path.


def onnx_runtime(model, feeds):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import InferenceSession

    session = InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return session.run(None, feeds)


def run_node(node, inputs, layout="channels_first"):
    x, *more = inputs
    keys = layer_keys(node, more[1].tolist() if len(more) > 1 else None)
    plan = pooltune.Plan(shape=x.shape, dtype=x.dtype, layout=layout, **keys)
    x = in_layout(x, layout)
    if "passes" in keys:
        y, saved = plan.forward_training(x)
        return [y, plan.indices(saved)]
    return [plan.forward(x, in_layout(more[0], layout) if more else None)]
