"""Times dodiff_bench beside the peers, on the same two processors, and prints the ratios as a table.

The programs take turns for three rounds. A round gives the median of nine timings, and the best round counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3

# The least ratio that each workload is meant to reach.
CORE_OPS = {
    "broadcast_add_dim0": 0.95,
    "broadcast_add_dim1": 0.95,
    "bias_add_nhwc": 0.95,
    "bias_add_nchw": 0.95,
    "sum_axis0": 2,
    "sum_axis1": 1,
    "sum_axes023": 1,
    "spmm": 2,
    "spmm_adjoint_a": 4,
    "quantized_max_pool": 2,
}
MODELS = {
    "tiny_mlp": 8,
    "logistic": 2.5,
    "broadcast_chain": 4,
    "gcn": 5,
    "pinn": 1.5,
    "fashion_mlp": 1.25,
    "cnn": 1.5,
    "lstm": 1.5,
    "transformer": 1.25,
}
TARGETS = CORE_OPS | MODELS
PEERS = {"torch": "PyTorch", "jax": "JAX", "tensorflow": "TensorFlow"}


def output_of(*command: str | Path) -> str:
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr}")
    return run.stdout


def time_dodiff(program: str, inputs: str, names: list[str]) -> dict[str, float]:
    options = [f"filter=^({'|'.join(names)})/", "min_time=0.1", "repetitions=9", "format=json"]
    report = json.loads(output_of(program, f"--inputs={inputs}", *(f"--benchmark_{o}" for o in options)))
    medians = [row for row in report["benchmarks"] if row.get("aggregate_name") == "median"]
    return {row["name"].split("/")[0]: row["real_time"] for row in medians}


def time_peer(script: str, peer: str, names: list[str]) -> dict[str, float]:
    if not names:
        return {}
    rows = [json.loads(line) for line in output_of(sys.executable, HERE / script, peer, *names).splitlines()]
    if failed := [row for row in rows if "error" in row]:
        sys.exit(f"{peer} failed: {failed}")
    return {row["workload"]: row["us"] for row in rows}


def print_table(names: list[str], times: dict[str, dict[str, list[float]]]) -> None:
    print("| Workload | dodiff, µs | Fastest peer, µs | Ratio | Target |\n|---|--:|--:|--:|--:|")
    for name in names:
        best = {program: min(rounds) for program, rounds in times[name].items()}
        ours = best.pop("dodiff")
        peer = min(best, key=best.__getitem__)
        label = "SciPy" if (peer, name) == ("torch", "spmm_adjoint_a") else PEERS[peer]
        ratio, target = best[peer] / ours, TARGETS[name]
        verdict = "" if ratio >= target else ", not met"
        print(f"| `{name}` | {ours:.1f} | {label} {best[peer]:.1f} | {ratio:.2f} | {target}{verdict} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of dodiff_bench")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(TARGETS))
    args = parser.parse_args()
    names = args.workloads or list(TARGETS)
    if unknown := set(names) - set(TARGETS):
        parser.error(f"no workload is named {', '.join(unknown)}; there are {', '.join(TARGETS)}")
    core_ops, models = ([name for name in names if name in kind] for kind in (CORE_OPS, MODELS))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as inputs:
        output_of(sys.executable, HERE / "export.py", inputs, *names)
        for round_number in range(1, ROUNDS + 1):
            print(f"round {round_number} of {ROUNDS}", file=sys.stderr)
            for program, figures in [
                ("dodiff", time_dodiff(args.program, inputs, names)),
                ("torch", time_peer("seed_ops.py", "torch", core_ops)),
                ("torch", time_peer("workloads.py", "torch", models)),
                ("jax", time_peer("workloads.py", "jax", models)),
                ("tensorflow", time_peer("seed_ops.py", "tensorflow", core_ops)),
            ]:
                for name, microseconds in figures.items():
                    times[name][program].append(microseconds)
    print_table(names, times)


if __name__ == "__main__":
    main()
