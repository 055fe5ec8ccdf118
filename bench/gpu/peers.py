"""Checks and times a pack's winners beside PyTorch eager, cuDNN and a device copy.

scripts/gpu-check runs this. The table goes to standard output and progress to standard
error. The status is 1 if a kernel fails, and 77 if PyTorch cannot use the device. After
a fault of the GPU it is 75, and the same command goes on with the next kernel.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import torch
import torch_ops
from cudnn_api import Cudnn
from layer import Call, Inputs, Layer, Unsupported, make_inputs, read_layers
from pooltune_api import Plan, Runtime
from report import Result, headlines, printable, read_results, table, write_results
from stopwatch import seconds_per_call, tensor_sets

RUN_AGAIN = 75
SKIPPED = 77
DIED = "the process ended during this kernel or its peers"
TOLERANCE = 1e-4  # Of the largest magnitude. Inputs are near 1, so sums round far less.

Variants = Callable[[Layer], dict[str, Callable[[Inputs], Call]]]


def agree(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    """A NaN, such as the poison in an output that was not written, agrees with nothing."""
    if ours.shape != theirs.shape:
        return False
    # A peer may round to a 16-bit type at each step.
    steps = 8 * torch.finfo(ours.dtype).eps if ours.is_floating_point() else 0
    ours, theirs = ours.float(), theirs.detach().float()
    error = (ours - theirs).abs().max().item()
    return bool(error <= max(TOLERANCE, steps) * ours.abs().max().item())


def prepare_copy(bytes_moved: int, device: torch.device) -> Call:
    source = torch.rand(max(bytes_moved // 8, 1), device=device)
    copy = torch.empty_like(source)
    return lambda: copy.copy_(source)


def compare(
    layer: Layer,
    plan: Plan,
    peers: dict[str, Variants],
    device: torch.device,
    result: Result,
) -> None:
    count = tensor_sets(layer.bytes_moved, device)
    sets = [make_inputs(layer, plan.output_shape, device) for _ in range(count)]
    result.largest_tensor_bytes = max(sets[0].x.nbytes, sets[0].dy.nbytes)
    result.schedule = layer.schedule if plan.is_tuned else "algorithm=general"
    calls = [plan.prepare(inputs) for inputs in sets]
    ours = calls[0]().clone()
    result.seconds["pooltune"] = seconds_per_call(calls, device)
    calls = [prepare_copy(layer.bytes_moved, device) for _ in sets]
    result.seconds["copy"] = seconds_per_call(calls, device)

    ways = {}
    for peer, variants in peers.items():
        try:
            ways.update({(peer, name): way for name, way in variants(layer).items()})
        except Unsupported as error:
            result.notes.append(f"skipped {peer}: {error}")
    differing = []
    for (peer, variant), prepare in ways.items():
        name = f"{peer} {variant}"
        try:
            calls = [prepare(inputs) for inputs in sets]
            if not agree(ours, calls[0]()):
                differing.append(name)
                continue
            seconds = result.variants[name] = seconds_per_call(calls, device)
            result.seconds[peer] = min(seconds, result.seconds.get(peer, seconds))
        except (Unsupported, RuntimeError) as error:  # PyTorch refuses with the second.
            result.notes.append(f"skipped {name}: {error}")
    result.notes += [f"{name} gives another result" for name in differing]
    if differing and not result.variants:
        result.error = "its result agrees with no peer's"


def has_faulted(device: torch.device) -> bool:
    """Whether the GPU is lost to this process."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def open_cudnn(stated: str | None, device: torch.device) -> Cudnn:
    if device.type != "cuda":
        if stated:
            return Cudnn(stated, 0)
        raise Unsupported("it needs a GPU")
    # Asking for the version loads PyTorch's copy, which its bare name then finds.
    version = torch.backends.cudnn.version()
    major = version // (10000 if version >= 90000 else 1000) if version else 9
    stream = torch.cuda.current_stream().cuda_stream
    return Cudnn(stated or f"libcudnn.so.{major}", stream)


def open_peers(
    stated_cudnn: str | None, device: torch.device
) -> tuple[dict[str, Variants], str]:
    """The peers, and a line that says what they are."""
    about = f"PyTorch {torch.__version__} on the CPU, so these are no GPU's times"
    if device.type == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())
        about = f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}"
    peers: dict[str, Variants] = {"pytorch": torch_ops.variants}
    try:
        cudnn = open_cudnn(stated_cudnn, device)
    except (Unsupported, OSError, RuntimeError, AttributeError) as error:
        return peers, f"{about}; cuDNN was skipped: {error}"
    return {**peers, "cudnn": cudnn.variants}, f"{about}; cuDNN {cudnn.version}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runtime", type=Path, required=True, help="libpooltune.so")
    add("--pack", type=Path, required=True, help="a pack's folder")
    add("--winners", type=Path, help="default: PACK/winners.json")
    add("--results", type=Path, required=True, help="JSON lines to write or continue")
    add("--only", default="*", help="a pattern for the workloads' names")
    add("--seconds", type=float, default=600, help="start no kernel later")
    add("--cudnn", help="the library, if not PyTorch's own")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    # The process's CPU time is about what importing PyTorch has taken.
    deadline = time.monotonic() + options.seconds - time.process_time()
    device = torch.device(options.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        print("PyTorch finds no GPU")
        return SKIPPED
    layers = [
        layer
        for layer in read_layers(options.winners or options.pack / "winners.json")
        if fnmatchcase(layer.workload, options.only)
        and (device.type == "cpu" or layer.target == "cuda")
    ]
    peers, about = open_peers(options.cudnn, device)
    print(about, file=sys.stderr, flush=True)

    torch.manual_seed(1)
    runtime = Runtime(options.runtime)
    results = read_results(options.results)
    faulted = False
    for layer in layers[len(results) :]:
        if faulted or time.monotonic() > deadline:
            break
        result = Result(
            layer.workload, layer.layout, layer.pass_name, layer.bytes_moved
        )
        write_results(options.results, [*results, replace(result, error=DIED)])
        try:
            plan = Plan(runtime, layer, options.pack, device)
            if layer.library and layer.target == device.type and not plan.is_tuned:
                raise RuntimeError(f"the plan does not run {layer.library}")
            compare(layer, plan, peers, device, result)
        except (Unsupported, RuntimeError) as error:
            result.error = str(error)
        faulted = has_faulted(device)
        results.append(result)
        write_results(options.results, results)
        label = f"{layer.workload} {layer.layout} {layer.pass_name}"
        outcome = "; ".join([result.error or "ok", *result.notes])
        print(printable(f"{label}: {outcome}"), file=sys.stderr, flush=True)

    failed = sum(bool(result.error) for result in results)
    print(table(results), "", about, *headlines(results), sep="\n")
    print(
        f"Compared {len(results)} of {len(layers)} kernels in the time limit;"
        f" {failed} failed"
    )
    if faulted:
        return RUN_AGAIN
    return 1 if failed or not results else 0


if __name__ == "__main__":
    sys.exit(main())
