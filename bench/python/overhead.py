"""Microseconds per call from Python, on a layer so small that its kernel takes no time."""

import timeit
from collections.abc import Callable

import numpy as np
import pooltune.torch
import torch
import torch.nn.functional as F


def main() -> None:
    plan = pooltune.Plan(op="max", shape=(1, 1, 2, 2), kernel=2, stride=2)
    x, y = np.ones((1, 1, 2, 2), np.float32), np.ones((1, 1, 1, 1), np.float32)
    tensor, out = torch.tensor(x), torch.tensor(y)
    leaf = tensor.clone().requires_grad_()
    ours, grad = pooltune.torch.max_pool2d, torch.autograd.grad
    calls: dict[str, Callable[[], object]] = {
        "Plan, NumPy, out=": lambda: plan.forward(x, out=y),
        "Plan, NumPy": lambda: plan.forward(x),
        "Plan, PyTorch, out=": lambda: plan.forward(tensor, out=out),
        "Plan, PyTorch": lambda: plan.forward(tensor),
        "pooltune.torch": lambda: ours(tensor, 2),
        "pooltune.torch, recording": lambda: ours(leaf, 2),
        "pooltune.torch, with backward": lambda: grad(ours(leaf, 2), leaf, out),
        "torch": lambda: F.max_pool2d(tensor, 2),
        "torch, recording": lambda: F.max_pool2d(leaf, 2),
        "torch, with backward": lambda: grad(F.max_pool2d(leaf, 2), leaf, out),
    }
    for name, call in calls.items():
        times = sorted(timeit.repeat(call, number=1000, repeat=9))
        print(f"{name:32}{times[4] * 1e3:6.2f}")


if __name__ == "__main__":
    main()
