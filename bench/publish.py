"""Turns the --json files of pooltune-bench runs into Markdown, and an SVG chart.

The Markdown goes to standard output. Only the chart needs matplotlib.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Group = tuple[str, str]

OURS = {"tuned": "Tuned", "default": "Default", "general": "General"}
PEERS = {
    "onednn": "oneDNN",
    "torch": "PyTorch eager",
    "torch_compile": "torch.compile",
    "ort": "ONNX Runtime",
    "ort_plain": "ONNX Runtime, no layout optimiser",
    "xnnpack": "XNNPACK",
}
COSTS = {
    "plan_us": "Making a plan, µs",
    "call_ns": "A call on a tiny tensor, ns",
    "overhead_ns": "That call above the bare kernel, ns",
    "nan_ratio": "All NaN over ordinary data",
    "busy_ratio": "2 threads over 1, with a core held",
}


def text(plain: str) -> str:
    return re.sub(r"([\\`*<>|\[\]&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", plain)


def code(plain: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", plain)), default=0) + 1)
    return f"{fence} {plain} {fence}" if "`" in plain else f"`{plain}`"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> str:
    """`align` has an l or an r for each column."""
    rule = ["--:" if side == "r" else "---" for side in align]
    cells = [[text(cell) for cell in row] for row in (heading, *rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:]))


def ratio(value: float) -> str:
    return f"{value:.2f}x" if value else "-"


def microseconds(seconds: float | None) -> str:
    return f"{seconds * 1e6:,.{2 if seconds < 1e-5 else 1}f}" if seconds else "-"


def title(run: Record) -> str:
    conditions = run["conditions"]
    threads = conditions["threads"]
    words = f"{Path(run['config']).stem}, {threads} thread{'s' * (threads != 1)}"
    if conditions["target"] != conditions["best_target"]:
        words += f", held to {conditions['target']}"
    return words + (", cold cache" if conditions["cache"] == "cold" else "")


def contenders(run: Record) -> list[str]:
    return list(dict.fromkeys(each["contender"] for each in run["standings"]))


def by_kind(run: Record) -> bool:
    """A run of more than max and average says most when it is grouped by operator and type."""
    return any(case["kind"] not in ("max", "avg") for case in run["cases"])


def group_of(run: Record, record: Record) -> Group:
    return (record["kind"],) * 2 if by_kind(run) else (record["layout"], record["pass"])


def standings(run: Record, contender: str) -> dict[Group, Record]:
    unused = "layout" if by_kind(run) else "kind"
    return {
        group_of(run, each): each
        for each in run["standings"]
        if each["contender"] == contender and each[unused] == "all"
    }


def groups(run: Record) -> list[Group]:
    """Each kind, or each layout and pass, then all. The general kernel runs every case."""
    return list(standings(run, "general"))


def members(run: Record, group: Group) -> list[Record]:
    return [
        case for case in run["cases"] if group in (("all", "all"), group_of(run, case))
    ]


def gains(run: Record, contender: str, group: Group) -> list[float]:
    return [
        case["seconds"][case["fastest_peer"]] / case["seconds"][contender]
        for case in members(run, group)
        if case["fastest_peer"] and contender in case["seconds"]
    ]


def own_seconds(case: Record) -> float:
    return next(case["seconds"][name] for name in OURS if name in case["seconds"])


def is_far_ahead(case: Record) -> bool:
    peer, floor = case["seconds"].get(case["fastest_peer"], 0), case["seconds"]["floor"]
    return own_seconds(case) <= max(peer / 2, floor * 1.25)


def mean_table(run: Record) -> str:
    ours = contenders(run)
    labels = ["Operator"] if by_kind(run) else ["Layout", "Pass"]
    heading = [*labels, "Cases"]
    heading += [f"{OURS[name]}{what}" for name in ours for what in ("", ", worst")]
    heading.append(f"{OURS[ours[0]]} time over floor")
    heading += ["At 2x, or within 1.25x of the floor"] * by_kind(run)
    rows = []
    for group in groups(run):
        found = [standings(run, name).get(group, {}) for name in ours]
        cases = found[-1]["cases"]
        row = [*group[: len(labels)], str(cases)]
        for each in found:
            judged = each.get("judged", 0)
            part = f" (of {judged})" if 0 < judged < cases else ""
            row += [ratio(each.get("gain", 0)) + part, ratio(each.get("worst_gain", 0))]
        row.append(ratio(next(filter(None, found))["over_floor"]))
        rows.append(
            row + [str(sum(map(is_far_ahead, members(run, group))))] * by_kind(run)
        )
    return table(heading, rows, "l" * len(labels) + "r" * (len(heading) - len(labels)))


def remarks(run: Record) -> str:
    lines = []
    for name in contenders(run):
        overall = standings(run, name)["all", "all"]
        if overall["judged"]:
            lost = sum(gain < 1 for gain in gains(run, name, ("all", "all")))
            lines.append(
                f"{OURS[name]} kernels are slower than a peer in {lost} of"
                f" {overall['judged']} cases. Their worst is"
                f" {code(overall['worst_case'])}, at {ratio(overall['worst_gain'])}."
            )
        if name == "default" and overall["over_tuned"]:
            lines.append(
                f"Default kernels take {ratio(overall['over_tuned'])} the time of tuned ones."
            )
    wins = Counter(
        case["fastest_peer"] for case in run["cases"] if case["fastest_peer"]
    )
    if wins:
        counts = "; ".join(f"{PEERS[peer]} {n}" for peer, n in wins.most_common())
        lines.append(f"Cases by fastest peer: {counts}.")
    return "\n".join(f"- {line}" for line in lines)


def case_table(run: Record) -> str:
    ours = contenders(run)
    heading = ["Workload", "Layout", "Pass", *map(OURS.__getitem__, ours), "Floor"]
    heading += ["Peer", "Gain", "Fastest peer"]
    rows = []
    for case in run["cases"]:
        seconds, peer = case["seconds"], case["fastest_peer"]
        own = own_seconds(case)
        rows.append(
            [case["workload"], case["layout"], case["pass"]]
            + [microseconds(seconds.get(name)) for name in (*ours, "floor", peer)]
            + [ratio(seconds.get(peer, 0) / own), PEERS.get(peer, "-")]
        )
    body = table(heading, rows, "lll" + "r" * (len(heading) - 4) + "l")
    return f"<details><summary>Each case, in µs</summary>\n\n{body}\n\n</details>"


def cost_table(run: Record) -> str:
    rows = [
        [COSTS[each["figure"]], str(each["cases"])]
        + [f"{each['median']:.2f}", f"{each['worst']:.2f}", each["worst_case"]]
        for each in run["costs"]
    ]
    return table(["Figure", "Cases", "Median", "Worst", "Worst case"], rows, "lrrrl")


def section(run: Record) -> str:
    parts = [
        f"### {text(title(run))}{': other costs' if run['costs'] else ''}",
        code(run["command"]),
    ]
    if run["standings"]:
        legend = "The fastest peer's time over pooltune's, as geometric means."
        parts += [legend, mean_table(run), remarks(run), case_table(run)]
    if run["costs"]:
        parts.append(cost_table(run))
    problems = [f"- Failed: {text(failure)}" for failure in run["failures"]]
    problems += [f"- {text(run['warning'])}"] if run["warning"] else []
    problems += [
        f"- Left out of {text('/'.join((case['workload'], case['layout'], case['pass'])))}: {text(note)}"
        for case in run["cases"]
        for note in case["notes"]
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(problems)]))


def conditions_table(runs: Sequence[Record]) -> str:
    rows = []
    for each in (run["conditions"] for run in runs):
        rows.append(
            ("CPU", f"{each['cpu']}, {each['cpus']} CPUs, {each['best_target']}")
        )
        rows += [
            (PEERS.get(name, name), version)
            for name, version in each["versions"].items()
        ]
    return table(["What", "Version"], dict.fromkeys(rows), "ll")


def draw(runs: Sequence[Record], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    # Text stays text, and the same results give the same file.
    matplotlib.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False}
    )
    colours = {"tuned": "#0072b2", "default": "#8ecae6", "general": "#e69f00"}
    figure = Figure(figsize=(9, 0.6 + 2.9 * len(runs)), layout="constrained")
    panels = figure.subplots(len(runs), 1, sharey=True, squeeze=False)[:, 0]
    legend = {}
    for run, panel in zip(runs, panels):
        ours = contenders(run)
        width = 0.84 / len(ours)
        for slot, name in enumerate(ours):
            for column, group in enumerate(groups(run)):
                if not (cases := gains(run, name, group)):
                    continue
                mean = standings(run, name)[group]["gain"]
                x = column + (slot - (len(ours) - 1) / 2) * width
                legend[OURS[name]] = panel.bar(
                    x, mean - 1, width * 0.94, bottom=1, color=colours[name]
                )
                panel.plot(
                    [x] * len(cases),
                    cases,
                    ".",
                    color="#222222",
                    markersize=2.5,
                    alpha=0.6,
                )
                panel.text(
                    x,
                    0.98,
                    f"{mean:.1f}",
                    ha="center",
                    va="top",
                    fontsize=7 if by_kind(run) else 9,
                    rotation=90 if by_kind(run) else 0,
                    transform=panel.get_xaxis_transform(),
                )
        labels = ["\n".join(dict.fromkeys(group)) for group in groups(run)]
        slant: Record = {"rotation": 40, "ha": "right"} if by_kind(run) else {}
        panel.set_xticks(range(len(labels)), labels, fontsize=9, **slant)
        panel.set_yscale("log", base=2)
        panel.yaxis.set_major_formatter("{x:g}x")
        panel.use_sticky_edges = False
        panel.margins(x=0.02, y=0.15)
        panel.axhline(1, color="#222222", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_title(title(run), loc="left", fontsize=11)
    figure.suptitle(
        "Speed over each case's fastest peer. Bars are geometric means; dots are cases."
    )
    figure.legend(
        legend.values(), legend, loc="outside lower center", ncols=3, frameon=False
    )
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN.json")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    runs, sections = [], []
    for path in options.runs:
        try:
            runs.append(json.loads(path.read_bytes()))
            for record in (*runs[-1]["standings"], *runs[-1]["cases"]):
                record.setdefault("kind", "max" if "seconds" in record else "all")
            sections.append(section(runs[-1]))
        except OSError as error:
            sys.exit(f"cannot read {path}: {error.strerror}")
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path} is not what pooltune-bench --json writes: {error!r}")
    print(*sections, "### Hardware and versions", conditions_table(runs), sep="\n\n")
    if options.chart:
        judged = [
            run for run in runs if any(each["judged"] for each in run["standings"])
        ]
        if not judged:
            sys.exit("no run has a peer, so there is nothing to chart")
        draw(judged, options.chart)


if __name__ == "__main__":
    main()
