"""Python on CUDA. CTest runs this on the stand-in for the driver, which PyTorch cannot use.

scripts/gpu-check runs it on a GPU, as a script, so it needs no pytest.
"""

import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import numpy as np
from cuda_arrays import ExchangedArray, GpuArray, gpu_count, make_current, new_stream
from numpy.testing import assert_allclose, assert_array_equal
from pooltune import Plan
from pooltune.__main__ import COMMAND

try:
    import pooltune.torch as ours
    import torch
    import torch.nn.functional as F
    from pooltune.torch import _plans, _trace
    from pooltune.torch._functional import FUNCTIONS
    from torch.testing import assert_close
except ImportError:
    torch = None

STEM = dict(op="max", shape=(2, 3, 9, 8), kernel=3, stride=2, padding=1)
X = np.random.default_rng(0).standard_normal(STEM["shape"], np.float32)
Y = Plan(**STEM).forward(X)


@unittest.skipUnless(gpu_count(), "there is no CUDA driver with a GPU")
class Plans(unittest.TestCase):
    def setUp(self):
        make_current(0)
        self.plan = Plan(**STEM, device="cuda")

    def test_every_pass_gives_the_cpus_result(self):
        last = np.moveaxis(np.moveaxis(X, 1, -1).copy(), -1, 1).astype(np.float16)
        inputs = {"channels_first": X, "channels_last": last}
        for kind, (layout, x) in product((GpuArray, ExchangedArray), inputs.items()):
            keys = dict(STEM, layout=layout, dtype=x.dtype)
            cpu, gpu = Plan(**keys), Plan(**keys, device="cuda")

            def check(method, *arrays, **named):
                expected = getattr(cpu, method)(*arrays, **named)
                out = kind(np.zeros_like(expected))
                named = {key: kind(array) for key, array in named.items()}
                getattr(gpu, method)(*map(kind, arrays), **named, out=out)
                assert_allclose(out.read(), expected, rtol=1e-3)

            y, saved = cpu.forward_training(x)
            out = kind(np.zeros_like(y)), kind(np.zeros_like(saved))
            gpu.forward_training(kind(x), out=out)
            assert_array_equal(out[0].read(), y)
            assert_array_equal(out[1].read(), saved)
            check("forward", x)
            check("backward", y, saved)
            check("backward", y, x=x, y=y)
            check("indices", saved)
            check("saved_from", cpu.indices(saved))

    def test_unpooling(self):
        cpu = Plan(**STEM)
        indices = cpu.indices(cpu.forward_training(X)[1])
        keys = dict(op="unpool", shape=Y.shape, output_size=X.shape[2:])
        out = GpuArray(np.ones_like(X))
        Plan(**keys, device="cuda").forward(GpuArray(Y), GpuArray(indices), out=out)
        assert_array_equal(out.read(), Plan(**keys).forward(Y, indices))

    def test_an_arrays_library_is_told_the_stream(self):
        for stream in (None, 0, new_stream()):
            x, y = GpuArray(X), GpuArray(0 * Y)
            self.plan.forward(x, out=y, stream=stream)
            assert_array_equal(y.read(stream), Y)
            self.assertEqual(x.streams_told + y.streams_told, [stream or 1] * 2)

    def test_a_call_runs_on_the_librarys_current_stream(self):
        stream = ExchangedArray.current_streams[0] = new_stream()
        self.addCleanup(ExchangedArray.current_streams.clear)
        y = GpuArray(0 * Y)
        self.plan.forward(ExchangedArray(X), out=y)
        assert_array_equal(y.read(stream), Y)
        self.assertEqual(y.streams_told, [stream])

    def test_a_thread_with_no_context(self):
        x, y = GpuArray(X), GpuArray(0 * Y)
        with ThreadPoolExecutor() as pool:
            pool.submit(self.plan.forward, x, out=y).result()
        assert_array_equal(y.read(), Y)

    def test_wrong_calls(self):
        x, y = GpuArray(X), GpuArray(Y)
        with self.assertRaisesRegex(
            ValueError, "x is on cpu, but this plan is for cuda"
        ):
            self.plan.forward(X, out=y)
        with self.assertRaisesRegex(TypeError, "a GpuArray on a GPU needs it"):
            self.plan.forward(x)
        with self.assertRaisesRegex(TypeError, "stream is a str"):
            self.plan.forward(x, out=y, stream="0")

    @unittest.skipUnless(gpu_count() > 1, "there is only one GPU")
    def test_another_gpu(self):
        here = GpuArray(Y)
        make_current(1)
        x, y, stream = GpuArray(X), GpuArray(0 * Y), new_stream()
        make_current(0)
        with self.assertRaisesRegex(ValueError, "the default stream is on GPU 0"):
            self.plan.forward(x, out=y)
        with self.assertRaisesRegex(ValueError, "out is on GPU 0, but x is on GPU 1"):
            self.plan.forward(x, out=here, stream=stream)
        self.plan.forward(x, out=y, stream=stream)
        make_current(1)
        assert_array_equal(y.read(stream), Y)


