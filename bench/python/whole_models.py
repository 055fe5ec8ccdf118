"""Times whole models before and after pooltune.torch.optimize, taking turns."""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import models
import pooltune.torch
import torch


def step_of(model: torch.nn.Module, x: torch.Tensor) -> Callable[[], object]:
    if not model.training:
        return torch.no_grad()(lambda: model(x))
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    labels = torch.zeros(len(x), dtype=torch.int64)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return step


def seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["resnet18", "googlenet"])
    parser.add_argument("--train", action="store_true", help="one step of SGD")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--budget", default="3s", help="for tuning each kernel")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    form = torch.channels_last if options.channels_last else torch.contiguous_format
    model = getattr(models, options.model)().train(options.train).to(memory_format=form)
    x = torch.randn(options.batch, 3, 224, 224).contiguous(memory_format=form)
    optimized = pooltune.torch.optimize(copy.deepcopy(model), x, budget=options.budget)
    steps = [step_of(model, x), step_of(optimized, x)]
    rounds = [list(map(seconds, steps)) for _ in range(2 + options.rounds)][2:]
    before, after = (statistics.median(times) * 1e3 for times in zip(*rounds))
    print(f"PyTorch {before:.1f} ms, optimized {after:.1f} ms, {before / after:.2f}x")


if __name__ == "__main__":
    main()
