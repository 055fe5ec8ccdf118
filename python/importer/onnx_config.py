"""The config for a model: one workload for each distinct pooling layer."""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx_graph
from onnx import ModelProto
from onnx_attributes import Keys, Unsupported, dtype_key, layer_keys
from onnx_graph import InputShapes, Site

_NAME_BYTES = 180  # Leaves room for a suffix that tells two apart.


@dataclass
class Imported:
    layers: list[tuple[Keys, list[str]]] = field(
        default_factory=list
    )  # With their nodes.
    refusals: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


def quoted(text: str) -> str:
    """As YAML, on one line."""

    def escape(letter: str) -> str:
        if letter in '"\\':
            return "\\" + letter
        return letter if letter.isprintable() else f"\\U{ord(letter):08x}"

    return f'"{"".join(map(escape, text))}"'


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    return str(value).lower()


def _workload(name: str, keys: Keys) -> str:
    pairs = "".join(f", {key}: {_yaml(value)}" for key, value in keys.items())
    return f"  - {{name: {quoted(name)}{pairs}}}\n"


def _example_shapes(
    model: ModelProto, given: InputShapes, imported: Imported
) -> list[InputShapes]:
    """Two sets of input shapes, which differ wherever a length other than the batch is open."""
    small, large = dict(given), dict(given)
    for value in onnx_graph.inputs(model):
        shape = onnx_graph.shape_of(value)
        if value.name in given or not shape or None not in shape:
            continue
        lengths = (32, 64) if len(shape) > 4 else (256, 384)
        for shapes, length in zip((small, large), lengths):
            fillers = [1] + [length] * (len(shape) - 1)
            shapes[value.name] = [f if n is None else n for n, f in zip(shape, fillers)]
        sizes = dict.fromkeys(
            "x".join(map(str, each[value.name])) for each in (small, large)
        )
        imported.assumptions.append(
            f"The input {quoted(value.name)} is taken as {' and '.join(sizes)}."
            " --input-shape sets it."
        )
    return [small] if small == large else [small, large]


def _keys(examples: list[Site]) -> Keys:
    first = examples[0]
    layers = [layer_keys(site.node, site.output_shape) for site in examples]
    shapes = [
        site.shape for site in examples if site.shape and None not in site.shape[1:]
    ]
    if len(shapes) < len(examples):
        raise Unsupported("the shape of its input cannot be inferred")
    varying = [
        axis
        for axis, lengths in enumerate(zip(*shapes))
        if axis and len(set(lengths)) > 1
    ]
    if 1 in varying or layers[0] != layers[-1] or len(shapes[0]) != len(shapes[-1]):
        raise Unsupported(
            "its channels or output_shape vary, so it needs --input-shape"
        )
    shape = ["any" if axis in varying else n for axis, n in enumerate(shapes[0])]
    keys = {"op": layers[0]["op"], "shape": [shape[0] or 1, *shape[1:]]} | layers[0]
    if varying:
        keys["examples"] = [[each[axis] for axis in varying] for each in shapes]
    if (dtype := dtype_key(first.element_type)) != "f32":
        keys["dtype"] = dtype
    return keys


def _check(command: str, keys: Keys) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "layer.yaml")
        path.write_text("workloads:\n" + _workload("layer", keys))
        run = subprocess.run([command, "check", path], capture_output=True, text=True)
    if run.returncode != 0:
        raise Unsupported(
            run.stderr.strip().rpartition(".yaml:2: ")[2].removeprefix("layer: ")
        )


def find_layers(model: ModelProto, given: InputShapes, command: str) -> Imported:
    """`command` is pooltune, which judges each layer."""
    imported = Imported()
    runs = [
        onnx_graph.sites(model, each)
        for each in _example_shapes(model, given, imported)
    ]
    nodes_of: dict[str, list[str]] = {}
    for found in zip(*runs):
        if not (examples := [site for site in found if site]):
            continue
        node = examples[0].node
        name = node.name or node.output[0] or node.op_type
        name = name.decode(errors="replace") if isinstance(name, bytes) else name
        try:
            keys = _keys(examples)
            if repr(keys) not in nodes_of:
                _check(command, keys)
                imported.layers.append((keys, nodes_of.setdefault(repr(keys), [])))
            nodes_of[repr(keys)].append(name)
        except Unsupported as reason:
            words = " ".join(f"{node.op_type} {quoted(name)}: {reason}".splitlines())
            imported.refusals.append(f"Left out {words}")
    return imported


def config_text(imported: Imported, source: str) -> str:
    remarks = [
        f"The pooling layers of {quoted(source)}.",
        *imported.assumptions,
        *imported.refusals,
    ]
    text = "".join(f"# {remark}\n" for remark in remarks) + "workloads:\n"
    taken: set[str] = set()
    for number, (keys, nodes) in enumerate(imported.layers, 1):
        name = (
            nodes[0].replace("\0", " ").encode()[:_NAME_BYTES].decode(errors="ignore")
        )
        while name in taken:
            name += f"-{number}"
        taken.add(name)
        if len(nodes) > 1:
            text += f"  # Also {', '.join(map(quoted, nodes[1:]))}\n"
        text += _workload(name, keys)
    return text
