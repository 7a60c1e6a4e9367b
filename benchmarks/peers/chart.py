"""Draws ratios as an SVG: a bar for each workload, from 1 on a log axis, and a mark at its target."""

import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from targets import TARGETS

# The background is transparent, so each of these has a contrast of 4 or more with both white and #0d1117.
INK, BLUE, ORANGE = "#737c87", "#2f7de1", "#c9620a"
STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "dodiff",  # the same ratios give the same file
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
}
TIMES = "\N{MULTIPLICATION SIGN}"


def write_chart(path: Path, groups: dict[str, dict[str, float]]) -> None:
    """Each group is a heading, and the ratios of its workloads by name."""
    rows = [row for heading, ratios in groups.items() for row in [(heading, None), *ratios.items()]]
    bars = [(y, ratio, TARGETS[name]) for y, (name, ratio) in enumerate(rows) if ratio is not None]
    places, ratios, targets = zip(*bars)
    low, high = min(1, *ratios) / 1.15, max(*ratios, *targets) * 1.1
    ticks = [2.0**power for power in range(math.ceil(math.log2(low)), math.floor(math.log2(high)) + 1)]

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7.5, 0.9 + 0.25 * len(rows)), layout="constrained")
        axes = figure.subplots()
        axes.set(xscale="log", xlim=(low, high), ylim=(len(rows) - 0.3, -0.5), axisbelow=True)
        axes.set_xlabel("Speed of dodiff over that of the fastest peer")
        axes.set_xticks(ticks, [f"{tick:g}{TIMES}" for tick in ticks])
        axes.set_yticks(range(len(rows)), [name for name, _ in rows])
        for label, (_, ratio) in zip(axes.get_yticklabels(), rows):
            label.set_fontweight("bold" if ratio is None else "normal")
        axes.minorticks_off()
        axes.tick_params(length=0, pad=6)
        axes.spines[:].set_visible(False)
        axes.grid(axis="x", color=INK, alpha=0.2)
        axes.axvline(1, color=INK, linewidth=1)

        axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.6, color=BLUE)
        axes.plot(targets, places, "|", color=ORANGE, markersize=15, markeredgewidth=2.5, label="target")
        for y, ratio in zip(places, ratios):
            axes.text(high, y, f"{ratio:.2f}{TIMES}", ha="left", va="center_baseline")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, handletextpad=0, frameon=False)
        figure.savefig(path, format="svg", transparent=True, metadata={"Creator": None, "Date": None})
