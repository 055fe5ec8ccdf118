"""Times forward plus backward of a config's layers: pooltune.torch against PyTorch eager.

Both allocate their results and go through torch.autograd.grad, taking turns. `bare` is the
same kernels through a Plan, into tensors that exist already. It needs PyYAML.
"""

import argparse
import os
import resource
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import pooltune.torch
import torch
import yaml  # type: ignore[import-untyped]
from pooltune.torch._plans import share_threads
from torch import Tensor

Step: TypeAlias = Callable[[], Any]

BATCH_SECONDS = 5e-3
LAYOUTS = ("channels_first", "channels_last")
OPTIONS = {"kernel": "kernel_size", "divisor": "count_include_pad"}


def pooling(library: ModuleType, layer: dict[str, Any]) -> Callable[[Tensor], Tensor]:
    name = f"{layer['op']}_pool{len(layer['shape']) - 2}d"
    if layer["kernel"] == "global":
        name, options = f"adaptive_{name}", {"output_size": 1}
    else:
        options = {
            OPTIONS.get(key, key): value == "padded" if key == "divisor" else value
            for key, value in layer.items()
            if key not in ("op", "shape")
        }
    function = getattr(library, name)
    return lambda x: function(x, **options)


def in_layout(tensor: Tensor, layout: str) -> Tensor:
    if layout == "channels_first":
        return tensor
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def steps(layer: dict[str, Any], layout: Any, kernels: str) -> list[Step]:
    """PyTorch's, pooltune.torch's and the bare one. Each returns y and dx."""
    plan = pooltune.Plan(
        **layer,
        layout=layout,
        kernels=kernels,
        threads=torch.get_num_threads(),
        passes=("forward_training", "backward"),
        require_tuned=True,
    )
    share_threads(plan)
    x = in_layout(torch.randn(layer["shape"]).relu_(), layout).requires_grad_()
    dy = in_layout(torch.randn(plan.output_shape), layout)
    y, saved = plan.forward_training(x)
    dx = plan.backward(dy, saved)

    def through(library: ModuleType) -> Step:
        pool = pooling(library, layer)
        return lambda: (y := pool(x), *torch.autograd.grad(y, x, dy))

    def bare() -> tuple[Tensor, Tensor]:
        plan.forward_training(x, out=(y, saved))
        return y, plan.backward(dy, saved, out=dx)

    return [through(torch.nn.functional), through(pooltune.torch), bare]


def batch(step: Step) -> tuple[float, float]:
    """Microseconds and page faults for one call."""
    step()
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < BATCH_SECONDS or not count:
        step()
        count += 1
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
    return elapsed / count * 1e6, faults / count


def medians(contenders: list[Step], rounds: int) -> list[list[float]]:
    batches = [list(map(batch, contenders)) for _ in range(rounds)]
    return [list(map(statistics.median, zip(*each))) for each in zip(*batches)]


def others_seconds() -> float:
    """The CPU time of all other processes, since the machine started."""
    ticks = Path("/proc/stat").read_text().split()[1:4]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") - time.process_time()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="of f32 max and avg layers")
    parser.add_argument("kernels", help="its kernels.so, tuned in both layouts")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="*", help="a pattern for the names")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    pooltune.torch.load_kernels(options.kernels)
    start, others = time.perf_counter(), others_seconds()
    gains: dict[str, list[float]] = defaultdict(list)
    print(f"PyTorch {torch.__version__}; microseconds, and page faults in brackets")
    print(f"{'':36}{'PyTorch':>17}{'pooltune.torch':>17}{'gain':>8}{'bare':>8}")
    for layer in yaml.safe_load(options.config.read_text())["workloads"]:
        name = layer.pop("name")
        for layout in LAYOUTS if fnmatch(name, options.only) else ():
            contenders = steps(layer, layout, options.kernels)
            for step in contenders[1:]:
                torch.testing.assert_close(
                    step(), contenders[0](), rtol=1e-4, atol=1e-4
                )
            theirs, ours, bare = medians(contenders, options.rounds)
            gain = theirs[0] / ours[0]
            cells = "".join(f"{t:9.0f} ({faults:5.0f})" for t, faults in (theirs, ours))
            print(f"{name:21}{layout:15}{cells}{gain:7.2f}x{bare[0]:8.0f}")
            for group in (layout, "all"):
                gains[group].append(gain)
            gains["bare, all"].append(theirs[0] / bare[0])
    for group, each in sorted(gains.items()):
        mean = statistics.geometric_mean(each)
        print(f"{group}: geometric mean {mean:.2f}x, worst {min(each):.2f}x")
    load = (others_seconds() - others) / (time.perf_counter() - start)
    print(f"Other processes used {max(load, 0):.0%} of a CPU meanwhile.")


if __name__ == "__main__":
    main()
