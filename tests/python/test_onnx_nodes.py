"""ONNX's own node tests, from the installed package. docs/onnx.md explains the exceptions."""

import importlib

import numpy as np
import pytest
from onnx.backend.test.case import node as node_cases
from onnx_support import layer_keys, onnx_runtime, run_node
from pooltune import Plan
from support import LAYOUTS

OPERATORS = (
    "AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool MaxUnpool"
)

# Importing a module makes its cases, some from NumPy's global generator. collect_testcases()
# would make those of every operator, which is slow.
np.random.seed(0)
for operator in OPERATORS.split():
    importlib.import_module(f"{node_cases.__name__}.{operator.lower()}")
CASES = {
    case.name: case
    for case in node_cases._NodeTestCases
    if case.model.graph.node[0].op_type in OPERATORS.split()
    and "_expanded" not in case.name
}

# These have more spatial axes than pooltune does.
BEYOND_3D = {"test_maxunpool_export_4d"}
# The expectation of these counts ceil_mode's overhang as padding.
AT_FAULT = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
}


def test_each_operator_has_cases():
    found = {case.model.graph.node[0].op_type for case in CASES.values()}
    assert found == set(OPERATORS.split())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", sorted(CASES.keys() - BEYOND_3D - AT_FAULT))
def test_node(name, layout):
    case = CASES[name]
    for inputs, outputs in case.data_sets:
        results = run_node(case.model.graph.node[0], inputs, layout)
        for result, expected in zip(results, outputs, strict=True):
            assert result.shape == expected.shape
            np.testing.assert_allclose(result, expected, case.rtol, case.atol)


@pytest.mark.parametrize("name", sorted(AT_FAULT))
def test_only_the_overhang_explains_a_faulty_expectation(name):
    case = CASES[name]
    node, (((x,), (expected,)),) = case.model.graph.node[0], case.data_sets
    counting = Plan(shape=x.shape, **layer_keys(node) | {"divisor": "full"})
    np.testing.assert_allclose(counting.forward(x), expected, case.rtol, case.atol)
    (evaluated,) = onnx_runtime(case.model, {"x": x})
    np.testing.assert_allclose(run_node(node, [x])[0], evaluated, case.rtol, case.atol)


@pytest.mark.parametrize("name", sorted(BEYOND_3D))
def test_more_axes_are_refused(name):
    with pytest.raises(ValueError, match="1 to 3 spatial"):
        run_node(CASES[name].model.graph.node[0], CASES[name].data_sets[0][0])
