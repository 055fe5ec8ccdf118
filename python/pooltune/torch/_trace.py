"""Finds the pooling that a model does on an example, and times it both ways."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pooltune._native import Error
from pooltune.torch._plans import watching
from pooltune.torch._redirect import (
    SPELLINGS,
    Redirection,
    call_ours,
    saved_tensor_hooks,
)

_ROUNDS = 9
_BATCH_SECONDS = 2e-3


@dataclass
class Call:
    owners: tuple[str, ...]  # The modules that it ran within, outermost first.
    name: str
    function: Any
    args: Any
    kwargs: dict[str, Any]
    trains: bool
    keys: dict[str, Any] = field(default_factory=dict)  # Its workload, if it has one.
    refusal: str = ""  # Why it has none.

    @property
    def x(self) -> Tensor:
        return self.args[0] if self.args else self.kwargs["input"]


def _describe(call: Call, keeps_positions: bool) -> None:
    """Runs it on pooltune, to learn its workload or why it has none."""
    x = call.x
    try:
        with watching() as seen:
            call_ours(call.function, call.args, call.kwargs)
    except Error as error:
        call.refusal = str(error)
        return
    if seen:
        passes = ["forward", *["forward_training"] * keeps_positions]
        call.keys = {**seen[0], "passes": passes + ["backward"] * call.trains}
    else:
        kind = f"{x.dtype} {type(x).__name__} of shape {tuple(x.shape)} on {x.device}"
        call.refusal = f"pooltune.torch leaves this call, on a {kind}, to PyTorch"


class Trace(TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[Call] = []
        # All of PyTorch's, within each module.
        self.operations: Counter[str] = Counter()
        self.owners = [""]
        self.hooks = [saved_tensor_hooks()]  # As each owner began.

    def enter(self, owner: str, *_: Any) -> None:
        self.owners.append(owner)
        self.hooks.append(saved_tensor_hooks())

    def leave(self, *_: Any) -> None:
        del self.owners[-1], self.hooks[-1]

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        self.operations.update(set(self.owners))
        result = func(*args, **kwargs)
        if "pool" in getattr(func, "__name__", ""):
            self.calls.append(self._record(func, args, kwargs, result))
        return result

    def _record(
        self, func: Any, args: Any, kwargs: dict[str, Any], result: Any
    ) -> Call:
        def copy(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.detach().clone().requires_grad_(value.requires_grad)

        y = result[0] if isinstance(result, tuple) else result
        name = SPELLINGS[func][0] if func in SPELLINGS else func.__name__
        copied = {key: copy(value) for key, value in kwargs.items()}
        trains = getattr(y, "requires_grad", False)
        call = Call(
            tuple(self.owners), name, func, tuple(map(copy, args)), copied, trains
        )
        if func not in SPELLINGS:
            call.refusal = "pooltune.torch has no such function"
        elif saved_tensor_hooks() != self.hooks[-1]:
            call.refusal = "its module calls it under a checkpoint or saved-tensor hook"
        else:
            _describe(call, trains or y is not result)
        return call


@contextmanager
def _on_copied_buffers(module: torch.nn.Module) -> Iterator[None]:
    """One that the module replaces, such as a cache, stays: other attributes may describe it."""
    buffers = module._buffers
    swaps = [
        (name, buffer, buffer.detach().clone())
        for name, buffer in buffers.items()
        if buffer is not None and not torch.nn.parameter.is_lazy(buffer)
    ]
    for name, _, copy in swaps:
        buffers[name] = copy
    try:
        yield
    finally:
        for name, buffer, copy in swaps:
            if name in buffers and buffers[name] is copy:
                buffers[name] = buffer


def trace(model: torch.nn.Module, inputs: Sequence[Any]) -> Trace:
    """Leaves the model's buffers, such as running means, and the random generators as they were."""
    found = Trace()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with ExitStack() as stack:
        for name, module in model.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                enter, leave = partial(found.enter, name), found.leave
                stack.enter_context(module.register_forward_pre_hook(enter))
                stack.enter_context(module.register_forward_hook(leave, prepend=True))
            stack.enter_context(_on_copied_buffers(module))
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        stack.enter_context(
            torch.set_grad_enabled(model.training and torch.is_grad_enabled())
        )
        with found:
            model(*inputs)
    return found


def _best_seconds(x: Tensor, *actions: Callable[[], object]) -> list[float]:
    """Of work on x's device."""

    def mean(action: Callable[[], object], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            action()
        if x.is_cuda:
            torch.cuda.synchronize(x.device)
        return (time.perf_counter() - start) / count

    def batch(action: Callable[[], object]) -> float:
        return mean(action, math.ceil(_BATCH_SECONDS / mean(action, 1)))

    rounds = [[batch(action) for action in actions] for _ in range(_ROUNDS)]
    return [min(times) for times in zip(*rounds)]


def seconds(call: Call) -> list[float]:
    """PyTorch's time and pooltune's, with backward if the call trains."""
    x = call.x

    def forward() -> Tensor:
        result = call.function(*call.args, **call.kwargs)
        return result[0] if isinstance(result, tuple) else result

    def redirected() -> Tensor:
        with Redirection([call.name]):
            return forward()

    with torch.set_grad_enabled(call.trains):
        if not call.trains:
            return _best_seconds(x, forward, redirected)
        dy = torch.ones_like(forward())
        return _best_seconds(
            x,
            lambda: torch.autograd.grad(forward(), x, dy),
            lambda: torch.autograd.grad(redirected(), x, dy),
        )


def bystander_seconds() -> float:
    """What a redirection adds to each other operation that runs within it."""
    x, count = torch.zeros(1), 50

    def plain() -> None:
        for _ in range(count):
            torch.relu(x)

    def redirected() -> None:
        with Redirection([]):
            plain()

    before, after = _best_seconds(x, plain, redirected)
    return max(after - before, 0) / count
