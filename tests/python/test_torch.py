"""pooltune.torch's functions against torch.nn.functional's."""

import inspect
import os
from itertools import permutations

import pytest

torch = pytest.importorskip("torch")
import pooltune.torch as ours  # noqa: E402
import torch.nn.functional as F  # noqa: E402
from pooltune import Plan  # noqa: E402
from pooltune.torch import _dispatch, _operators, _plans  # noqa: E402
from pooltune.torch._functional import FUNCTIONS  # noqa: E402
from torch.autograd import forward_ad  # noqa: E402
from torch.testing import assert_close  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.default_generator.manual_seed(0)


def example(name, dtype=torch.float32, length=7):
    """x, and the arguments after it."""
    rank = int(name[-2])
    x = torch.randn(2, 3, *[length] * rank, dtype=dtype)
    if "unpool" in name:
        y, indices = getattr(F, f"max_pool{rank}d")(x, 2, return_indices=True)
        return y, (indices, 2, 2, 0, x.shape[2:])
    return x, ((3,) if "adaptive" in name else (3, 2, 1))


def with_gradient(function, x, *args, **kwargs):
    x = x.detach().requires_grad_(x.is_floating_point())
    result = function(x, *args, **kwargs)
    results = list(result) if isinstance(result, tuple) else [result]
    if x.requires_grad:
        y = results[0]
        dy = torch.linspace(1, 2, y.numel(), dtype=y.dtype).view(y.shape)
        results += torch.autograd.grad(y, x, dy)
    return results


