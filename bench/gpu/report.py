"""The comparison's results, and its table."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

PEERS = ("pytorch", "cudnn")
LARGE_BYTES = 100_000_000


@dataclass
class Result:
    workload: str
    layout: str
    pass_name: str
    bytes_moved: int
    largest_tensor_bytes: int = 0
    schedule: str = ""
    # By contender: pooltune, copy, or a peer's fastest variant that agrees.
    seconds: dict[str, float] = field(default_factory=dict)
    variants: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str = ""

    def ratio(self, contenders: Sequence[str]) -> float | None:
        """pooltune's speed over that of the fastest of these."""
        times = [self.seconds[name] for name in contenders if name in self.seconds]
        if self.error or not times:
            return None
        return min(times) / self.seconds["pooltune"]


def read_results(path: Path) -> list[Result]:
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [Result(**json.loads(line)) for line in lines]


def write_results(path: Path, results: Sequence[Result]) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_text("".join(json.dumps(asdict(result)) + "\n" for result in results))
    partial.replace(path)


def printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


def _row(result: Result) -> list[str]:
    names = [printable(result.workload), result.layout, result.pass_name]
    if result.error:
        return [*names, "FAILED", *["-"] * 6]
    times = [result.seconds.get(name) for name in ("pooltune", *PEERS, "copy")]
    gain, of_copy = result.ratio(PEERS), result.ratio(["copy"])
    return [
        *names,
        *(f"{seconds * 1e6:.1f}" if seconds else "-" for seconds in times),
        f"{result.bytes_moved / result.seconds['pooltune'] / 1e9:.0f}",
        f"{gain:.2f}x" if gain else "-",
        f"{of_copy:.0%}" if of_copy else "-",
    ]


def table(results: Sequence[Result]) -> str:
    heading = ["workload", "layout", "pass", "us", "PyTorch", "cuDNN", "copy"]
    rows = [[*heading, "GB/s", "gain", "of copy"], *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < 3 else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths))
        )
        for row in rows
    )


def headlines(results: Sequence[Result]) -> list[str]:
    lines = []
    for name, peers in (
        ("PyTorch", ["pytorch"]),
        ("cuDNN", ["cudnn"]),
        ("the faster peer", list(PEERS)),
    ):
        gains = [gain for result in results if (gain := result.ratio(peers))]
        if gains:
            lines.append(
                f"Against {name}: geometric mean {statistics.geometric_mean(gains):.2f}x"
                f" over {len(gains)} kernels, worst {min(gains):.2f}x"
            )
    large = [result for result in results if result.largest_tensor_bytes > LARGE_BYTES]
    parts = [part for result in large if (part := result.ratio(["copy"]))]
    if parts:
        lines.append(
            f"With a tensor over 100 MB: median {statistics.median(parts):.0%} of copy"
            f" bandwidth over {len(parts)} kernels, worst {min(parts):.0%}"
        )
    return lines
