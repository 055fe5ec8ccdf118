"""pooltune.torch.optimize, with its timings replaced by given ones."""

import copy
import inspect
import io
import shutil

import numpy as np
import pytest

torch = pytest.importorskip("torch")
import torch.nn.functional as F  # noqa: E402
from pooltune.torch import _plans, _trace, load_kernels, optimize  # noqa: E402
from pooltune.torch._redirect import Redirection  # noqa: E402
from torch import nn  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402


class Branch(nn.Module):
    def forward(self, x):
        return F.max_pool2d(x, 2).relu() + F.lp_pool2d(x, 2, 2)


def make_model():
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 8, 1),
        nn.BatchNorm2d(8),
        nn.Dropout(),
        nn.MaxPool2d(np.int64(2)),
        nn.ReLU(),
    ]
    return nn.Sequential(
        *layers, nn.Upsample(scale_factor=2), Branch(), nn.AdaptiveAvgPool2d(1)
    )


X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def run(cache, monkeypatch):
    """Max wins by a millisecond, and the average loses."""
    monkeypatch.setattr(
        _trace, "seconds", lambda call: [2e-3, 1e-3 if "max" in call.name else 3e-3]
    )
    monkeypatch.setattr(_trace, "bystander_seconds", lambda: 1e-6)
    monkeypatch.setattr(_plans, "_kernels", {})
    return lambda model: optimize(model, X, budget="100ms", cache_dir=cache)


def plans_run_by(model):
    with _plans.watching() as plans:
        model(X)
    return [keys["op"] for keys in plans]


def test_it_swaps_what_is_faster_and_says_why_not_the_rest(run, capsys):
    model = run(make_model().eval())
    assert [
        line.split(":")[0].split() for line in capsys.readouterr().out.splitlines()
    ] == [
        ["swapped", "max_pool2d", "in", "3"],
        ["swapped", "max_pool2d", "in", "6"],
        ["left", "lp_pool2d", "in", "6"],
        ["left", "adaptive_avg_pool2d", "in", "7"],
    ]
    assert plans_run_by(model) == ["max"]
    layer = _plans.Layer("max", False, (), (2, 2), (2, 2))
    assert _plans.step_for(layer, (2, 8, 8, 8), X).plan.is_tuned("forward")
    assert_close(model(X), make_model().eval()(X))


def test_it_leaves_a_function_whose_module_would_lose_the_gain(
    run, monkeypatch, capsys
):
    model = run(make_model().eval())
    monkeypatch.setattr(_trace, "bystander_seconds", lambda: 1e-3)
    run(model)
    assert "other operations would lose" in capsys.readouterr().out
    assert "forward" in vars(model[3]) and "forward" not in vars(model[6])


def test_it_leaves_a_function_whose_module_has_attention(run, capsys):
    model = Branch()
    model.encoder = nn.TransformerEncoderLayer(8, 2)
    assert "forward" not in vars(run(model.eval()))
    assert "attention" in capsys.readouterr().out


def test_the_same_layers_are_not_tuned_again(run, cache):
    run(make_model().eval())
    logs = {path: path.read_bytes() for path in cache.glob("*/trials.jsonl")}
    run(make_model().eval())
    assert logs and logs == {
        path: path.read_bytes() for path in cache.glob("*/trials.jsonl")
    }


def test_training_is_unchanged(run):
    results = []
    for prepare in (run, lambda model: model):
        model = prepare(make_model())
        model(X).square().sum().backward()
        results.append((model.state_dict(), model[0].weight.grad))
    assert_close(*results)


def test_copies_are_independent_and_still_swapped(run):
    model, file = run(make_model().eval()), io.BytesIO()
    torch.save(model, file)
    for other in (
        copy.deepcopy(model),
        torch.load(io.BytesIO(file.getvalue()), weights_only=False),
    ):
        assert plans_run_by(other) == ["max"]
        assert_close(other(X), model(X))
        other[3].return_indices = True
        assert len(other[3](X[:1])) == 2 and len(model[3](X[:1])) == 1


