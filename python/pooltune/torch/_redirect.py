"""Sends the pooling that a module's forward calls to pooltune.torch."""

import os
import warnings
from collections.abc import Collection
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from pooltune._native import Error
from pooltune.torch._functional import FUNCTIONS
from pooltune.torch._plans import load_kernels

_FUNCTION_ATTRIBUTES = (
    "__wrapped__",
    "__code__",
    "__name__",
    "__globals__",
    "__closure__",
)

# Each of PyTorch's spellings, with the name of our function and any arguments that it adds.
SPELLINGS: dict[Any, tuple[str, dict[str, Any]]] = {}
for _name in FUNCTIONS:
    SPELLINGS[getattr(F, _name)] = (_name, {})
    if _name.startswith("max_pool"):
        SPELLINGS[getattr(torch, _name)] = (_name, {})
    if hasattr(F, f"{_name}_with_indices"):
        SPELLINGS[getattr(F, f"{_name}_with_indices")] = (
            _name,
            {"return_indices": True},
        )


def call_ours(theirs: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name, added = SPELLINGS[theirs]
    return FUNCTIONS[name](*args, **{**kwargs, **added})


def saved_tensor_hooks() -> object:
    """Those in force. A checkpoint sets its own."""
    return torch._C._autograd._top_saved_tensors_default_hooks(False)


class Redirection(TorchFunctionMode):
    """Spares any checkpoint within it, which backward repeats with no redirection."""

    def __init__(self, names: Collection[str]) -> None:
        self.names, self.hooks = names, saved_tensor_hooks()

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if (
            func in SPELLINGS
            and SPELLINGS[func][0] in self.names
            and not torch.compiler.is_compiling()
            and saved_tensor_hooks() == self.hooks
        ):
            return call_ours(func, args, kwargs or {})
        return func(*args, **(kwargs or {}))


class RedirectedForward:
    """Stands in for one module's forward. It is copied and pickled with that module."""

    def __init__(
        self, module: torch.nn.Module, names: Collection[str], kernels: str
    ) -> None:
        self.module, self.names, self.kernels = module, tuple(names), kernels

    def __getattr__(self, name: str) -> Any:
        """Tools such as inspect and torch.export see the module's own forward."""
        if name not in _FUNCTION_ATTRIBUTES:
            raise AttributeError(name)
        own = type(self.module).forward.__get__(self.module)
        return own if name == "__wrapped__" else getattr(own, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        forward = type(self.module).forward
        if torch.compiler.is_compiling():  # The compiler may fuse PyTorch's own.
            return forward(self.module, *args, **kwargs)
        with Redirection(self.names):
            return forward(self.module, *args, **kwargs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        try:
            load_kernels(self.kernels)
        except Error as error:
            folder = os.path.dirname(self.kernels)
            warnings.warn(f"pooltune runs untuned, without {folder}: {error}")
