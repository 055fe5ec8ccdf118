"""Times calls on their device, with a cold cache and without Python's own time."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence

import torch
from layer import Call

ROUNDS = 5
ROUND_SECONDS = 0.002
MOST_CALLS = 32  # In a round.
MOST_SETS = 128
SPIN_CYCLES_PER_CALL = 200_000  # About 0.1 ms.
SPIN_DOUBLINGS = 5


def tensor_sets(bytes_moved: int, device: torch.device) -> int:
    """How many to take turns with, so that no call finds its tensors in the L2 cache."""
    if device.type != "cuda":
        return 2
    cache: int = torch.cuda.get_device_properties(device).L2_cache_size
    return min(math.ceil(4 * cache / bytes_moved), MOST_SETS)


# Python starts a call more slowly than a GPU runs a small one. So the GPU first spins
# until the whole round is queued, and the events see only the kernels.
def _device_seconds(step: Callable[[], None], count: int) -> float:
    for doubling in range(SPIN_DOUBLINGS + 1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep((count + 2) * SPIN_CYCLES_PER_CALL << doubling)
        start.record()
        for _ in range(count):
            step()
        end.record()
        was_ahead = not start.query()
        end.synchronize()
        if was_ahead:
            break
    return float(start.elapsed_time(end)) / 1000 / count


def _host_seconds(step: Callable[[], None], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


def seconds_per_call(calls: Sequence[Call], device: torch.device) -> float:
    """The median over rounds. `calls` has one call for each set of tensors."""
    # Results are held, since PyTorch would give the next call the same, cached, memory.
    results = [call() for call in calls]
    turns = itertools.cycle(range(len(calls)))

    def step() -> None:
        turn = next(turns)
        results[turn] = calls[turn]()

    step()  # The allocator's last growth.
    timer = _device_seconds if device.type == "cuda" else _host_seconds
    count = min(max(int(ROUND_SECONDS / timer(step, 1)), 2), MOST_CALLS)
    return statistics.median(timer(step, count) for _ in range(ROUNDS))
