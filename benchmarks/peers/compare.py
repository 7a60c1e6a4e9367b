"""Times dodiff_bench beside the peers, on the same two processors, and prints the ratios as a table.

The derivatives, the scalars, the tables and the larger models but minilm have one of the two. The programs
take turns for three rounds. A round gives the median of nine timings, and the best round counts.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from product_flops import PRODUCT_FLOPS
from targets import FURTHER, GROUPS, MEAN_TARGETS, MODELS, TARGETS

HERE = Path(__file__).resolve().parent
ROUNDS = 3
LONGEST_SCANNED_US = 4000  # beside a longer step, Python's call is nothing
PEERS = {
    "torch": "PyTorch",
    "jax": "JAX",
    "jax-scan": "JAX, scan",
    "tensorflow": "TensorFlow",
    "casadi": "CasADi",
    "jets": "Ceres",
    "onnxruntime": "ONNX Runtime",
}
MODEL_HEADINGS = {"models": "Models", "further": "Further models"}


@dataclass
class Comparison:
    """The microseconds of dodiff's best round, and of the fastest peer's."""

    ours: float
    theirs: float
    peer: str

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def output_of(*command: str | Path) -> str:
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr}")
    return run.stdout


def run_dodiff(program: str, inputs: str, names: list[str]) -> dict[str, Any]:
    """Google Benchmark's row of medians for each name."""
    options = [f"filter=^({'|'.join(names)})/", "min_time=0.1", "repetitions=9", "format=json"]
    report = json.loads(output_of(program, f"--inputs={inputs}", *(f"--benchmark_{o}" for o in options)))
    medians = [row for row in report["benchmarks"] if row.get("aggregate_name") == "median"]
    return {row["name"].split("/")[0]: row for row in medians}


def time_peer(script: str, peer: str, names: list[str]) -> dict[str, float]:
    if not names:
        return {}
    rows = [json.loads(line) for line in output_of(sys.executable, HERE / script, peer, *names).splitlines()]
    if failed := [row for row in rows if "error" in row]:
        sys.exit(f"{peer} failed: {failed}")
    return {row["workload"]: row["us"] for row in rows}


def compare(name: str, times: dict[str, list[float]]) -> Comparison:
    best = {program: min(rounds) for program, rounds in times.items()}
    ours = best.pop("dodiff")
    peer = min(best, key=best.__getitem__)
    return Comparison(
        ours, best[peer], "SciPy" if (peer, name) == ("torch", "spmm_adjoint_a") else PEERS[peer]
    )


def time_on_one_processor(
    program: str, inputs: str, names: list[str], script: str, contenders: list[str]
) -> list[tuple[str, dict[str, float]]]:
    if not names:
        return []
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(processors)})
    ours = {name: row["real_time"] for name, row in run_dodiff(program, inputs, names).items()}
    peers = {peer: time_peer(script, peer, names) for peer in contenders}
    short = [name for name, microseconds in peers.get("jax", {}).items() if microseconds < LONGEST_SCANNED_US]
    peers["jax-scan"] = time_peer(script, "jax-scan", short)
    os.sched_setaffinity(0, processors)
    return [("dodiff", ours), *peers.items()]