def assert_runs_as_pytorch(name, x, *args, **kwargs):
    with _plans.watching() as plans:
        results = with_gradient(FUNCTIONS[name], x, *args, **kwargs)
    assert plans, "it went to PyTorch"
    assert_close(results, with_gradient(getattr(F, name), x, *args, **kwargs))
    again = with_gradient(FUNCTIONS[name], x, *args, **kwargs)  # By any shortcut.
    assert_close(again, results, rtol=0, atol=0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_inputs_of_every_form(name):
    x, args = example(name)
    assert_runs_as_pytorch(name, x, *args)
    assert_runs_as_pytorch(name, x.movedim(1, -1).contiguous().movedim(-1, 1), *args)
    assert_runs_as_pytorch(name, x.repeat_interleave(2, -1)[..., ::2], *args)
    assert_runs_as_pytorch(name, torch._neg_view(x), *args)
    assert_runs_as_pytorch(
        name, x[0], *(a[0] if torch.is_tensor(a) else a for a in args)
    )
    if "max_pool" in name:
        assert_runs_as_pytorch(name, x, *args, return_indices=True)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("trains", [False, True])
def test_results_have_pytorchs_memory_format(name, trains):
    x, args = example(name)
    forms = [
        torch.empty_permuted(x.shape, order).copy_(x)
        for order in permutations(range(x.dim()))
    ]
    last = x.repeat_interleave(2, 1).movedim(1, -1).contiguous().movedim(-1, 1)
    for x in (*forms, last[:, :3], last[:, ::2], last[:1, :3].expand_as(x)):
        expected = getattr(F, name)(x.requires_grad_(trains), *args).stride()
        for _ in range(2):
            assert FUNCTIONS[name](x, *args).stride() == expected


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "max" in name])
def test_signature(name):
    def defaults(function):
        return [
            (p.name, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert defaults(getattr(ours, name)) == defaults(
        getattr(F, f"_{name}", getattr(F, name))
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_autocast(name):
    x, args = example(name, torch.bfloat16)
    assert FUNCTIONS[name](x, *args).dtype == torch.bfloat16
    with torch.autocast("cpu", torch.bfloat16):
        for more in [{}, {"return_indices": True}] if "max_pool" in name else [{}]:
            expected = getattr(F, name)(x, *args, **more)
            assert_close(
                FUNCTIONS[name](x, *args, **more), expected, rtol=0.02, atol=0.02
            )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradcheck(name):
    x, args = example(name, torch.float64, 5)
    call = (lambda x: FUNCTIONS[name](x, *args)), x.requires_grad_()
    assert torch.autograd.gradcheck(*call, fast_mode=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(*call, fast_mode=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_pytorchs_own_samples(name):
    from torch.testing._internal.common_methods_invocations import op_db

    (info,) = (i for i in op_db if i.full_name == f"nn.functional.{name}")
    samples = list(info.sample_inputs("cpu", torch.float32))
    with _plans.watching() as plans:
        for sample in samples:
            call = (sample.input, *sample.args)
            results = with_gradient(FUNCTIONS[name], *call, **sample.kwargs)
            expected = with_gradient(getattr(F, name), *call, **sample.kwargs)
            if "unpool" in name:
                # PyTorch gives an overwritten duplicate a gradient too.
                assert results[1].count_nonzero() == expected[0].count_nonzero()
                expected[1] = expected[1].where(results[1] != 0, 0)
            assert_close(results, expected)
    assert plans


@pytest.mark.parametrize(
    "name, keep, layer",
    [
        (
            "max_pool2d",
            "positions",
            _plans.Layer("max", False, (), [3, 3], [2, 2], [1, 1], [1, 1]),
        ),
        ("adaptive_max_pool2d", "indices", _plans.Layer("max", True, [3, 2])),
        (
            "avg_pool1d",
            "nothing",
            _plans.Layer("avg", False, (), [3], [2], [1], (), True, True),
        ),
        ("adaptive_max_pool1d", "positions", _plans.Layer("max", True, [3])),
        ("max_unpool2d", "nothing", _plans.Layer("unpool", False, [7, 7])),
    ],
)
def test_opcheck(name, keep, layer):
    x, args = example(name)
    indices = args[0] if "unpool" in name else None
    torch.library.opcheck(
        torch.ops.pooltune.pool, (x.requires_grad_(), indices, keep, *layer)
    )
    y, kept = torch.ops.pooltune.pool(x.detach(), indices, keep, *layer)
    kept = indices if keep == "nothing" else kept
    torch.library.opcheck(torch.ops.pooltune.pool_backward, (y, kept, x.shape, *layer))


def network(pooling, x):
    x = pooling.max_pool2d(x, 3, 2, 1, ceil_mode=True)
    y, indices = pooling.max_pool2d(x, 2, return_indices=True)
    x = pooling.max_unpool2d(y, indices, 2, output_size=x.shape[2:]) + 1
    x = pooling.avg_pool2d(x * x, 3, 1, 1, count_include_pad=False)
    return pooling.adaptive_avg_pool2d(x, 3) + pooling.adaptive_max_pool2d(x, 1)


def test_compile_has_one_graph_for_all_sizes():
    from torch._dynamo.backends.debugging import aot_eager

    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return aot_eager(graph, inputs)

    compiled = torch.compile(
        lambda x: network(ours, x), backend=backend, fullgraph=True, dynamic=True
    )
    for shape in [(2, 3, 20, 24), (4, 3, 24, 28), (3, 5, 28, 20)]:
        x = torch.randn(shape)
        assert_close(
            with_gradient(compiled, x), with_gradient(lambda x: network(F, x), x)
        )
    assert len(graphs) == 1 and graphs[0].count("pooltune.pool") == 6


def test_compiled_autograd_takes_an_eager_forward():
    x = torch.randn(2, 3, 20, 24, requires_grad=True)
    loss = network(ours, x).sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="eager")()
    assert_close(x.grad, torch.autograd.grad(network(F, x).sum(), x)[0])


def test_what_pooltune_lacks_goes_to_pytorch():
    x = torch.randn(2, 3, 6, 6)
    expected = F.max_pool2d(x, 2)
    assert_close(ours.avg_pool2d(x.long(), 2), F.avg_pool2d(x.long(), 2))
    assert ours.max_pool2d(x.to("meta"), 2).shape == expected.shape
    assert ours.max_pool2d(x[:0], 2).shape == (0, 3, 3, 3)
    assert_close(torch.vmap(lambda x: ours.max_pool2d(x, 2))(x), expected)
    with forward_ad.dual_level():
        y = ours.max_pool2d(forward_ad.make_dual(x, x), 2)
        assert_close(forward_ad.unpack_dual(y).tangent, expected)
    with pytest.raises(RuntimeError, match="too small"):
        ours.max_pool2d(x, 7)
    with pytest.raises(TypeError, match="divisor_override"):
        ours.avg_pool2d(x, 2, divisor_override=2.5)


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="PyTorch has dropped it")
def test_tracing_records_pytorchs_own():
    x = torch.randn(2, 3, 6, 6)
    ours.max_pool2d(x, 2)
    traced = torch.jit.trace(lambda x: ours.max_pool2d(x, 2), -x)
    assert_close(traced(x), F.max_pool2d(x, 2))


def test_the_plan_cache_is_bounded():
    with _plans.watching() as plans:
        for length in range(2, 202):
            x = torch.randn(1, 2, length)
            assert_close(ours.max_pool1d(x, 2), F.max_pool1d(x, 2))
    assert len(plans) == 200 > _plans._plan.cache_info().currsize
    assert len(_plans.shortcuts) <= _plans.MAX_PLANS


def test_a_shortcut_serves_only_calls_like_its_first(monkeypatch):
    x, kernel = torch.randn(2, 3, 6, 6), [2, 2]
    expected = ours.max_pool2d(x, kernel)
    with monkeypatch.context() as patch:
        patch.delattr(_dispatch, "_adapt")
        assert_close(ours.max_pool2d(x, kernel), expected)
    for other in (torch._neg_view(x), x.mT, x.double(), x[:1]):
        assert_close(ours.max_pool2d(other, kernel), F.max_pool2d(other, kernel))
    assert not ours.max_pool2d(torch._efficientzerotensor(x.shape), kernel).any()
    assert ours.max_pool2d(x.to("meta"), kernel).is_meta
    with pytest.raises(NotImplementedError, match="Sparse"):
        ours.max_pool2d(x.to_sparse(), kernel)
    assert_close(ours.max_pool2d(x, kernel, return_indices=True)[0], expected)
    kernel[0], size = 3, torch.tensor(2)
    assert ours.max_pool2d(x, kernel).shape == (2, 3, 2, 3)
    assert ours.max_pool2d(x, (size, size)).shape == (2, 3, 3, 3)
    assert ours.max_pool2d(x, (size.add_(1), size)).shape == (2, 3, 2, 2)


def test_results_are_ordinary_tensors():
    x = torch.randn(2, 3, 6, 6)
    with torch.inference_mode():
        assert ours.max_pool2d(x, 2).is_inference()
    y = ours.max_pool2d(x, 2)
    assert not y.is_inference() and y.resize_(1000).share_memory_().is_shared()
    y = ours.max_pool2d(x.requires_grad_(), 2).relu_()
    expected = torch.autograd.grad(F.max_pool2d(x, 2).relu().sum(), x)
    assert_close(torch.autograd.grad(y.sum(), x), expected)


def test_pytorchs_threads_do_the_work():
    x, before = torch.randn(4, 16, 64, 64), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        expected = F.max_pool2d(x, 3)
        threads = os.listdir("/proc/self/task")
        assert_close(ours.max_pool2d(x, 3), expected)
        assert set(os.listdir("/proc/self/task")) <= set(threads)
        layer = _plans.Layer("max", False, (), (3, 3), (3, 3))
        assert "on 3 threads" in _plans.step_for(layer, x.shape, x).plan.explain()
    finally:
        torch.set_num_threads(before)


def test_a_plan_refuses_a_tensor_that_it_cannot_read():
    plan = Plan(op="max", shape=(1, 1, 4), kernel=2, stride=2)
    with pytest.raises(ValueError, match="strides"):
        plan.forward(torch.zeros(1, 1, 8)[..., ::2])
    with pytest.raises((BufferError, RuntimeError, ValueError)):
        plan.forward(torch.zeros(1, 1, 4, device="meta"))


def test_training_follows_pytorchs():
    def losses(pooling):
        torch.manual_seed(0)
        first, second = torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 4, 3)
        optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], 0.5)
        x, labels = torch.randn(8, 3, 24, 24), torch.randint(4, (8,))
        for _ in range(20):
            hidden = second(pooling.max_pool2d(first(x).relu(), 3, 2, 1))
            logits = pooling.adaptive_avg_pool2d(
                pooling.avg_pool2d(hidden, 2), 1
            ).flatten(1)
            optimizer.zero_grad()
            (loss := F.cross_entropy(logits, labels)).backward()
            optimizer.step()
            yield loss.item()

    expected = list(losses(F))
    assert (
        list(losses(ours)) == pytest.approx(expected, rel=1e-3)
        and expected[-1] < expected[0]
    )


