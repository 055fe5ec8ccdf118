"""Random problems against PyTorch, forward and backward.

POOLTUNE_SEEDS sets how many, and POOLTUNE_FIRST_SEED the first.
"""

import math
import os
import random

import pytest
from pooltune import Plan
from support import LAYOUTS

torch = pytest.importorskip("torch")
import torch_oracle as oracle  # noqa: E402

torch.set_num_threads(1)

FIRST_SEED = int(os.environ.get("POOLTUNE_FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("POOLTUNE_SEEDS", 5000)))
OPS = ("max", "avg", "max", "avg", "lp", "unpool")
FLOATS = (torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int8, torch.uint8)


def draw_window(rng, op, lengths):
    def axes(*choices):
        return [rng.choice(choices) for _ in lengths]

    kind = rng.random()
    if op == "unpool" or (kind < 0.2 and op != "lp"):
        return {"output_size": [rng.randint(1, min(2 * n + 1, 9)) for n in lengths]}
    if kind < 0.32:
        return {"kernel": "global"}
    kernel = axes(1, 2, 2, 3, 3, 3, 4, 5, 7 if len(lengths) > 1 else 19)
    keys = {
        "kernel": kernel,
        "stride": axes(1, 1, 2, 2, 2, 3, 5),
        "dilation": axes(1, 2, 3) if rng.random() < 0.25 else axes(1),
        "padding": [[rng.randint(0, k // 2)] * 2 for k in kernel],
        "ceil_mode": rng.random() < 0.35,
    }
    if kind > 0.92:
        keys |= {"padding": rng.choice(["same", "same_lower"]), "ceil_mode": False}
    elif kind > 0.82:
        keys["padding"] = [[rng.randint(0, k), rng.randint(0, k)] for k in kernel]
    if op == "avg":
        keys["divisor"] = rng.choice(
            ["valid", "valid", "padded", "padded", "full", 1, 3, -0.5]
        )
    return keys


def draw(rng, op):
    rank = rng.randint(1, 3)
    longest = (300, 24, 9)[rank - 1] if op != "unpool" else (40, 7, 4)[rank - 1]
    lengths = [rng.randint(1, rng.choice([8, longest, longest])) for _ in range(rank)]
    keys = {
        "op": op,
        "shape": [rng.choice([1, 1, 2, 3]), rng.choice([1, 2, 3, 8, 17, 35]), *lengths],
        "dtype": rng.choice(FLOATS + (INTEGERS if op in ("max", "avg") else ())),
        "layout": rng.choice(LAYOUTS),
        "threads": rng.choice([1, 2]),
        **draw_window(rng, op, lengths),
    }
    if op in ("max", "unpool"):
        keys["indices"] = rng.choice(["plane", "tensor", "tensor_column_major"])
        keys["index_type"] = rng.choice(["i64", "i32"])
    if op == "max" and keys["dtype"] in FLOATS:
        keys["ties"] = rng.choice(["first", "first", "first", "all", "split"])
    if op == "avg" and keys["dtype"] in INTEGERS:
        limits = torch.iinfo(keys["dtype"])
        keys["zero_point"] = rng.choice([0, rng.randint(limits.min, limits.max)])
        if keys.get("divisor") == -0.5:
            keys["divisor"] = 2
    if op == "lp":
        keys["p"] = rng.choice([1, 2, 2, 3, 1.5, 4.25])
    return keys


class Trial:
    """One problem. Tensors are float64, with values of its type, except on their way to it."""

    def __init__(self, keys, rng):
        self.keys, self.rng, self.dtype = keys, rng, keys["dtype"]
        self.plan = Plan(**keys)
        self.x = self.values(keys["shape"]).requires_grad_()
        self.dy = self.values(self.plan.output_shape)

    def values(self, shape):
        if self.dtype in INTEGERS:
            limits = torch.iinfo(self.dtype)
            return torch.randint(limits.min, limits.max + 1, shape).double()
        x = torch.randn(shape, dtype=torch.float64)
        x = self.rng.choice([x, x.relu(), x.mul(2).round(), -x.abs() - 1])
        return x.to(self.dtype).double()

    def ours(self, tensor, dtype=None):
        tensor = tensor.detach().to(dtype or self.dtype)
        if self.keys["layout"] == "channels_first":
            return tensor.contiguous()
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1)

    def our_indices(self, indices, plane):
        dtype = torch.int64 if self.keys["index_type"] == "i64" else torch.int32
        return self.ours(
            oracle.in_convention(indices, plane, self.keys["indices"]), dtype
        )

    def close(self, ours, theirs, magnitude, roundings=0.5):
        """Within the contract's share of the sum of magnitudes, and the result's own rounding."""
        limits = torch.finfo(self.dtype)
        share = 1e-13 if self.dtype == torch.float64 else 1e-5
        bound = share * magnitude.abs() + roundings * limits.eps * (
            theirs.abs() + limits.tiny
        )
        assert ours.shape == theirs.shape
        error = (ours.double() - theirs).abs()
        assert (error <= bound).all(), f"off by up to {error.max()}"

    def gradients(self, y):
        """dx, and its sum of magnitudes for an operator whose weights have one sign."""
        both = (self.dy, self.dy.abs())
        return [torch.autograd.grad(y, self.x, dy, retain_graph=True)[0] for dy in both]

    def check_max(self):
        plan, x, dy = self.plan, self.ours(self.x), self.ours(self.dy)
        expected, indices = oracle.maximum(self.x, self.keys)
        y = plan.forward(x)
        assert torch.equal(y.double(), expected)
        if self.keys.get("ties", "first") != "first":
            dx = [
                oracle.tied_gradient(self.x, d, self.keys)
                for d in (self.dy, self.dy.abs())
            ]
            return self.close(plan.backward(dy, x=x, y=y), *dx)
        y, saved = plan.forward_training(x)
        indices = self.our_indices(indices, x.shape[2:])
        assert torch.equal(y.double(), expected) and torch.equal(
            plan.indices(saved), indices
        )
        assert torch.equal(plan.saved_from(indices).long(), saved.long())
        if self.dtype in FLOATS:
            dx = self.gradients(expected)
            self.close(plan.backward(dy, saved), *dx)
            self.close(plan.backward(dy, x=x, y=y), *dx)
            # Of several NaN, PyTorch names the last and pooltune the first. So a plane gets one.
            special = self.x.detach().masked_fill(torch.rand(x.shape) < 0.1, math.inf)
            special.flatten(2)[:, :, self.rng.randrange(x[0, 0].numel())] = math.nan
            expected, indices = oracle.maximum(special, self.keys)
            y, saved = plan.forward_training(self.ours(special))
            for result in (y, plan.forward(self.ours(special))):
                torch.testing.assert_close(
                    result.double(), expected, rtol=0, atol=0, equal_nan=True
                )
            assert torch.equal(
                plan.indices(saved), self.our_indices(indices, x.shape[2:])
            )

    def check_avg(self):
        y = self.plan.forward(self.ours(self.x))
        if self.dtype in INTEGERS:
            zero, limits = self.keys["zero_point"], torch.iinfo(self.dtype)
            # Rounding to 8 places first restores a half that PyTorch's divisions just missed.
            mean = oracle.average(self.x - zero, self.keys).round(decimals=8).round()
            assert torch.equal(y.double(), (mean + zero).clamp(limits.min, limits.max))
            return
        expected = oracle.average(self.x, self.keys)
        self.close(y, expected, oracle.average(self.x.abs(), self.keys))
        self.close(self.plan.backward(self.ours(self.dy)), *self.gradients(expected))

    def check_lp(self):
        x, expected = self.ours(self.x), oracle.norm(self.x, self.keys)
        y = self.plan.forward(x)
        self.close(y, expected, expected)
        dx, magnitude = self.gradients(expected)
        # The gradient is of y as it was rounded, to the power p - 1.
        if self.dtype.itemsize == 2:
            magnitude = magnitude * (
                1 + self.keys["p"] * torch.finfo(self.dtype).eps / 2e-5
            )
        self.close(self.plan.backward(self.ours(self.dy), x=x, y=y), dx, magnitude * 2)

    def check_unpool(self):
        plane = self.keys["output_size"]
        indices = torch.randint(math.prod(plane), self.x.shape)
        expected = oracle.unpool(self.x, indices, self.keys)
        indices = self.our_indices(indices, plane)
        assert torch.equal(
            self.plan.forward(self.ours(self.x), indices).double(), expected
        )
        dx = self.plan.backward(self.ours(self.dy), indices)
        assert torch.equal(dx.double(), self.gradients(expected)[0])


@pytest.mark.parametrize("op", sorted(set(OPS)))
def test_against_pytorch(op):
    failures = []
    for seed in (seed for seed in SEEDS if OPS[seed % len(OPS)] == op):
        rng = random.Random(seed)
        torch.default_generator.manual_seed(seed)
        while not oracle.is_valid(keys := draw(rng, op)):
            with pytest.raises(ValueError, match="no window fits|holds only padding"):
                Plan(**keys)
        try:
            getattr(Trial(keys, rng), f"check_{op}")()
        except Exception as error:
            failures.append(
                f"seed {seed}: {keys}: {type(error).__name__}: {error}"[:500]
            )
            if len(failures) == 8:
                break
    assert not failures, "\n".join(failures)
