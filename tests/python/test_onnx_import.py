"""`pooltune import` and `pooltune tune` on ONNX models."""

import os
import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import parser
from onnx_support import layer_keys, onnx_runtime, run_node
from pooltune import Plan
from pooltune.__main__ import COMMAND
from support import ROOT


def pooltune(*arguments, python=sys.executable):
    environment = os.environ | {"POOLTUNE_PYTHON": python}
    return subprocess.run(
        [COMMAND, *arguments], env=environment, capture_output=True, text=True
    )


def parse(text, opset=22):
    imports = f'"": {opset}, "local": 1, "other": 1'
    return parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


@pytest.fixture
def saved(tmp_path):
    def save(model):
        onnx.save(
            parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx"
        )
        return tmp_path / "model.onnx"

    return save


def workloads(run):
    assert run.returncode == 0, run.stderr
    return [line[5:-1] for line in run.stdout.splitlines() if line.startswith("  - ")]


STEM = """stem (float[N, 3, H, W] image) => (float[] y) {
    [pool] y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (image)
}"""


def test_ceil_mode_does_not_change_a_valid_size():
    node = parser.parse_node(
        'y = MaxPool <kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1> (x)'
    )
    x = np.arange(1, 6, dtype=np.float32).reshape(1, 1, 5)
    assert run_node(node, [x])[0].ravel().tolist() == [2, 4]


def test_every_kind_of_node(saved, tmp_path):
    model = saved("""all (float[N, 4, 8, 8] x, bool c) => (float[] z) <int64[2] axes = {-1, -2}> {
        [a] p, i = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        [b] q = AveragePool <kernel_shape = [3, 2], pads = [1, 0, 1, 1], count_include_pad = 1> (p)
        [again] r = AveragePool <kernel_shape = [3, 2], pads = [1, 0, 1, 1], count_include_pad = 1> (q)
        s = Shape (x)
        [c] u = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (r, i, s)
        h = Cast <to = 10> (u)
        [d] l = LpPool <kernel_shape = [3, 3], p = 1, auto_pad = "SAME_LOWER"> (h)
        [e] m = ReduceMean (u, axes)
        other = ReduceMean (u)
        z = If (c) <
            then_branch = yes () => (float[] g) { [f] g = GlobalMaxPool (p) },
            else_branch = no () => (float[] k) { k = local.head (p) }>
    }
    <domain: "local", opset_import: ["": 22]> head (a) => (b) { [g] b = GlobalLpPool (a) }""")
    run = pooltune("import", model)
    assert [line.split(", ", 1)[1] for line in workloads(run)] == [
        "op: max, shape: [1, 4, 8, 8], kernel: 2, stride: 2, indices: tensor, passes: [forward_training]",
        "op: avg, shape: [1, 4, 4, 4], kernel: [3, 2], stride: 1, padding: [1, [0, 1]], divisor: padded",
        "op: unpool, shape: [1, 4, 4, 4], output_size: [8, 8], indices: tensor",
        "op: lp, shape: [1, 4, 8, 8], kernel: 3, stride: 1, padding: same_lower, p: 1, dtype: f16",
        "op: avg, shape: [1, 4, 8, 8], kernel: global",
        "op: max, shape: [1, 4, 4, 4], kernel: global",
        "op: lp, shape: [1, 4, 4, 4], kernel: global, p: 2",
    ]
    assert '# Also "again"' in run.stdout and "Left out" not in run.stderr
    assert pooltune("import", model, "-o", tmp_path / "model.yaml").returncode == 0
    assert pooltune("check", tmp_path / "model.yaml").returncode == 0


def test_open_lengths_are_any_unless_given(saved):
    (line,) = workloads(pooltune("import", saved(STEM)))
    assert (
        "shape: [1, 3, any, any]" in line
        and "examples: [[256, 256], [384, 384]]" in line
    )
    for option in ("image=8x3x20x30", "8,3,20,30"):
        (line,) = workloads(pooltune("import", saved(STEM), "--input-shape", option))
        assert "shape: [8, 3, 20, 30]" in line and "examples" not in line


def test_a_given_shape_replaces_the_models_own(saved):
    fixed = parse(
        "m (float[1, 3, 8, 8] x) => (float[] y) { r = Relu (x) y = GlobalMaxPool (r) }"
    )
    run = pooltune(
        "import",
        saved(onnx.shape_inference.infer_shapes(fixed)),
        "--input-shape",
        "2x3x9x9",
    )
    assert "shape: [2, 3, 9, 9]" in workloads(run)[0]


def test_weights_may_be_absent(tmp_path):
    model = parse(
        "m (float[1, 3, 9, 9] x) => (float[] y) { c = Conv (x, w) y = GlobalMaxPool (c) }"
    )
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(np.ones((32, 3, 3, 3), "f"), "w")
    )
    onnx.save(
        model, tmp_path / "model.onnx", save_as_external_data=True, location="weights"
    )
    (tmp_path / "weights").unlink()
    assert (
        "shape: [1, 32, 7, 7]"
        in workloads(pooltune("import", tmp_path / "model.onnx"))[0]
    )


