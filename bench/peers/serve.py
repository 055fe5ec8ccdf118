"""Serves one peer to pooltune-bench: a line of JSON in, a line of JSON out.

    {"case": {...}}  ->  {"routes": [NAME, ...]}
    {"run": NAME}    ->  {}, or {"refused": WHY}
    {"time": NAME}   ->  {"seconds": PER_CALL}
    {}               ->  {"version": TEXT, "pid": PID}

Tensors pass through an inherited file. Before a case's first "run" it holds the inputs,
whose sizes in bytes are that request's "inputs". Afterwards it holds the result.
"""

import argparse
import gc
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
from case import Array, Case, Inputs, Prepared, Routes, poisoned

# As in measure/timing.cpp, but longer, since this process has just been woken.
WARM_UP_SECONDS = 2e-3
BATCH_SECONDS = 1e-3
SETTLE_SECONDS = 0.5  # At most. Workers that are told to spin for ever never settle.


class Peer(Protocol):
    version: str

    def routes(self, case: Case) -> Routes: ...


def hold_pytorch_to(target: str) -> None:
    """PyTorch reads these as it is imported."""
    avx2 = target == "x86-64-v3"
    os.environ["ATEN_CPU_CAPABILITY"] = "avx2" if avx2 else "default"
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2" if avx2 else "SSE41"
    os.environ["TORCHINDUCTOR_CPP_MARCH"] = target


def open_peer(name: str, threads: int, max_target: str | None) -> Peer:
    """Imports only that peer's library."""
    if name in ("torch", "torch_compile"):
        if max_target:
            hold_pytorch_to(max_target)
        cache = str(Path(sys.prefix) / "compile-cache")
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)
        from torch_compiled import TorchCompiled
        from torch_eager import TorchEager

        return TorchEager(threads) if name == "torch" else TorchCompiled(threads)

    peer: Peer
    if name == "xnnpack":
        from xnnpack import Xnnpack

        peer = Xnnpack(threads)
    else:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnx_runtime import OnnxRuntime

        peer = OnnxRuntime(threads, layout_optimiser=name == "ort")
    if max_target:
        peer.version += f", which cannot be held to {max_target}"
    return peer


def seconds_per_call(call: Callable[[], object]) -> float:
    clock = time.perf_counter
    asleep = clock()
    call()
    awake = clock()
    calls = 1
    if awake - asleep < WARM_UP_SECONDS:
        call()
        while (elapsed := clock() - awake) < WARM_UP_SECONDS:
            call()
            calls += 1
        calls = max(round(calls * BATCH_SECONDS / elapsed), 1)
    start = clock()
    for _ in repeat(None, calls):
        call()
    return (clock() - start) / calls


def other_threads() -> set[int]:
    return set(map(int, os.listdir("/proc/self/task"))) - {threading.get_native_id()}


def is_running(thread: int) -> bool:
    with suppress(OSError):  # It has ended.
        status = Path(f"/proc/self/task/{thread}/stat").read_text()
        return status.rpartition(")")[2].split()[0] == "R"
    return False


def settle() -> None:
    deadline = time.monotonic() + SETTLE_SECONDS
    while any(map(is_running, other_threads())) and time.monotonic() < deadline:
        time.sleep(1e-3)


@contextmanager
def core_of_its_own() -> Iterator[None]:
    """Keeps the workers off this thread's CPU.

    Linux often wakes them all on one, and can take longer than a batch to part them.
    """
    allowed = os.sched_getaffinity(0)
    own = {min(allowed)}
    os.sched_setaffinity(0, own)
    for thread in other_threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, allowed - own or allowed)
    yield
    os.sched_setaffinity(0, allowed)


class Server:
    def __init__(self, peer: Peer, threads: int, tensors: BinaryIO) -> None:
        self.peer = peer
        self.threads = threads
        self.tensors = tensors
        self.types: list[Any] = []
        self.inputs: list[Array] = []
        self.routes: Routes = {}
        self.prepared: dict[str, Prepared] = {}
        self.latest = ""

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "case" in request:
            return {"routes": self.begin(request["case"])}
        if "inputs" in request:
            self.receive(request["inputs"])
        if "run" in request:
            return self.run(request["run"])
        if "time" in request:
            return {"seconds": self.time(request["time"])}
        return {"version": self.peer.version, "pid": os.getpid()}

    def begin(self, fields: dict[str, Any]) -> list[str]:
        lists = {key: tuple(v) for key, v in fields.items() if isinstance(v, list)}
        case = Case(**(fields | lists))
        saved = case.pass_name == "saved_to_indices"
        indices = f"u{case.position_bytes}" if saved else f"i{case.index_bytes}"
        self.types = [case.element] * 3 + [indices]
        self.inputs, self.prepared, self.latest = [], {}, ""
        self.routes = self.peer.routes(case)
        return list(self.routes)

    def receive(self, sizes: list[int]) -> None:
        buffers = [poisoned(size, np.uint8) for size in sizes]
        os.preadv(self.tensors.fileno(), [buffer.data for buffer in buffers], 0)
        self.inputs = [buffer.view(kind) for buffer, kind in zip(buffers, self.types)]

    def run(self, route: str) -> dict[str, Any]:
        try:
            prepared = self.routes[route](Inputs(*self.inputs))
            result = prepared.result()
        except Exception as error:  # The libraries' errors have no other common base.
            return {"refused": f"{type(error).__name__}: {error}".splitlines()[0]}
        self.prepared[route] = prepared
        self.latest = route if len(self.prepared) == 1 else ""
        self.tensors.seek(0)
        self.tensors.write(np.ascontiguousarray(result).ravel().view(np.uint8).data)
        self.tensors.flush()
        return {}

    def time(self, route: str) -> float:
        if route != self.latest:
            settle()  # Each route may have workers of its own, which spin.
            self.latest = route
        gc.disable()
        with core_of_its_own() if self.threads > 1 else nullcontext():
            seconds = seconds_per_call(self.prepared[route].call)
        gc.enable()
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    peers = ["torch", "torch_compile", "ort", "ort_plain", "xnnpack"]
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--tensors", type=int, required=True, help="a file descriptor")
    parser.add_argument("--max-target", choices=["x86-64", "x86-64-v3"])
    options = parser.parse_args()

    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints is no reply.
    peer = open_peer(options.peer, options.threads, options.max_target)
    server = Server(peer, options.threads, os.fdopen(options.tensors, "wb"))
    for line in sys.stdin:
        print(json.dumps(server.answer(json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