def test_it_still_compiles_whole(run):
    model = run(make_model().eval())
    assert_close(torch.compile(model, backend="eager", fullgraph=True)(X), model(X))


def test_a_part_of_a_swapped_module_compiles_whole():
    part = torch.compile(nn.MaxPool2d(2), backend="eager", fullgraph=True)
    with Redirection(["max_pool2d"]):
        y = part(X)
    assert_close(y, F.max_pool2d(X, 2))


def test_it_still_exports(run):
    model = run(Branch().eval())
    assert "forward" in vars(model)
    assert_close(torch.export.export(model, (X,)).module()(X), model(X))


def test_a_pickle_works_without_its_kernels(run):
    model, file = run(make_model().eval()), io.BytesIO()
    torch.save(model, file)
    elsewhere = file.getvalue().replace(b"kernels.so", b"missing.so")
    with pytest.warns(UserWarning, match="untuned"):
        other = torch.load(io.BytesIO(elsewhere), weights_only=False)
    assert_close(other(X), model(X))


def test_it_says_what_it_cannot_take(capsys):
    optimize(nn.MaxPool2d(2), X.to("meta"))
    assert "left     max_pool2d in the model" in (out := capsys.readouterr().out)
    assert "torch.float32 Tensor of shape (2, 3, 8, 8) on meta" in out


def test_a_swapped_forward_keeps_its_signature(run):
    swapped = run(make_model().eval())[6]
    assert "forward" in vars(swapped)
    assert inspect.signature(swapped.forward) == inspect.signature(Branch().forward)


def test_it_times_both_ways():
    found = _trace.trace(make_model(), (X,))
    assert found.calls[0].keys["passes"] == ["forward", "forward_training", "backward"]
    with _plans.watching() as plans:
        assert len(_trace.seconds(found.calls[0])) == 2
        _trace.bystander_seconds()
    assert [keys["op"] for keys in plans] == ["max"]


class Checkpointed(nn.Module):
    saves_memory = False

    def forward(self, x):
        if self.saves_memory:
            return checkpoint(F.max_pool2d, x, 2, use_reentrant=False)
        return F.max_pool2d(x, 2)


def test_a_checkpoint_saves_the_same_tensors_both_times(run, capsys):
    model, x = run(Checkpointed().eval()), X.clone().requires_grad_()
    expected = torch.autograd.grad(F.max_pool2d(x, 2).sum(), x)
    with _plans.watching() as plans:
        y = checkpoint(model, x, use_reentrant=False)
    assert plans
    assert_close(torch.autograd.grad(y.sum(), x), expected)
    model.saves_memory = True
    assert_close(torch.autograd.grad(model(x).sum(), x), expected)
    assert "forward" not in vars(run(model.train()))
    assert "under a checkpoint" in capsys.readouterr().out


def test_tracing_changes_no_buffer_but_those_that_the_model_replaces():
    class Stateful(nn.Module):
        def __init__(self):
            super().__init__()
            self.expanded = nn.Buffer(torch.ones(3).expand(3, 3))
            self.observed = nn.Buffer(torch.ones(0))
            self.cached = nn.Buffer(torch.ones(0))

        def forward(self, x):
            self.observed.resize_(3)
            self.cached = x

    model = Stateful()
    _trace.trace(model, (X,))
    assert model.expanded.stride() == (0, 1) and model.observed.numel() == 0
    assert model.cached is X


def test_loaded_kernels_outlive_their_file(run, tmp_path):
    path = shutil.copy(run(Branch().eval()).forward.kernels, tmp_path)
    _plans._kernels.clear()
    load_kernels(path)
    shutil.rmtree(tmp_path)
    layer = _plans.Layer("max", False, (), (2, 2), (2, 2))
    assert _plans.step_for(layer, X.shape, X).plan.is_tuned("forward")