def test_it_names_what_it_leaves_out(saved):
    model = saved("""m (float[1, 2, 4, 4] x, float[1, 5] rois, float[1, 1, 2, 2, 2, 2] v) => (float[] y) {
        [fine] y = GlobalAveragePool (x)
        [roi] a = MaxRoiPool <pooled_shape = [2, 2]> (x, rois)
        [wide] b = MaxPool <kernel_shape = [5, 5]> (x)
        [deep] c = GlobalMaxPool (v)
        d = other.Mystery (x)
        [blind] e = GlobalMaxPool (d)
    }""")
    run = pooltune("import", model)
    assert len(workloads(run)) == 1
    for words in (
        'MaxRoiPool "roi": pooltune has no such operator',
        'MaxPool "wide": no window fits',
        'GlobalMaxPool "deep": shape is',
        'GlobalMaxPool "blind": the shape of its input cannot be inferred',
    ):
        assert words in run.stderr and words in run.stdout


def test_names_stay_text(saved, tmp_path):
    model = parse(
        "m (float[1, 2, 4] x) => (float[] y) { p = GlobalMaxPool (x) y = GlobalMaxPool (p) }"
    )
    for node in model.graph.node:
        node.name = 'a"}\n- {b: \\ \u2028é\x1b' + "x" * 300
    assert (
        pooltune("import", saved(model), "-o", tmp_path / "model.yaml").returncode == 0
    )
    assert len((tmp_path / "model.yaml").read_text().splitlines()) == 4
    assert pooltune("check", tmp_path / "model.yaml").returncode == 0


def test_mistakes(saved, tmp_path):
    (tmp_path / "text.onnx").write_text("workloads: []")
    model = saved(STEM)
    for run, words in [
        (pooltune("import", tmp_path / "absent.onnx"), "No such file"),
        (pooltune("import", tmp_path / "text.onnx"), "ONNX model"),
        (pooltune("import", model, "--input-shape", "x=1x3x8x8"), 'inputs "image"'),
        (pooltune("import", model, "--input-shape", "1x3x8"), "has 4 axes"),
        (pooltune("import", model, "--input-shape", "big"), "like image="),
        (pooltune("import", model, "-o", model), "overwrite"),
        (pooltune("import", model, python="absent-python"), "POOLTUNE_PYTHON"),
        (
            pooltune("tune", "a.yaml", "-o", tmp_path, "--input-shape", "1"),
            "only for an .onnx",
        ),
        (
            pooltune("import", saved("m (float x) => (float y) { y = Relu (x) }")),
            "no pooling",
        ),
    ]:
        assert (
            run.returncode == 2
            and words in run.stderr
            and "Traceback" not in run.stderr
        )


def test_other_commands_say_to_import_first(saved):
    run = pooltune("check", saved(STEM))
    assert run.returncode == 2 and "`pooltune import` writes its config" in run.stderr


def test_tuned_kernels_equal_onnx_runtime(saved, tmp_path):
    model = parse("""sppf (float[1, 8, 20, 20] x) => (float[] a, float[] b, float[] c, float[] d) {
        a = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (x)
        b = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (a)
        c = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (b)
        d = GlobalAveragePool (c)
    }""")
    run = pooltune("tune", saved(model), "-o", tmp_path / "tuned", "--budget", "100ms")
    assert run.returncode == 0, run.stderr
    x = np.random.default_rng(0).standard_normal((1, 8, 20, 20), np.float32)
    for node, expected in zip(
        model.graph.node, onnx_runtime(model, {"x": x}), strict=True
    ):
        kernels = {"kernels": tmp_path / "tuned/kernels.so", "require_tuned": True}
        y = Plan(shape=x.shape, **layer_keys(node), **kernels).forward(x)
        np.testing.assert_allclose(y, expected, rtol=1e-5)
        x = expected


@pytest.mark.skipif(
    os.environ.get("POOLTUNE_SLOW_TESTS", "0") == "0",
    reason="set POOLTUNE_SLOW_TESTS=1",
)
@pytest.mark.parametrize(
    "name, nodes", [("resnet18", 2), ("googlenet", 14), ("sppf", 3)]
)
def test_exported_models(name, nodes, tmp_path):
    torch = pytest.importorskip("torch")
    network = runpy.run_path(ROOT / "bench/python/models.py")[name]().eval()
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    path, tuned = tmp_path / "model.onnx", tmp_path / "tuned"
    torch.onnx.export(
        network, torch.tensor(image), path, input_names=["x"], dynamo=False
    )
    run = pooltune("tune", path, "-o", tuned, "--budget", "100ms")
    assert run.returncode == 0, run.stderr

    model = onnx.load(path)
    pools = [node for node in model.graph.node if node.op_type.endswith("Pool")]
    assert len(pools) == nodes
    names = sorted({name for node in pools for name in (*node.input, *node.output)})
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = dict(zip(names, onnx_runtime(model, {"x": image})))
    for node in pools:
        x, keys = values[node.input[0]], layer_keys(node)
        plan = Plan(
            shape=x.shape, **keys, kernels=tuned / "kernels.so", require_tuned=True
        )
        exact = node.op_type == "MaxPool"
        np.testing.assert_allclose(
            plan.forward(x), values[node.output[0]], rtol=0 if exact else 1e-5
        )
