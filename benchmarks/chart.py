"""`python -m benchmarks.chart` plots the latest results as docs/loss-against-seconds.png."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.harness import RESULTS_DIRECTORY

OUTPUT_PATH = Path(__file__).parent.parent / "docs" / "loss-against-seconds.png"
TITLE_BY_ROW = {"shakespeare": "Shakespeare, characters", "ptb": "Penn Treebank, words"}
# For each legend label: the prefix of the case names to plot, and the metric.
SERIES = {
    "textgen": ("textgen", "loss"),
    "its network alone": ("textgen", "network_loss"),
    "PyTorch with n-grams and cache": ("PyTorch", "loss"),
    "PyTorch alone": ("PyTorch", "network_loss"),
}


def plot_row(axes, row):
    records = json.loads((RESULTS_DIRECTORY / f"{row}.json").read_text())
    for label, (name_prefix, metric) in SERIES.items():
        series_records = [record for record in records if record["name"].startswith(name_prefix)]
        seconds = [record["seconds"] for record in series_records]
        losses = [record[metric] for record in series_records]
        axes.plot(seconds, losses, marker="o", label=label)
    axes.set_title(TITLE_BY_ROW[row])
    axes.set_xlabel("seconds, whole process")
    axes.set_ylabel("validation loss (nats)")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()


def main():
    rows = [row for row in TITLE_BY_ROW if (RESULTS_DIRECTORY / f"{row}.json").exists()]
    figure = Figure(figsize=(3 + 4 * len(rows), 4), layout="constrained")
    panels = figure.subplots(1, len(rows), squeeze=False)[0]
    for axes, row in zip(panels, rows, strict=True):
        plot_row(axes, row)
    figure.savefig(OUTPUT_PATH, dpi=90)


if __name__ == "__main__":
    main()