def run_rounds(program: str, names: list[str]) -> tuple[dict[str, Comparison], float]:
    """Also gives the processors' peak, in Float32 operations a second."""
    core_ops, models, further, derivatives, scalars, tables, larger = (
        [n for n in names if n in group] for group in GROUPS.values()
    )
    minilm, larger = [n for n in larger if n == "minilm"], [n for n in larger if n != "minilm"]
    threaded = core_ops + models + further + minilm
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    peaks = []
    with tempfile.TemporaryDirectory() as inputs:
        os.environ["PEER_INPUTS"] = inputs
        output_of(sys.executable, HERE / "export.py", inputs, *names)
        for round_number in range(1, ROUNDS + 1):
            print(f"round {round_number} of {ROUNDS}", file=sys.stderr)
            medians = run_dodiff(program, inputs, ["peak", *threaded])
            peaks.append(medians["peak"]["flops"])
            in_jax = time_peer("workloads.py", "jax", models) | time_peer(
                "further_workloads.py", "jax", further
            )
            short = {name for name, microseconds in in_jax.items() if microseconds < LONGEST_SCANNED_US}
            for contender, figures in [
                ("dodiff", {name: medians[name]["real_time"] for name in threaded}),
                ("onnxruntime", time_peer("larger_workloads.py", "onnxruntime", minilm)),
                ("torch", time_peer("seed_ops.py", "torch", core_ops)),
                ("torch", time_peer("workloads.py", "torch", models)),
                ("torch", time_peer("further_workloads.py", "torch", further)),
                ("jax", in_jax),
                ("jax-scan", time_peer("workloads.py", "jax-scan", [n for n in models if n in short])),
                (
                    "jax-scan",
                    time_peer("further_workloads.py", "jax-scan", [n for n in further if n in short]),
                ),
                ("tensorflow", time_peer("seed_ops.py", "tensorflow", core_ops)),
                *time_on_one_processor(
                    program, inputs, derivatives, "derivative_workloads.py", ["jax", "torch", "casadi"]
                ),
                *time_on_one_processor(
                    program, inputs, scalars, "scalar_workloads.py", ["jax", "casadi", "jets"]
                ),
                *time_on_one_processor(program, inputs, tables, "table_workloads.py", ["torch"]),
                *time_on_one_processor(
                    program, inputs, larger, "larger_workloads.py", ["torch", "onnxruntime"]
                ),
            ]:
                for name, microseconds in figures.items():
                    times[name][contender].append(microseconds)
    return {name: compare(name, times[name]) for name in names}, max(peaks)


def verdict(ratio: float, target: float) -> str:
    return f"{target}" if ratio >= target else f"{target}, not met"


def figure(microseconds: float) -> str:
    return f"{microseconds:.{1 if microseconds >= 2 else 3}f}"


def print_table(comparisons: dict[str, Comparison], peak: float) -> None:
    print("| Workload | dodiff, µs | Fastest peer, µs | Ratio | Target | Share of peak |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, row in comparisons.items():
        times = f"{figure(row.ours)} | {row.peer} {figure(row.theirs)}"
        share = f"{PRODUCT_FLOPS[name] / (1e-6 * row.ours) / peak:.0%}" if name in PRODUCT_FLOPS else ""
        print(f"| `{name}` | {times} | {row.ratio:.2f} | {verdict(row.ratio, TARGETS[name])} | {share} |")
    print(f"\nPeak: {peak / 1e9:.0f} GFLOP/s in Float32.")


def print_means(ratios: dict[str, float]) -> None:
    """For each group of models that was run in full."""
    for group, heading in MODEL_HEADINGS.items():
        if GROUPS[group].keys() <= ratios.keys():
            mean = statistics.geometric_mean(ratios[name] for name in GROUPS[group])
            target = f" (target {verdict(mean, MEAN_TARGETS[group])})" if group in MEAN_TARGETS else ""
            print(f"{heading}: geometric mean {mean:.2f}{target}.")


def draw_models(path: Path, ratios: dict[str, float]) -> None:
    from chart import write_chart  # only a chart needs matplotlib

    groups = {
        heading: {name: ratio for name, ratio in ratios.items() if name in GROUPS[group]}
        for group, heading in MODEL_HEADINGS.items()
    }
    write_chart(path, {heading: members for heading, members in groups.items() if members})


def main() -> None:
    choices = [*GROUPS, *TARGETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of dodiff_bench")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"a group or a workload: {', '.join(choices)}"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the models' ratios as an SVG")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in choices]:
        parser.error(f"no group or workload is named {', '.join(unknown)}; there are {', '.join(choices)}")
    names = list(dict.fromkeys(name for given in args.names or GROUPS for name in GROUPS.get(given, [given])))
    if args.chart and not any(name in MODELS | FURTHER for name in names):
        parser.error("--chart draws models, but none is named")
    if args.chart and not args.chart.parent.is_dir():
        parser.error(f"--chart: there is no folder {args.chart.parent}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ["JETS_LIBRARY"] = str(Path(args.program).resolve().with_name("libjets.so"))

    comparisons, peak = run_rounds(args.program, names)
    ratios = {name: comparison.ratio for name, comparison in comparisons.items()}
    print_table(comparisons, peak)
    print_means(ratios)
    if args.chart:
        draw_models(args.chart, ratios)


if __name__ == "__main__":
    main()