def test_a_hook_may_write_to_a_gradient_wherever_pytorch_lets_it():
    x = torch.randn(2, 3, 4, 5)
    dx, expected = (with_gradient(m.adaptive_avg_pool2d, x, 1)[1] for m in (ours, F))
    assert dx.is_contiguous() or not expected.is_contiguous()


def test_a_gradient_keeps_its_tangent():
    x = torch.randn(2, 3, 4, 4, requires_grad=True)
    dy, tangent = torch.randn(2, 2, 3, 2, 2)
    results = []
    for y in (ours.max_pool2d(x, 2), F.max_pool2d(x, 2)):
        with forward_ad.dual_level():
            (dx,) = torch.autograd.grad(y, x, forward_ad.make_dual(dy, tangent))
            results.append(tuple(forward_ad.unpack_dual(dx)))
    assert_close(*results)


def test_a_global_averages_gradient_as_a_view(monkeypatch):
    monkeypatch.setattr(_operators, "_MEANS_GRADIENT_IS_A_VIEW", True)
    x = torch.randn(2, 3, 4, 5, dtype=torch.float64, requires_grad=True)
    assert_runs_as_pytorch("adaptive_avg_pool2d", x, 1)
    assert with_gradient(ours.adaptive_avg_pool2d, x, 1)[1].stride()[2:] == (0, 0)
    assert torch.autograd.gradgradcheck(lambda x: ours.adaptive_avg_pool2d(x, 1), x)


def test_a_gradient_that_has_no_memory():
    x = torch.randn(2, 3, 8, 8, requires_grad=True)
    ours.avg_pool2d(x, 2).sgn().sum().backward()
    assert_close(x.grad, torch.zeros_like(x))


def test_a_hook_may_change_the_layout_of_what_is_saved():
    x = torch.randn(2, 4, 8, 8).contiguous(memory_format=torch.channels_last)
    x.requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.contiguous, lambda t: t):
        y = ours.max_pool2d(x, 2)
    expected = torch.autograd.grad(F.max_pool2d(x, 2).sum(), x)
    assert_close(torch.autograd.grad(y.sum(), x), expected)


def test_a_plan_refuses_a_negated_view():
    plan = Plan(op="max", shape=(1, 1, 4), kernel=2, stride=2)
    with pytest.raises(ValueError, match="resolve_neg"):
        plan.forward(torch._neg_view(torch.ones(1, 1, 4)))
