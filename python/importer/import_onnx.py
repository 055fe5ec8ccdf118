"""What `pooltune import` runs: COMMAND MODEL OUTPUT [INPUT_SHAPE...].

An empty OUTPUT is standard output. This needs the onnx package, but not pooltune's.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn


def refuse(message: str) -> NoReturn:
    print(f"pooltune: {message}", file=sys.stderr)
    sys.exit(2)


try:
    import onnx_graph
    from google.protobuf.message import DecodeError
    from onnx import ModelProto
    from onnx.checker import ValidationError
    from onnx.shape_inference import InferenceError
    from onnx_config import config_text, find_layers, quoted
except ImportError as error:
    refuse(
        f"reading ONNX needs the onnx package ({error}): run {sys.executable} -m pip install onnx,"
        " or set POOLTUNE_PYTHON to a Python that has it"
    )


def read_input_shapes(
    model: ModelProto, options: Sequence[str]
) -> dict[str, list[int]]:
    values = {value.name: value for value in onnx_graph.inputs(model)}
    shapes = {}
    for option in options:
        stated = f"--input-shape is {quoted(option)}, but"
        name, _, text = option.rpartition("=")
        if not re.fullmatch(r"[1-9][0-9]{0,9}([x,][1-9][0-9]{0,9})*", text):
            refuse(f"{stated} it must be like image=1x3x224x224")
        if not name and len(values) == 1:
            (name,) = values
        if name not in values:
            refuse(
                f"{stated} it must name one of the inputs {', '.join(map(quoted, values))}"
            )
        shapes[name] = [int(length) for length in re.split("[x,]", text)]
        own = onnx_graph.shape_of(values[name])
        if own is not None and len(own) != len(shapes[name]):
            refuse(f"{stated} that input has {len(own)} axes")
    return shapes


def main(command: str, source: str, output: str, *input_shapes: str) -> None:
    try:
        model = onnx_graph.load(source)
        if not model.graph.node:
            refuse(f"{quoted(source)} is not an ONNX model, or has no nodes")
        imported = find_layers(model, read_input_shapes(model, input_shapes), command)
        for remark in (*imported.assumptions, *imported.refusals):
            print(f"pooltune: {remark}", file=sys.stderr)
        if not imported.layers:
            refuse(f"{quoted(source)} has no pooling that pooltune can run")
        text = config_text(imported, Path(source).name).encode()
        if not output:
            sys.stdout.buffer.write(text)
        elif Path(output).exists() and Path(output).samefile(source):
            refuse(f"the config would overwrite {quoted(source)}")
        else:
            Path(output).write_bytes(text)
    except OSError as error:
        refuse(f"{quoted(str(error.filename or output))}: {error.strerror}")
    except (DecodeError, InferenceError, ValidationError) as error:
        refuse(f"{quoted(source)} is not a valid ONNX model: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
