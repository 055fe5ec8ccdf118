from typing import Any, TypeAlias

# A NumPy array, a PyTorch tensor, or anything else that DLPack can share.
_Array: TypeAlias = Any

version: str

class Error(RuntimeError):
    """Kernels that cannot be loaded, a pass that is not tuned, or a device's failure."""

class Context:
    def __init__(self, threads: int, max_target: str | None) -> None: ...
    def load(self, path: bytes, /) -> None: ...

class Plan:
    def __init__(self, context: Context, keys: dict[str, Any], /) -> None: ...
    def _share_threads(self, library: str, /) -> None: ...
    @property
    def output_shape(self) -> tuple[int, ...]: ...
    def forward(
        self,
        x: _Array,
        indices: _Array | None = None,
        *,
        out: _Array | None = None,
        stream: int | None = None,
    ) -> _Array:
        """Returns y. Only unpool takes `indices`."""

    def forward_training(
        self,
        x: _Array,
        indices: _Array | None = None,
        *,
        out: tuple[_Array | None, _Array | None] | None = None,
        stream: int | None = None,
    ) -> tuple[_Array, _Array]:
        """Returns y, and the `saved` that backward takes, which for avg and lp is None."""

    def backward(
        self,
        dy: _Array,
        saved: _Array | None = None,
        *,
        x: _Array | None = None,
        y: _Array | None = None,
        out: _Array | None = None,
        stream: int | None = None,
    ) -> _Array:
        """Returns dx. Max needs `saved` or else x and y, lp x and y, and unpool `saved`."""

    def indices(
        self, saved: _Array, *, out: _Array | None = None, stream: int | None = None
    ) -> _Array:
        """Max's saved positions as indices into x."""

    def saved_from(
        self, indices: _Array, *, out: _Array | None = None, stream: int | None = None
    ) -> _Array:
        """The reverse of indices()."""

    def explain(self) -> str:
        """Which kernel each pass runs, and why no better one matched."""

    def is_tuned(self, pass_name: str, /) -> bool: ...
