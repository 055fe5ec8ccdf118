"""pooltune.Plan on NumPy arrays. The kernels' own tests are in C++."""

import ctypes
import pickle
import re
import subprocess
import sys
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pooltune
import pytest
from pooltune import Plan
from pooltune.__main__ import COMMAND
from support import LAYOUTS, in_layout

SHAPE = (2, 3, 4, 6)
HALVING = {"op": "max", "shape": SHAPE, "kernel": 2, "stride": 2}
TYPES = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16, np.int8, np.uint8]


def distinct(dtype=np.float32, layout="channels_first"):
    values = np.random.default_rng(0).permutation(np.prod(SHAPE)).reshape(SHAPE) % 128
    return in_layout(values.astype(dtype), layout)


def halved(x):
    return x.reshape(2, 3, 2, 2, 3, 2).max((3, 5))


def row(*values, dtype=np.float32):
    return np.array([[values]], dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
def test_results_have_the_plans_type_and_layout(dtype, layout):
    x = distinct(dtype, layout)
    plan = Plan(**HALVING, dtype=dtype, layout=layout)
    y, saved = plan.forward_training(x)
    assert y.dtype == dtype and y.shape == plan.output_shape == saved.shape
    assert y.strides == in_layout(y, layout).strides
    np.testing.assert_array_equal(y, halved(x))
    np.testing.assert_array_equal(plan.forward(x), y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_method_writes_into_out(layout):
    x = distinct(layout=layout)
    plan = Plan(**HALVING, layout=layout)
    y, saved = plan.forward_training(x)
    indices = plan.indices(saved)
    for method, arguments, expected in [
        (plan.forward, [x], y),
        (plan.backward, [y, saved], plan.backward(y, x=x, y=y)),
        (plan.indices, [saved], indices),
        (plan.saved_from, [indices], saved),
    ]:
        out = np.full_like(expected, 99)
        assert method(*arguments, out=out) is out
        np.testing.assert_array_equal(out, expected)
    out = (np.zeros_like(y), None)
    assert plan.forward_training(x, out=out)[0] is out[0]


@pytest.mark.parametrize(
    "ties, dx",
    [("first", [0, 3, 0, 0]), ("all", [0, 3, 3, 3]), ("split", [0, 1, 1, 1])],
)
def test_tie_rules(ties, dx):
    x = row(1, 2, 2, 2)
    plan = Plan(op="max", shape=x.shape, kernel="global", ties=ties)
    assert plan.backward(row(3), x=x, y=plan.forward(x)).ravel().tolist() == dx


@pytest.mark.parametrize(
    "keys, y",
    [
        ({"kernel": 3, "stride": 2, "padding": 1, "divisor": "valid"}, [1.5, 3]),
        ({"kernel": 2, "stride": 3, "padding": [[0, 1]], "divisor": 0.5}, [6, 8]),
        (
            {"kernel": 2, "stride": 1, "padding": "same_lower", "divisor": 1},
            [1, 3, 5, 7],
        ),
        ({"kernel": 2, "stride": 1, "dilation": 2}, [2, 3]),
        ({"kernel": 3, "stride": 2, "ceil_mode": True, "divisor": "valid"}, [2, 3.5]),
        ({"output_size": 3}, [1.5, 2.5, 3.5]),
        ({"op": "lp", "kernel": np.int64(2), "stride": np.array([2]), "p": 1}, [3, 7]),
    ],
)
def test_keys(keys, y):
    plan = Plan(**{"op": "avg", "shape": (1, 1, 4), **keys})
    assert plan.forward(row(1, 2, 3, 4)).ravel().tolist() == pytest.approx(y)


def test_zero_point_is_what_padding_holds():
    keys = {
        "kernel": 2,
        "stride": 2,
        "padding": 1,
        "divisor": "padded",
        "zero_point": 100,
    }
    plan = Plan(op="avg", shape=(1, 1, 2), dtype="u8", **keys)
    assert plan.forward(row(0, 200, dtype=np.uint8)).ravel().tolist() == [50, 150]


def test_lp_gradient():
    x = row(0, 0, 3, -4)
    plan = Plan(op="lp", shape=x.shape, kernel=2, stride=2)
    y, saved = plan.forward_training(x)
    assert saved is None
    assert plan.backward(row(1, 1), x=x, y=y).ravel().tolist() == pytest.approx(
        [0, 0, 0.6, -0.8]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("index_type", ["i64", "i32"])
@pytest.mark.parametrize("indices", ["plane", "tensor", "tensor_column_major"])
def test_unpooling_inverts_max(indices, index_type, layout):
    keys = {"indices": indices, "index_type": index_type, "layout": layout}
    pool = Plan(**HALVING, **keys)
    y, saved = pool.forward_training(distinct(layout=layout))
    where = pool.indices(saved)
    assert where.dtype == index_type.replace("i", "int")
    unpool = Plan(op="unpool", shape=y.shape, output_size=SHAPE[2:], **keys)
    spread, kept = unpool.forward_training(y, where)
    np.testing.assert_array_equal(spread, pool.backward(y, saved))
    np.testing.assert_array_equal(unpool.backward(spread, kept), y)


def test_a_bad_index_is_an_index_error():
    plan = Plan(op="unpool", shape=(1, 1, 1), output_size=2)
    with pytest.raises(IndexError):
        plan.forward(row(1), row(2, dtype=np.int64))


def test_wide_windows_save_wider_positions():
    x = np.arange(300, dtype=np.float32).reshape(1, 1, 300)
    plan = Plan(op="max", shape=x.shape, kernel="global")
    _, saved = plan.forward_training(x)
    assert saved.dtype == np.uint16 and plan.indices(saved).item() == 299


def test_empty_batch():
    plan = Plan(**HALVING | {"shape": (0, 3, 4, 6)})
    y, saved = plan.forward_training(np.empty((0, 3, 4, 6), np.float32))
    assert y.shape == (0, 3, 2, 3) and plan.backward(y, saved).shape == (0, 3, 4, 6)


def test_a_plan_made_only_for_training():
    plan = Plan(**{**HALVING, "op": "avg"}, passes=["forward_training", "backward"])
    y, saved = plan.forward_training(np.ones(SHAPE, np.float32))
    assert saved is None and (y == 1).all() and (plan.backward(y) == 0.25).all()


def test_a_large_result_asks_for_huge_pages():
    if not Path("/sys/kernel/mm/transparent_hugepage").exists():
        pytest.skip("this kernel has no huge pages")
    torch = pytest.importorskip("torch")  # NumPy asks by itself.
    plan = Plan(op="avg", shape=(1, 1, 9 << 20), kernel="global")
    dx = plan.backward(torch.ones(1, 1, 1))
    middle = dx.data_ptr() + dx.nbytes // 2
    mappings = re.findall(
        r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$",
        Path("/proc/self/smaps").read_text(),
        re.M | re.S,
    )
    (flags,) = (f for a, b, f in mappings if int(a, 16) <= middle < int(b, 16))
    assert "hg" in flags.split()


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def test_any_dlpack_array_is_shared():
    x, y = distinct(), np.zeros((2, 3, 2, 3), np.float32)
    x.flags.writeable = False
    Plan(**HALVING).forward(OnlyDlpack(x), out=OnlyDlpack(y))
    np.testing.assert_array_equal(y, halved(x))


def test_an_array_on_another_device_is_refused():
    capsule = distinct().__dlpack__()
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_int32.from_address(
        tensor + 8
    ).value = 2  # Its device type follows its data.
    with pytest.raises(ValueError, match="x is on cuda, but this plan is for cpu"):
        Plan(**HALVING).forward(capsule)


def misaligned():
    return np.zeros(4 * 144 + 1, np.uint8)[1:].view(np.float32).reshape(SHAPE)


@pytest.mark.parametrize(
    "x, error, words",
    [
        (
            distinct(np.float64),
            TypeError,
            "x holds float64, but this plan needs float32",
        ),
        (distinct(np.int32), TypeError, "int32"),
        (distinct(">f4"), TypeError, "native byte order"),
        (distinct().tolist(), TypeError, "x is a list"),
        (
            distinct()[:1],
            ValueError,
            r"shape \(1, 3, 4, 6\), but this plan needs \(2, 3, 4, 6\)",
        ),
        (distinct().ravel(), ValueError, "shape"),
        (
            distinct().transpose(0, 2, 3, 1).copy(),
            ValueError,
            r"transpose\(0, 3, 1, 2\)",
        ),
        (distinct(layout="channels_last"), ValueError, "strides .*channels_last"),
        (distinct()[..., ::-1], ValueError, "strides"),
        (np.broadcast_to(np.float32(1), SHAPE), ValueError, "strides"),
        (np.zeros(SHAPE, "f4,u1")["f0"], (TypeError, ValueError), "x "),
        (misaligned(), ValueError, "align"),
    ],
)
def test_wrong_arrays(x, error, words):
    with pytest.raises(error, match=words):
        Plan(**HALVING).forward(x)


def test_wrong_calls():
    plan, x = Plan(**HALVING), distinct()
    y, saved = plan.forward_training(x)
    frozen = y.copy()
    frozen.flags.writeable = False
    for call, error, words in [
        (lambda: plan.forward(x, out=frozen), ValueError, "out is read-only"),
        (
            lambda: plan.forward(x, out=x.ravel()[:36].reshape(y.shape)),
            ValueError,
            "overlap",
        ),
        (lambda: plan.forward(x, saved), TypeError, "only op unpool"),
        (lambda: plan.forward(x, stream=1), ValueError, "CPU"),
        (lambda: plan.forward(x, stream="1"), TypeError, "integer"),
        (lambda: plan.forward_training(x, out=y), TypeError, "tuple"),
        (lambda: plan.backward(y), TypeError, "needs saved, or both x and y"),
        (lambda: plan.backward(y, x=x), TypeError, "y is missing"),
        (lambda: plan.backward(y, plan.indices(saved)), TypeError, "saved holds int64"),
        (
            lambda: Plan(**HALVING | {"op": "avg"}).indices(saved),
            ValueError,
            "only op max",
        ),
        (lambda: Plan(**HALVING, passes="backward").forward(x), ValueError, "passes"),
    ]:
        with pytest.raises(error, match=words):
            call()


@pytest.mark.parametrize(
    "keys, error, words",
    [
        (
            {"op": "Max"},
            ValueError,
            "op is 'Max', but it must be one of max, avg, lp, unpool",
        ),
        ({"stride": None}, ValueError, "stride is missing"),
        ({"kernel": 9}, ValueError, "no window fits"),
        ({"kernel": 2.5}, TypeError, "kernel"),
        ({"kernel": 2**64}, TypeError, "kernel"),
        ({"padding": [0, 0, 1, 1]}, ValueError, "padding"),
        ({"padding": [[0, 1, 1], 0]}, ValueError, "padding"),
        ({"padding": "explicit"}, ValueError, "same, same_lower"),
        ({"divisor": "number"}, ValueError, "valid, padded, full"),
        ({"dtype": np.int32}, ValueError, "dtype is 'int32'"),
        ({"device": "tpu"}, ValueError, "device"),
        ({"threads": -1}, ValueError, "threads"),
        ({"kernels": "absent.so"}, pooltune.Error, "absent.so"),
        ({"require_tuned": True}, pooltune.Error, "no tuned kernel"),
    ],
)
def test_wrong_keys(keys, error, words):
    with pytest.raises(error, match=words):
        Plan(**HALVING | keys)


def test_built_kernels_run_and_survive_pickling(tmp_path):
    config = tmp_path / "model.yaml"
    config.write_text(
        "workloads: [{name: a, op: max, shape: [2, 3, 4, 6], kernel: 2, stride: 2}]"
    )
    subprocess.run([COMMAND, "build", config, "-o", tmp_path / "out"], check=True)
    plan = pickle.loads(
        pickle.dumps(Plan(**HALVING, kernels=tmp_path / "out/kernels.so"))
    )
    assert plan.is_tuned("forward") and not plan.is_tuned("backward")
    assert "tuned kernel 'a'" in plan.explain()
    np.testing.assert_array_equal(plan.forward(distinct()), halved(distinct()))


def test_a_call_releases_the_gil():
    x = np.zeros((1, 8, 256, 256), np.float32)
    plan = Plan(op="max", shape=x.shape, kernel=3, stride=1, threads=1)
    y, go, ran = plan.forward(x), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the other thread runs only if this one lets it.
    try:
        other.start()
        go.set()
        for _ in range(20000):
            if not ran:
                plan.forward(x, out=y)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()