def with_gradient(function, x, *arguments):
    y = function(x := x.detach().requires_grad_(), *arguments)
    return y, torch.autograd.grad(y, x, y.detach())[0]


@unittest.skipUnless(torch and torch.cuda.is_available(), "PyTorch has no GPU")
class PyTorch(unittest.TestCase):
    device = "cuda"

    def setUp(self):
        torch.manual_seed(0)
        make_current(torch.cuda.current_device())
        self.x = torch.randn(2, 8, 32, 32, device=self.device)
        self.y = F.max_pool2d(self.x, 2)

    def test_each_function(self):
        for name, last in product(FUNCTIONS, (False, True)):
            rank = int(name[-2])
            x = torch.randn(2, 3, *[8] * rank, device=self.device)
            arguments = (3,) if "adaptive" in name else (3, 2, 1)
            if "unpool" in name:
                x, indices = getattr(F, f"max_pool{rank}d")(x, 2, return_indices=True)
                arguments = (indices, 2)
            if last:
                x = x.movedim(1, -1).contiguous().movedim(-1, 1)
            with self.subTest(name, last=last), _plans.watching() as plans:
                expected = with_gradient(getattr(F, name), x, *arguments)
                assert_close(with_gradient(FUNCTIONS[name], x, *arguments), expected)
                self.assertTrue(plans, "it went to PyTorch")

    def test_indices_of_halves(self):
        for x in (self.x.half(), self.x.bfloat16()):
            expected = F.max_pool2d(x, 3, return_indices=True)
            assert_close(ours.max_pool2d(x, 3, return_indices=True), expected)

    def test_it_follows_the_current_stream(self):
        x = torch.zeros_like(self.x)
        ours.max_pool2d(x, 2)  # Loading a kernel may wait for every stream.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            assert_close(ours.max_pool2d(x.copy_(self.x), 2), self.y)

    def test_graph_capture(self):
        x, graph = torch.zeros_like(self.x), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = ours.max_pool2d(x, 2)
        x.copy_(self.x)
        graph.replay()
        assert_close(y, self.y)

    def test_compile(self):
        compiled = torch.compile(ours.max_pool2d, backend="aot_eager", fullgraph=True)
        with _plans.watching() as plans:
            results = with_gradient(compiled, self.x, 2)
        self.assertTrue(plans, "it went to PyTorch")
        assert_close(results, with_gradient(F.max_pool2d, self.x, 2))

    @unittest.skipUnless(COMMAND.exists(), "this package has no command")
    def test_optimize(self):
        model = torch.nn.MaxPool2d(2).eval()
        self.assertGreater(
            min(_trace.seconds(_trace.trace(model, [self.x]).calls[0])), 0
        )
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.object(_trace, "seconds", lambda call: [2, 1]),
            mock.patch.object(_plans, "_kernels", {}),
        ):
            ours.optimize(model, self.x, budget="1s", cache_dir=cache)
            with _plans.watching() as plans:
                assert_close(model(self.x), self.y)
            self.assertTrue(plans, "it was not swapped")
            self.assertTrue(
                next(iter(_plans.shortcuts.values())).plan.is_tuned("forward")
            )


if __name__ == "__main__":
    unittest.main()
