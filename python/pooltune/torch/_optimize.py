"""Tunes a model's pooling, and swaps what it measures as faster."""

import fcntl
import hashlib
import json
import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch

from pooltune.__main__ import COMMAND
from pooltune._native import Error
from pooltune.torch import _trace
from pooltune.torch._plans import MAX_THREADS, load_kernels
from pooltune.torch._redirect import RedirectedForward
from pooltune.torch._trace import Call, Trace

Model = TypeVar("Model", bound=torch.nn.Module)

_MARGIN = 1.05  # A smaller gain may be noise.


def _tune(calls: Sequence[Call], budget: str, root: Path) -> str:
    """Returns the kernels. The same layers get the same folder, so nothing is tuned twice."""
    distinct = {json.dumps(call.keys): call for call in calls if call.keys}.values()
    workloads = [
        {"name": f"{call.name}-{number}", **call.keys}
        for number, call in enumerate(distinct, 1)
    ]
    settings = {
        "targets": sorted({"cuda" if call.x.is_cuda else "host" for call in distinct}),
        "threads": min(torch.get_num_threads(), MAX_THREADS),
        "budget": budget,
    }
    config = json.dumps({**settings, "workloads": workloads}, indent=1)
    folder = root.absolute() / hashlib.sha256(config.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.yaml"
    with open(root / "lock", "w") as lock:  # The ranks of one job take turns.
        fcntl.flock(lock, fcntl.LOCK_EX)
        path.write_text(config)
        command: list[str | Path] = [COMMAND, "tune", path, "-o", folder]
        if status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            raise Error(f"pooltune tune {path} failed with status {status}")
    load_kernels(folder / "kernels.so")
    return str(folder / "kernels.so")


class _Judge:
    def __init__(self, model: torch.nn.Module, found: Trace) -> None:
        self.model, self.found = model, found
        self.bystander_seconds = cache(_trace.bystander_seconds)
        self.times: dict[str, list[float]] = {}

    def _seconds(self, call: Call) -> list[float]:
        key = f"{call.function} {call.keys}"
        if key not in self.times:
            self.times[key] = _trace.seconds(call)
        return self.times[key]

    def verdict(self, owner: str, name: str) -> tuple[bool, str]:
        """A swap catches the function anywhere within the module, and slows all else there."""
        module = self.model.get_submodule(owner)
        if "forward" in vars(module):
            return False, "something else has replaced the module's forward"
        if any(isinstance(m, torch.nn.MultiheadAttention) for m in module.modules()):
            # That would also change a TransformerEncoder's results at padded positions.
            return (
                False,
                "a swap would turn off the fast path of its module's attention",
            )
        calls = [
            call
            for call in self.found.calls
            if call.name == name and owner in call.owners
        ]
        for call in calls:
            if call.refusal:
                return False, call.refusal
        times = [self._seconds(call) for call in calls]
        theirs, ours = map(sum, zip(*times))
        figures = f"{ours * 1e6:,.0f} us against PyTorch's {theirs * 1e6:,.0f} us"
        if slower := sum(after * _MARGIN > before for before, after in times):
            return (
                False,
                f"not clearly faster in {slower} of {len(calls)} calls; {figures}",
            )
        others = self.found.operations[owner] - len(calls)
        if others and (ours + others * self.bystander_seconds()) * _MARGIN > theirs:
            return (
                False,
                f"{figures}, which its module's {others} other operations would lose",
            )
        return True, figures


def optimize(
    model: Model,
    example: Any,
    *,
    budget: str = "3s",
    cache_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Changes `model` in place and returns it, having printed what it swapped and left.

    `example` is its input, or a tuple of inputs. Backward is tuned too if the model is in
    training mode. `budget` is the search time for each kernel.
    """
    for name, module in model.named_modules():
        if isinstance(vars(module).get("forward"), RedirectedForward):
            del module.forward
        if isinstance(module, torch.jit.ScriptModule):
            print(
                f"left     {name or 'the model'}: TorchScript hides any pooling in it"
            )
    found = _trace.trace(model, example if isinstance(example, tuple) else (example,))
    if not found.calls:
        print("The model did no pooling on this example.")
    kernels = ""
    if any(call.keys for call in found.calls):
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        kernels = _tune(
            found.calls, budget, Path(cache_dir or Path(home, "pooltune")).expanduser()
        )

    judge = _Judge(model, found)
    swaps: dict[str, list[str]] = {}
    for owner, name in dict.fromkeys(
        (call.owners[-1], call.name) for call in found.calls
    ):
        swap, why = judge.verdict(owner, name)
        print(
            f"{'swapped' if swap else 'left':8} {name} in {owner or 'the model'}: {why}"
        )
        if swap:
            swaps.setdefault(owner, []).append(name)
    for owner, names in swaps.items():
        module = model.get_submodule(owner)
        module.forward = RedirectedForward(module, names, kernels)
    return model
